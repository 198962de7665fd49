"""Trial calls, and several judges in one job."""

import pytest

from evalcluster import SetupError
from evalcluster.judges.replies import Fault
from tests.support.studies import judge_on

pytestmark = pytest.mark.usefixtures("virtual_time")

REJECTED_SETTING = Fault("settings", "The model rejects this temperature.")


def test_a_trial_whose_guessed_settings_are_rejected_is_tried_again_without(make_pool, provider):
    provider.answer = lambda call: None if call.temperature is None else REJECTED_SETTING
    price = {"input": 1, "output": 1}
    result = make_pool(4, judge={"model": "our-deployment", "price": price}).run()
    assert (result.exit_status, result.pool.judged) == (0, 40)
    assert result.calls == 40 + len(provider.calls_with("settings")) > 40


def test_a_trial_that_is_rejected_either_way_ends_with_that_error(make_pool, provider):
    provider.answer = lambda call: REJECTED_SETTING
    price = {"input": 1, "output": 1}
    with pytest.raises(SetupError, match="rejects this temperature"):
        make_pool(4, judge={"model": "our-deployment", "price": price}).run()
    assert {call.temperature for call in provider.calls} == {0, None}


def test_a_name_that_turns_out_to_be_another_checkpoint_is_estimated_again(make, simulator):
    """The estimate counts on the grades that are stored under the name as it is asked for."""
    folder = make(judge_on(simulator, model="gpt-6-luna", price={"input": 200, "output": 800}))
    folder.run(yes=True)
    simulator.aliases["gpt-6-luna"] = "gpt-6.1-terra"
    simulator.calls = []
    folder.settings["name"] = "other"
    folder.documents["d0"] += " again"
    with pytest.raises(SetupError, match="Give --yes"):
        folder.save().run()
    assert len(simulator.calls) == 1


def test_two_judges_with_one_checkpoint_buy_the_pool_once(make_pool, provider):
    folder = make_pool(12)
    folder.settings["judges"]["strict"] = folder.judge | {"relevant_from": 2}
    assert folder.save().run(judge=["main", "strict"]).exit_status == 0
    assert len(provider.calls) == len(folder.pairs)


def test_a_slow_judge_holds_up_no_other(make_pool, provider):
    folder = make_pool(4)
    slow_judge = folder.judge | {"provider": "anthropic", "model": "claude-sonnet-4-6"}
    folder.settings["judges"] = {"slow": slow_judge, "fast": folder.judge}
    provider.latency = lambda call: 3 if call.judge == "slow" else 0.1
    assert folder.save().run(judge=["slow", "fast"]).calls == 80
    # Each judge's trial call comes first. The fast judge then ends within one slow call.
    assert max(call.ended_at for call in provider.calls if call.judge == "fast") < 3 + 1
    assert provider.calls[-1].ended_at > 12
