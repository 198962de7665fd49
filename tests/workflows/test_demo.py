"""The demo, with a real cross-encoder."""

import pytest

from evalcluster import Study
from tests.support.cross_encoder import downloaded_weights
from tests.support.studies import cli


@pytest.mark.slow
def test_the_demo_judges_only_the_delta_and_leaves_a_study(tmp_path):
    downloaded_weights()
    output = cli("demo", tmp_path / "demo", "--json")
    first = output.json["first"]
    last = output.json
    assert (output.status, len(first["systems"]), len(last["systems"])) == (0, 5, 6)
    assert 0 < last["calls"] == last["pool"]["pairs"] - first["pool"]["pairs"] < first["calls"] / 4
    assert last["systems"][-1]["name"] == "names-only"
    assert last["best"][0] in (tmp_path / "demo/report.html").read_text()
    assert Study(tmp_path / "demo").compare().best == last["best"]
    assert Study(tmp_path / "demo").plan(judge="gpt").estimate_usd > 0
    assert Study.demo(tmp_path / "demo", progress=False).calls == 0
    assert cli("demo", tmp_path).status == 2
