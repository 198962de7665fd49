"""`init`, which writes a study file for the files in a folder."""

from evalcluster import Study
from tests.simulator import KEY
from tests.support.studies import cli


def test_init_finds_the_files_and_proposes_a_current_model(make, simulator, monkeypatch):
    folder = make(folder='odd "name" [1]')
    folder.file.unlink()
    monkeypatch.chdir(folder.path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", simulator.url("openai"))
    assert cli("init").status == 0
    result = cli("run", "--json")
    assert (result.status, result.json["pool"]["judged"]) == (0, len(folder.pairs))
    assert {call.body["model"] for call in simulator.calls} == {"gpt-6-luna"}

    written = folder.file.read_text()
    assert cli("init").status == 2
    assert folder.file.read_text() == written


def test_init_takes_paths_from_the_current_folder(make, tmp_path, monkeypatch):
    folder = make()
    monkeypatch.chdir(tmp_path)
    files = {"queries": "study/queries.tsv", "corpus": "study/corpus.jsonl"}
    new_study = Study.init("other", **files, runs="study/runs/*.run", model="claude-haiku-5-5")
    assert new_study.notes == ["Set ANTHROPIC_API_KEY before `evalcluster run`."]
    assert Study(new_study.study).plan().pool.pairs == len(folder.pairs)
