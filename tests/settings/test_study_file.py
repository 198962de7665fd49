"""The study file: what its settings do, and the errors for wrong ones."""

import re
from pathlib import Path

import pytest

from tests.simulator import KEY
from tests.support.studies import cli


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
        ({}, {"provider": 3}, "judges.main.provider: Input should be 'openai', .* or '"),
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
def test_a_wrong_setting_is_named_and_nothing_is_spent(make, simulator, study, judge, message):
    folder = make()
    folder.settings |= study
    folder.judge |= judge
    output = folder.save().cli("run", "--json")
    assert output.status == 2
    assert re.search(message, output.json["error"])
    assert KEY not in output.out + output.err
    assert not simulator.calls


@pytest.mark.slow
@pytest.mark.parametrize("command", ["plan", "run", "compare"])
def test_a_missing_bucket_is_named(make, s3, command):
    output = make(store="s3://absent/x").cli(command)
    assert output.status == 2
    assert "there is no bucket absent" in output.err


def test_broken_toml_gives_the_line(tmp_path):
    (tmp_path / "evalcluster.toml").write_text('name = "a"\nstore = store\n')
    assert re.search("not valid TOML.*line 2", cli("plan", "--study", tmp_path).err)


def test_systems_can_be_named_and_given_attributes(make):
    folder = make(prefer=["ms"])
    folder.settings["systems"] = {
        "dense": {"run": "runs/s0.run", "attributes": {"ms": 41}},
        "s1": {"attributes": {"ms": 3.5}},
    }
    systems = {system.name: system.attributes for system in folder.save().run().systems}
    assert systems == {"dense": {"ms": 41}, "s1": {"ms": 3.5}, "s2": {}}


def test_the_papers_protocol_runs(make, simulator, monkeypatch):
    folder = make(queries=2, depth=120, documents=200)
    example = Path(__file__).parents[2] / "examples/paper/evalcluster.toml"
    folder.file.write_text(example.read_text())
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", simulator.url("openai"))
    result = folder.run()
    assert (result.depth, result.metrics) == (100, ["nDCG@10", "P@10", "R@100", "AP@100"])
    assert {call.body["model"] for call in simulator.calls} == {"gpt-4.1-2025-04-14"}
    assert {call.body["temperature"] for call in simulator.calls} == {0}
    assert "on 2027-01-14" in result.notes[0]
    assert "R@100 is pooled recall" in " ".join(result.definitions)
