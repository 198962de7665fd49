"""The examples in the docs run."""

import re

import pytest

from evalcluster import Study
from evalcluster.cli.commands import build_parser
from evalcluster.settings import DriftSettings, JudgeSettings, StudySettings
from evalcluster.stats.measures import MEASURES
from tests.simulator import KEY
from tests.support.contests import graded_folder
from tests.support.docs import DOCS, blocks
from tests.support.studies import cli, judge_on, write_labels

PAGES = [*DOCS.parent.glob("*.md"), *DOCS.glob("*.md")]


def commands(text):
    return [
        line.split("#")[0].split()[1:]
        for line in text.splitlines()
        if line.startswith("evalcluster")
    ]


@pytest.mark.parametrize("page", ["first-study.md", "../README.md"])
def test_a_first_study(page, tmp_path, simulator, monkeypatch):
    (tmp_path / "runs").mkdir()
    for name, kind in (("queries.tsv", "tsv"), ("corpus.jsonl", "json"), ("runs/bm25.run", "trec")):
        (tmp_path / name).write_text(*blocks("first-study.md", kind))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", simulator.url("openai"))
    assert [cli(*words).status for words in commands("".join(blocks(page, "sh")))] == [0] * 5
    assert len(simulator.calls) == 3 and (tmp_path / "evalcluster-report.html").is_file()


def test_a_study_file_and_the_python_examples(make, simulator, monkeypatch, capsys):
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


def test_checking_a_cheaper_judge(make, simulator, monkeypatch):
    gpt = judge_on(simulator, model="gpt-6-luna")
    folder = make(judges={"gpt": gpt, "quick": gpt | {"reasoning": False}})
    folder.run(judge="gpt")
    monkeypatch.chdir(folder.path)
    (check,) = commands(*blocks("judges.md", "sh"))
    (move,) = re.findall(r"`(migrate --.*?)`", (DOCS / "judges.md").read_text())
    assert [cli(*words).status for words in (check, move.split())] == [0, 0]


def test_choosing_a_system(make, simulator, monkeypatch, capsys):
    folder = graded_folder(make, simulator)
    folder.runs["dense"], folder.runs["bm25"] = folder.runs.pop("s0"), folder.runs.pop("s1")
    monkeypatch.chdir(folder.save().path)
    shown = commands("".join(blocks("choosing.md", "sh")))
    assert [cli(*words).status for words in shown] == [0, 0, 0]
    exec("".join(blocks("choosing.md", "python")), {})
    assert capsys.readouterr().out.split()[::4] == ["dense", "better"]


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
            linked = page.parent / (target or page.name)
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
                slugs = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert anchor in slugs, (page.name, target, anchor)


def test_the_files_that_pages_name_exist():
    root = DOCS.parent
    for page in PAGES:
        for path in re.findall(r"[` ]((?:\w+/)+[\w.-]+\.(?:py|yaml|yml|md))\b", page.read_text()):
            assert (root / path).exists() or (root / "evalcluster" / path).exists(), (
                page.name,
                path,
            )


def test_every_option_setting_and_metric_is_in_the_manual():
    def options(parser):
        for action in parser._actions:
            yield from (name for name in action.option_strings[:1] if name != "-h")
            for own in action.choices.values() if isinstance(action.choices, dict) else ():
                yield from options(own)

    tables = (StudySettings, JudgeSettings, DriftSettings)
    keys = [key for table in tables for key in table.model_fields]
    manual = "".join(page.read_text() for page in DOCS.glob("*.md"))
    assert [n for n in {*options(build_parser()), *keys, *MEASURES} if n not in manual] == []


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
    shown = commands("".join(blocks("drift.md", "sh")))
    # The last one reads a sheet that nobody has filled in.
    assert [cli(*words).status for words in shown] == [0, 0, 0, 0, 0, 3]
