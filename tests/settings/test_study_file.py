"""The study file, `init`, and the command line's own errors."""

import os
import re
from pathlib import Path

import pytest

from evalcluster import Study
from tests.simulator import KEY
from tests.support.studies import cli, finish, spawn


@pytest.mark.parametrize(
    ("study", "judge", "message"),
    [
        ({"metrcs": ["P@5"]}, {}, "unknown key metrcs. Did you mean metrics?"),
        ({}, {"Rubrik": "x"}, "judges.main: unknown key Rubrik. Did you mean rubric?"),
        ({}, {"api_key": KEY}, "Did you mean api_key_env?"),
        ({}, {"api_key_env": KEY}, "judges.main.api_key_env: .*never the key itself"),
        ({}, {"base_url": f"http://me:{KEY}@localhost"}, "cannot hold a password"),
        ({}, {"base_url": "localhost:8000"}, "expected an address such as"),
        ({}, {"provider": "gemini"}, "judges.main.provider: .*'openai'"),
        ({}, {"provider": "vllm"}, "needs revision, .*does not report its weights"),
        ({}, {"missing": 0}, "openai does not take missing"),
        ({}, {"rubric": "three_level"}, "Did you mean three-level?"),
        ({}, {"relevant_from": 3}, "the rubric ends at 2"),
        ({}, {"api_key_env": "UNSET_KEY"}, "UNSET_KEY is not set"),
        ({"metrics": ["AP"]}, {}, "AP has no cut-off.*set depth"),
        ({"metrics": ["nDGC@5"]}, {}, "metrics: Unknown metric .*Did you mean nDCG?"),
        ({"depth": 2}, {}, "looks below depth = 2"),
        ({"budget_usd": -1}, {}, "budget_usd: .*greater than or equal to 0"),
        ({"budget_usd": float("nan")}, {}, "budget_usd: .*finite"),
        ({"judge": "mian"}, {}, "Did you mean main?"),
        ({"prefer": ["latency"]}, {}, "no system has the attribute latency"),
        ({"runs": ["rnus/*.run"]}, {}, r"rnus/\*.run: matches no file"),
        ({"corpus": "gone.jsonl"}, {}, "gone.jsonl: no such file"),
        ({"corpus": "runs"}, {}, "runs: has no text files"),
        ({"store": "queries.tsv"}, {}, "queries.tsv.*Not a directory"),
        ({"store": "gs://bucket"}, {}, "starts with s3://"),
        ({"store": "s3://bucket/x"}, {}, "no AWS credentials"),
        ({"systems": {"s9": {"attributes": {"a": 1}}}}, {}, r"no run for \[systems.s9\]"),
        ({"systems": {"s0": {"run": "runs/s1.run"}}}, {}, "names both"),
    ],
)
def test_bad_set_up_names_the_place_and_spends_nothing(make, simulator, study, judge, message):
    folder = make()
    folder.settings |= study
    folder.judge |= judge
    output = folder.save().cli("run", "--json")
    assert output.status == 2
    assert re.search(message, output.json["error"])
    assert KEY not in output.out + output.err
    assert not simulator.calls


@pytest.mark.parametrize("command", ["plan", "run", "compare"])
def test_a_missing_bucket_is_named(make, s3, command):
    output = make(store="s3://absent/x").cli(command)
    assert output.status == 2
    assert "there is no bucket absent" in output.err


def test_broken_toml_gives_the_line(tmp_path):
    (tmp_path / "evalcluster.toml").write_text('name = "a"\nstore = store\n')
    assert re.search("not valid TOML.*line 2", cli("plan", "--study", tmp_path).err)


@pytest.mark.parametrize(
    "words", [["plan"], ["rn"], ["run", "--workers", "x"], ["export"], ["store"], ["score", "a"]]
)
def test_misuse_is_status_2_with_a_json_error(tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    output = cli(*words, "--json")
    assert (output.status, list(output.json)) == (2, ["error"])


def test_systems_can_be_named_and_described(make):
    folder = make(prefer=["ms"])
    folder.settings["systems"] = {
        "dense": {"run": "runs/s0.run", "attributes": {"ms": 41}},
        "s1": {"attributes": {"ms": 3.5}},
    }
    systems = {system.name: system.attributes for system in folder.save().run().systems}
    assert systems == {"dense": {"ms": 41}, "s1": {"ms": 3.5}, "s2": {}}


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
    made = Study.init("other", **files, runs="study/runs/*.run", model="claude-haiku-5-5")
    assert made.notes == ["Set ANTHROPIC_API_KEY before `evalcluster run`."]
    assert Study(made.study).plan().pool.pairs == len(folder.pairs)


def test_the_papers_protocol_runs(make, simulator, monkeypatch):
    folder = make(queries=2, depth=120, documents=200)
    example = Path(__file__).parents[2] / "examples/paper/evalcluster.toml"
    folder.file.write_text(example.read_text())
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", simulator.url("openai"))
    result = folder.run()
    assert (result.depth, result.metrics) == (100, ["nDCG@10", "P@10", "R@100", "AP@100"])
    assert {(c.body["model"], c.body["temperature"]) for c in simulator.calls} == {
        ("gpt-4.1-2025-04-14", 0)
    }
    assert "on 2027-01-14" in result.notes[0]
    assert "R@100 is pooled recall" in " ".join(result.definitions)


def test_help_loads_no_heavy_library():
    output = finish(spawn("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}))
    assert (output.status, "compare" in output.out) == (0, True)
    assert not re.search(r"\| +(polars|numpy|pyarrow|pydantic|ray|openai)\n", output.err)
