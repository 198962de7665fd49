"""`reasoning = false`: the grade alone, with its probabilities."""

import pytest

from tests.support.judges import TEN_PAIRS
from tests.support.studies import judge_on


def expected_probabilities(grade):
    """Returns the probabilities in the simulator's logprobs, without the token that is no grade."""
    odds = {grade: 7 / 9, (grade + 1) % 3: 2 / 9}
    return pytest.approx([odds.get(other, 0) for other in range(3)])


@pytest.mark.parametrize(
    ("provider", "settings", "has_probabilities", "checkpoint"),
    [
        ("openai", {}, True, "gpt-4.1-2025-04-14-3b53a3da5d7f"),
        ("openai", {"mode": "batch"}, True, "gpt-4.1-2025-04-14-3b53a3da5d7f"),
        ("openai", {"model": "gpt-6-luna"}, True, "gpt-6-luna-d39a20af2186"),
        ("openai", {"model": "gpt-6-astra"}, False, "gpt-6-astra-e8abba5d9ac8"),
        ("openai", {"model": "house-model"}, False, "house-model-44c5aa536c6c"),
        ("anthropic", {}, False, "claude-sonnet-4-6-47cc77dc221f"),
        ("vllm", {}, True, "open-8b-3b72ad0db64c"),
    ],
)
def test_each_model_gives_the_grade_alone_under_its_checkpoint(
    make, simulator, provider, settings, has_probabilities, checkpoint
):
    """A changed name here orphans every pool that users have paid for. Never update one."""
    folder = make(judge_on(simulator, provider, reasoning=False, **settings), **TEN_PAIRS)
    result = folder.run(yes=True)
    assert folder.grades() == folder.expected_grades(simulator)
    assert len(simulator.billed) == len(folder.pairs)
    assert not any("reasoning" in call.prompt for call in simulator.calls)
    for row in folder.rows():
        assert row["reasoning"] is None
        assert row["probabilities"] == (
            expected_probabilities(row["grade"]) if has_probabilities else None
        )
    assert result.checkpoint == checkpoint


def test_a_reply_with_null_logprobs_keeps_its_grade(make, simulator):
    simulator.fault = lambda call: "no-logprobs"
    folder = make(judge_on(simulator, reasoning=False), **TEN_PAIRS)
    assert folder.run().pool.judged == len(folder.pairs)
    assert {row["probabilities"] for row in folder.rows()} == {None}


def test_it_is_estimated_and_budgeted_as_cheaper_and_gives_the_same_grades(make, simulator):
    folder = make(**TEN_PAIRS)
    folder.settings["judges"]["quick"] = judge_on(simulator, reasoning=False)
    full, quick = (folder.save().study.plan(judge=name) for name in ("main", "quick"))
    assert quick.output_tokens < full.output_tokens / 5
    folder.run(judge="main")
    assert folder.study.drift(judge="main", against="quick", progress=False).checks[0].kappa == 1

    # This budget is below the worst-case cost of one call with reasoning.
    folder.settings |= {"store": "other", "budget_usd": 0.004}
    assert folder.save().run(judge="main").calls == 0
    assert folder.run(judge="quick").calls > 0
