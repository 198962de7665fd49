"""`plan`: the pool, the delta and the price, before anything is spent."""

import pytest

from tests.support.studies import judge_on


def test_it_spends_and_writes_nothing(make, simulator):
    folder = make()
    plan = folder.cli("plan", "--json").json
    pairs = len(folder.pairs)
    results = 12 * 3 * 5  # queries × systems × depth
    assert plan["pool"] == {"pairs": pairs, "reused": 0, "judged": 0, "failed": 0, "pending": pairs}
    assert (plan["calls"], plan["cost_usd"]) == (pairs, 0)
    assert plan["reuse"] == pytest.approx(1 - pairs / results)
    assert plan["apart_usd"] / plan["estimate_usd"] == pytest.approx(results / pairs, rel=0.02)
    assert plan["batch_usd"] == pytest.approx(plan["estimate_usd"] / 2)
    assert not simulator.calls
    assert not (folder.path / "store").exists()


def test_it_prices_each_judge_with_and_without_reasoning(make, simulator):
    folder = make()
    folder.settings["judges"]["claude"] = judge_on(simulator, "anthropic")
    folder.settings["judge"] = "main"
    options = folder.save().study.plan().options
    assert [(option.judge, option.reasoning, option.current) for option in options] == [
        ("main", True, True),
        ("main", False, False),
        ("claude", True, False),
        ("claude", False, False),
    ]
    assert "grade only" in folder.cli("plan").out

    folder.judge["reasoning"] = False
    grade_only = folder.save().study.plan()
    assert grade_only.online_usd == options[1].online_usd < options[0].online_usd
    assert grade_only.batch_usd == options[1].batch_usd
