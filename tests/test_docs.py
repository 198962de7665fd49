"""The examples in the docs run."""

import re
from pathlib import Path

from evalcluster import Study
from tests.simulator import KEY
from tests.studies import write_labels

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_first_study_and_the_python_examples(make, simulator, monkeypatch, capsys):
    folder, names = make(depth=10), {}
    monkeypatch.chdir(folder.path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", simulator.url("openai"))
    folder.file.write_text(blocks("studies.md", "toml")[0])
    for code in blocks("studies.md", "python") + blocks("store.md", "python"):
        exec(code, names)
    assert names["result"].pool.judged == names["judgments"].num_rows == len(folder.pairs)


def test_every_judge_shown_can_be_planned(make):
    folder = make()
    judges, rubric = blocks("judges.md", "toml")
    (folder.path / "own.toml").write_text(rubric)
    write_labels(folder.path / "human.qrels", {"q000": {"d0": 3}})
    with folder.file.open("a") as file:
        file.write(judges + '[judges.own]\nprovider = "local"\nrubric = "own.toml"')
    names = [*re.findall(r"\[judges\.(\w+)]", judges), "own"]
    plans = [Study(folder.file).plan(judge=name) for name in names]
    assert len(plans) == 7
    assert all(p.pool.pending == len(folder.pairs) and p.estimate_usd is not None for p in plans)


def test_links_lead_somewhere():
    for page in (DOCS.parent / "README.md", *DOCS.glob("*.md")):
        for target in re.findall(r"]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
