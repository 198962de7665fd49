"""A provider's errors become messages that say what to change."""

from datetime import date

import pytest

from evalcluster import SetupError
from evalcluster.judges.models import retirement_note
from tests.support.judges import ONE_PAIR
from tests.support.studies import judge_on


@pytest.mark.parametrize(
    ("provider", "model", "message"),
    [
        ("openai", "gpt-4.1-nano", "gpt-4.1-nano retire[sd] on 2026-10-23.*gpt-6-luna"),
        (
            "anthropic",
            "claude-sonnet-4-5",
            "claude-sonnet-4-5 retire[sd] on 2026-11-30.*claude-haiku-5-5",
        ),
        ("openai", "gpt-6-lunar", "retired or misspelt"),
    ],
)
def test_a_retired_model_gets_a_clear_message(make, simulator, provider, model, message):
    with pytest.raises(SetupError, match=message):
        make(judge_on(simulator, provider, model=model)).run(yes=True)
    assert len(simulator.calls) == 1


@pytest.mark.parametrize(("day", "verb"), [(date.min, "retired"), (date.max, "retires")])
def test_a_retirement_is_told_in_the_past_or_the_future(day, verb):
    assert retirement_note("gpt-4.1", day).startswith(f"gpt-4.1 {verb} on {day}.")


def test_a_rejected_setting_is_named(make, simulator):
    with pytest.raises(SetupError, match="Check temperature"):
        make(judge_on(simulator, model="gpt-6-astra", temperature=0)).run()


@pytest.mark.parametrize("provider", ["openai", "anthropic", "vllm"])
def test_a_context_error_is_a_failure_that_names_the_setting(make, simulator, provider):
    simulator.fault = lambda call: "context"
    result = make(judge_on(simulator, provider), **ONE_PAIR).run()
    assert (result.exit_status, len(simulator.calls)) == (3, 1)
    assert "Lower judges.main.window" in result.failures[0].message
