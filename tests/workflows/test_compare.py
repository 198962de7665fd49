"""`compare`: the leaderboard from the store alone, on the study's metrics or on others."""

import shutil

import pytest

from evalcluster import SetupError
from tests.support.studies import scores_by_system


def test_it_shows_ranges_until_the_delta_is_judged(make, simulator):
    folder = make(documents=40)
    folder.run()
    folder.add_system("late")
    simulator.calls = []
    output = folder.save().cli("compare", "--json")
    assert (output.status, simulator.calls) == (3, [])
    before = {system["name"]: system for system in output.json["systems"]}
    assert before["late"]["scores"] == {"nDCG@5": None, "P@5": None}
    assert before["s0"]["scores"]["P@5"] is not None
    for system in folder.run().systems:
        for metric, (low, high) in before[system.name]["ranges"].items():
            assert low <= system.scores[metric] <= high


def test_it_needs_only_the_store_but_never_uses_a_stale_snapshot(judged):
    result = judged.run()
    (judged.path / "corpus.jsonl").unlink()
    assert judged.study.compare().systems == result.systems

    with (judged.path / "runs/s0.run").open("a") as run:
        run.write("q000 Q0 d14 0 99 tag\n")
    with pytest.raises(SetupError, match="no such file"):  # the edited run needs the corpus
        judged.study.compare()

    shutil.rmtree(judged.path / "runs")
    (judged.path / "queries.tsv").unlink()
    assert judged.study.compare().systems == result.systems


def test_a_deeper_metric_is_priced_as_the_edited_study_would_be(make, simulator):
    folder = make(depth=8, metrics=["nDCG@3"])
    ndcg = scores_by_system(folder.run())
    simulator.calls = []
    deeper = folder.cli("compare", "-m", "R@8", "-m", "nDCG@3", "--json")
    assert deeper.status == 3
    assert "add R@8 to the study's metrics" in deeper.json["incomplete"]
    assert {s["name"]: s["scores"]["nDCG@3"] for s in deeper.json["systems"]} == ndcg
    printed = folder.cli("compare", "-m", "R@20").out
    assert "down to rank 3" in printed
    assert "They would take $" in printed
    assert "Runs that end before rank 20: s0 (8)" in printed
    assert folder.study.versus("s0", "s1", metric="R@8").missing.judged_depth == 3
    assert not simulator.calls

    folder.settings["metrics"] = ["R@8"]
    plan = folder.save().study.plan()
    missing = deeper.json["missing"]
    assert (missing["depth"], missing["pairs"]) == (8, plan.pool.pending)
    assert missing["estimate"]["estimate_usd"] == plan.estimate_usd > 0
    assert folder.study.compare().missing.estimate.calls == plan.calls
    recall = scores_by_system(folder.run())
    for system in deeper.json["systems"]:
        low, high = system["ranges"]["R@8"]
        assert low <= recall[system["name"]] <= high

    # The store now holds more than the first study asks for, which must change nothing.
    folder.settings["metrics"] = ["nDCG@3"]
    both = folder.save().study.compare(metrics=["nDCG@3", "R@8"])
    assert scores_by_system(both, "nDCG@3") == ndcg
    assert scores_by_system(both, "R@8") == recall
    assert both.missing is None


def test_a_shallower_metric_is_scored_on_the_whole_pool(tagged):
    shallower = tagged.study.compare(metrics="R@2")
    tagged.settings["metrics"] = ["R@2", "nDCG@5"]
    assert scores_by_system(shallower) == scores_by_system(tagged.save().study.compare())
