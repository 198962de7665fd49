"""mode = "batch" with both providers, through the real SDKs. Polls take no real time."""

import itertools

import pytest

from evalcluster import SetupError
from evalcluster.judges.providers.openai_batches import OpenAIBatches
from tests.support.batches import PRICES, is_cleaned_up
from tests.support.studies import judge_on
from tests.support.virtual_time import elapsed

pytestmark = pytest.mark.usefixtures("virtual_time")


def test_a_batch_costs_half_under_the_online_checkpoint(batched, simulator, protocol):
    folder = batched()
    plan, result = folder.study.plan(), folder.run()
    assert plan.estimate_usd == plan.batch_usd == pytest.approx(plan.online_usd / 2)
    assert all(call.batch for call in simulator.calls)
    assert result.cost_usd == pytest.approx(simulator.spent(*PRICES[protocol]))
    assert folder.grades() == folder.expected_grades(simulator)
    assert result.calls == len(folder.rows()) == len(folder.pairs)
    assert is_cleaned_up(folder, simulator)
    folder.judge["mode"] = "online"
    assert folder.save().run().calls == 0


def test_what_errs_or_expires_is_sent_again_and_counted_once(batched, simulator):
    folder = batched(queries=1, systems=1)
    faults = iter(["500"])
    expiries = iter([False, True])
    simulator.fault = lambda call: next(faults, None)
    simulator.batches.expires = lambda call: next(expiries, False)
    result = folder.run()
    assert [len(batch.requests) for batch in simulator.batches.all.values()] == [5, 2]
    assert (result.pool.judged, len(folder.rows()), len(simulator.billed)) == (5, 5, 5)


def test_a_pair_that_never_comes_back_ends_as_a_failure(batched, simulator):
    simulator.batches.expires = lambda call: True
    assert batched(queries=1, systems=1).run().pool.failed == 5
    assert len(simulator.batches.all) == 3


def test_online_calls_leave_an_open_batch_its_pairs(batched, simulator):
    folder = batched()
    simulator.batches.held = True
    folder.run(wait=False)
    in_batch = folder.text_pairs
    folder.judge["mode"] = "online"
    folder.add_system("late")
    assert folder.save().run().pool.pending == len(in_batch)
    assert {call.pair for call in simulator.calls} == folder.text_pairs - in_batch
    simulator.batches.held = False
    assert folder.run().exit_status == 0
    assert len(simulator.calls) == len(folder.pairs)


def test_a_bad_key_or_model_is_set_up(batched, simulator, monkeypatch):
    folder = batched()
    folder.judge["model"] = "claude-gone-20240101"
    with pytest.raises(SetupError, match="cannot find the model"):
        folder.save().run(yes=True)
    monkeypatch.setenv("JUDGE_KEY", "a-wrong-key")
    with pytest.raises(SetupError, match="refused access"):
        folder.run(yes=True)
    assert is_cleaned_up(folder, simulator)


def test_an_alias_is_resolved_by_one_online_call(make, simulator):
    folder = make(judge_on(simulator, mode="batch", model="gpt-4.1"))
    assert folder.run().checkpoint.startswith("gpt-4.1-2025-04-14-")
    assert [call.batch for call in simulator.calls] == [False] + [True] * (len(folder.pairs) - 1)


def test_calls_collected_from_a_batch_are_not_taken_for_online_speed(make, simulator, monkeypatch):
    monkeypatch.setattr("evalcluster.grading.judging._FEWEST_TIMED_CALLS", 1)
    folder = make(judge_on(simulator, mode="batch"), queries=1, systems=1)
    simulator.batches.held = True
    assert folder.run(wait=False).exit_status == 3
    folder.judge["mode"] = "online"
    simulator.batches.held = False
    assert folder.save().run().calls == len(folder.pairs)
    assert not list(folder.path.glob("store/jobs/*/*.json"))


def test_polls_slow_down_while_a_batch_runs(make, simulator, monkeypatch):
    polled_at = []
    status = OpenAIBatches.status

    async def note_and_ask(service, batch):
        polled_at.append(elapsed())
        simulator.batches.held = len(polled_at) < 8
        return await status(service, batch)

    monkeypatch.setattr(OpenAIBatches, "status", note_and_ask)
    assert make(judge_on(simulator, mode="batch"), queries=1, systems=1).run().exit_status == 0
    waits = [later - earlier for earlier, later in itertools.pairwise(polled_at)]
    assert waits == pytest.approx([0.2 * 1.3**poll for poll in range(7)])
