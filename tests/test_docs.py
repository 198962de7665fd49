"""The manual: its examples run, its links lead somewhere, and it leaves nothing out."""

import csv
import io
import re
from contextlib import redirect_stdout, suppress

import pytest

from evalcluster import SetupError, Study, score
from evalcluster.cli.main import main
from evalcluster.settings import StudySettings
from tests.simulator import KEY
from tests.support.contests import graded_folder
from tests.support.docs import DOCS, blocks, commands
from tests.support.labelled import LabelledFolder
from tests.support.studies import CURRENT_MODEL, cli, judge_on, scores_by_system, write_labels

ROOT = DOCS.parent
PAGES = [*ROOT.glob("*.md"), *DOCS.glob("*.md")]


@pytest.fixture
def simulated_openai(simulator, monkeypatch):
    """Sends a judge that names no address, as those in the manual do, to the simulator."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", simulator.url("openai"))


def run_commands(page):
    """Runs the commands that a page shows, and returns their exit statuses."""
    return [cli(*arguments).status for arguments in commands(page)]


def append_to_study_file(folder, text):
    with folder.file.open("a") as file:
        file.write(text)


@pytest.mark.parametrize("page", ["first-study.md", "../README.md"])
def test_a_first_study(page, tmp_path, simulator, simulated_openai, monkeypatch):
    (tmp_path / "runs").mkdir()
    for name, kind in (("queries.tsv", "tsv"), ("corpus.jsonl", "json"), ("runs/bm25.run", "trec")):
        (tmp_path / name).write_text(*blocks("first-study.md", kind))
    monkeypatch.chdir(tmp_path)
    assert run_commands(page) == [0] * 5
    assert len(simulator.calls) == 3
    assert (tmp_path / "evalcluster-report.html").is_file()


def test_a_study_file_and_the_python_examples(make, simulated_openai, monkeypatch):
    folder = make(queries=4, depth=10)
    monkeypatch.chdir(folder.path)
    folder.file.write_text(blocks("studies.md", "toml")[0])
    variables = {}
    for code in blocks("studies.md", "python") + blocks("store.md", "python"):
        exec(code, variables)
    assert variables["result"].pool.judged == variables["judgments"].num_rows == len(folder.pairs)


def test_every_judge_shown_can_be_planned(make):
    folder = make()
    judges, rubric = blocks("judges.md", "toml")
    (folder.path / "own.toml").write_text(rubric)
    write_labels(folder.path / "human.qrels", {"q000": {"d0": 3}})
    append_to_study_file(folder, judges + '[judges.own]\nprovider = "local"\nrubric = "own.toml"')
    names = [*re.findall(r"\[judges\.(\w+)]", judges), "own"]
    assert {"gpt", "own"} < set(names)
    for name in names:
        plan = Study(folder.file).plan(judge=name)
        assert plan.pool.pending == len(folder.pairs), name
        assert plan.estimate_usd is not None, name


def test_checking_a_cheaper_judge(make, simulator, monkeypatch):
    gpt = judge_on(simulator, model=CURRENT_MODEL)
    folder = make(judges={"gpt": gpt, "quick": gpt | {"reasoning": False}})
    folder.run(judge="gpt")
    monkeypatch.chdir(folder.path)
    assert run_commands("judges.md") == [0]
    (migrate,) = re.findall(r"`(migrate --.*?)`", (DOCS / "judges.md").read_text())
    assert cli(*migrate.split()).status == 0


def test_choosing_a_system(make, simulator, monkeypatch, capsys):
    folder = graded_folder(make, simulator)
    folder.runs["dense"] = folder.runs.pop("s0")
    folder.runs["bm25"] = folder.runs.pop("s1")
    monkeypatch.chdir(folder.save().path)
    assert run_commands("choosing.md") == [0, 0, 0]
    exec("".join(blocks("choosing.md", "python")), {})
    assert capsys.readouterr().out.split()[::4] == ["dense", "better"]


def test_watching_judges(make, simulator, monkeypatch):
    folder = make(judge_on(simulator, model="gpt-6.1-terra"))
    folder.run()
    folder.study.export(folder.path / "human.qrels")
    folder.settings["judges"]["luna"] = judge_on(simulator, model=CURRENT_MODEL)
    folder.settings["judges"]["human"] = {"provider": "labels", "path": "human.qrels"}
    folder.settings["judge"] = "main"
    append_to_study_file(folder.save(), "".join(blocks("drift.md", "toml")))
    monkeypatch.chdir(folder.path)
    # The last command reads a sheet that nobody has filled in.
    assert run_commands("drift.md") == [0, 0, 0, 0, 0, 3]


def test_analysing_a_study(tmp_path, monkeypatch):
    folder = LabelledFolder(tmp_path / "study", queries=2)
    (folder.path / "queries.tsv").write_text(*blocks("analysis.md", "tsv"))
    append_to_study_file(folder, *blocks("analysis.md", "toml"))
    monkeypatch.chdir(folder.path)
    assert set(run_commands("analysis.md")) == {0}
    variables = {}
    exec(*blocks("analysis.md", "python"), variables)
    assert variables["by_size"]["value"].to_list() == ["256", "1024"]
    assert variables["leaderboard"].height == 3
    assert variables["documents"].num_rows


def test_writing_reports(make, simulator, monkeypatch):
    folder = make(judge_on(simulator, model=CURRENT_MODEL))
    folder.run()
    folder.study.drift(progress=False, pairs=20)
    monkeypatch.chdir(folder.path)
    for command in blocks("report.md", "sh")[0].splitlines():
        output = cli(*command.split()[1:])
        assert output.status == 0
        assert (folder.path / output.out.split()[1]).is_file()  # it prints "Wrote FILE"
    exec(blocks("report.md", "python")[0], {})
    with (folder.path / "leaderboard.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["system"], float(row["P@5"])) for row in csv.DictReader(file)]
    assert rows == list(scores_by_system(folder.study.compare(), "P@5").items())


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
    absent = [
        (page.name, path)
        for page in PAGES
        for path in re.findall(r"[` ]((?:\w+/)+[\w.-]+\.(?:py|yaml|yml|md))\b", page.read_text())
        if not (ROOT / path).exists() and not (ROOT / "evalcluster" / path).exists()
    ]
    assert absent == []


def code_in_the_manual():
    """Returns the manual's code blocks, and each piece of inline code on a line of its own.

    Prose is left out, since a name like `depth` or `R` would turn up in it by chance.
    """
    manual = "\n".join(page.read_text() for page in DOCS.glob("*.md"))
    pieces = re.findall(r"(?s)```.*?```|`[^`]+`", manual)
    return "\n".join(piece.strip("`") for piece in pieces)


def options_in_help(*command):
    """Returns each option of a command and its subcommands, as a tuple of its spellings."""
    with redirect_stdout(io.StringIO()) as out, suppress(SystemExit):
        main([*command, "--help"])
    options = set()
    for line in re.findall(r"(?m)^  (-\S+(?: \S+)*)", out.getvalue()):
        options.add(tuple(re.findall(r"(?:^|, )(--?[\w-]+)", line)))
    for subcommand in re.findall(r"(?m)^    ([a-z][\w-]*)", out.getvalue()):
        options |= options_in_help(*command, subcommand)
    return options


def test_every_option_is_in_the_manual():
    options = options_in_help()
    assert {("--tolerance",), ("-m", "--metric")} <= options
    documented = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", code_in_the_manual()))
    assert [spellings for spellings in options if not documented & set(spellings)] == []


def test_every_setting_is_in_the_manual():
    schema = StudySettings.model_json_schema()
    tables = [schema, *schema["$defs"].values()]
    settings = {key for table in tables for key in table.get("properties", ())}
    assert {"budget_usd", "min_kappa", "api_key_env", "fuse"} <= settings
    code = code_in_the_manual()
    documented = {
        *re.findall(r"(?m)^(\w+)$", code),  # `depth`
        *re.findall(r"(\w+) = ", code),  # depth = 10
        *re.findall(r"(?m)^\[(\w+)[].]", code),  # [drift] or [judges.NAME]
    }
    assert sorted(settings - documented) == []


def test_every_metric_is_defined_in_the_manual():
    with pytest.raises(SetupError, match="Choose from") as error:
        score({"q": {"d": 1}}, {"s": {"q": ["d"]}}, "unheard@1")
    metrics = re.search(r"Choose from (.*?)\.", str(error.value))[1].split(", ")
    assert "nDCG" in metrics
    defined = re.findall(r"(?m)^\| `(\w+)[@(`]", (DOCS / "statistics.md").read_text())
    assert [metric for metric in metrics if metric not in defined] == []
