"""The examples in the docs run."""

import re
from pathlib import Path

from evalcluster import Study
from tests.contests import graded_folder
from tests.simulator import KEY
from tests.studies import cli, judge_on, write_labels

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


def test_choosing_a_system(make, simulator, monkeypatch, capsys):
    monkeypatch.chdir(graded_folder(make, simulator).path)
    commands = "".join(blocks("choosing.md", "sh")).splitlines()
    assert [cli(*command.split()[1:]).status for command in commands] == [0, 0, 0]
    exec("".join(blocks("choosing.md", "python")), {})
    assert capsys.readouterr().out.split()[::4] == ["s0", "better"]


def test_links_lead_somewhere():
    for page in (*DOCS.parent.glob("*.md"), *DOCS.glob("*.md")):
        for target in re.findall(r"]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_commands_for_watching_judges(make, simulator, monkeypatch):
    folder = make(judge_on(simulator, model="gpt-6.1-terra"))
    folder.run()
    folder.grades()
    human = {"provider": "labels", "path": "out.qrels"}
    folder.settings["judges"] |= {"luna": judge_on(simulator, model="gpt-6-luna"), "human": human}
    folder.settings["judge"] = "main"
    folder.save()
    with folder.file.open("a") as file:
        file.write("".join(blocks("drift.md", "toml")))
    monkeypatch.chdir(folder.path)
    commands = "".join(blocks("drift.md", "sh")).splitlines()
    # The last one reads a sheet that nobody has filled in.
    assert [cli(*command.split()[1:]).status for command in commands] == [0, 0, 0, 0, 0, 3]
