"""Batches under the provider's limits on size and queue, and under the budget."""

from collections import Counter

import pytest

from tests.support.batches import PRICES, is_cleaned_up
from tests.support.studies import judge_on

pytestmark = pytest.mark.usefixtures("virtual_time")


def test_a_full_queue_means_split_wait_and_send_again(batched, simulator):
    folder = batched()
    simulator.batches.most_enqueued = 40
    assert folder.run().exit_status == 0
    assert Counter(call.pair for call in simulator.calls) == Counter(folder.text_pairs)
    assert is_cleaned_up(folder, simulator)


def test_open_batches_count_against_the_budget(batched, simulator, protocol):
    folder = batched(queries=40, budget_usd=0.15)
    simulator.batches.held = True
    for _ in range(2):
        assert folder.run(wait=False).exit_status == 3
    assert len(simulator.batches.all) == 1
    simulator.batches.held = False
    simulator.text = lambda call: '{"grade": 1, "reasoning": "%s"}' % ("long " * 280)
    assert "budget" in folder.run().incomplete
    assert 0.075 < simulator.spent(*PRICES[protocol]) <= 0.15


def test_a_delta_is_split_at_the_providers_limit(make, simulator):
    folder = make(
        judge_on(simulator, mode="batch"), queries=101, systems=1, depth=500, documents=500
    )
    simulator.batches.held = True
    folder.run(wait=False, yes=True)
    assert [len(batch.requests) for batch in simulator.batches.all.values()] == [50_000, 499]


def test_a_large_batch_that_would_all_fail_is_not_submitted(make, simulator):
    judge = judge_on(simulator, mode="batch", max_tokens=10)
    result = make(judge, queries=100, systems=1, depth=100, documents=100).run(yes=True)
    assert ("Nearly every pair fails" in result.incomplete, simulator.batches.all) == (True, {})
    assert len(simulator.calls) < 100


def test_an_open_batch_is_not_priced_again_and_cannot_hang_an_online_run(batched, simulator):
    folder = batched(queries=40, budget_usd=0.15)
    simulator.batches.held = True
    before = folder.study.plan().calls
    folder.run(wait=False)
    (batch,) = simulator.batches.all.values()
    assert folder.study.plan().calls == before - len(batch.requests)
    folder.judge["mode"] = "online"
    assert folder.save().run().exit_status == 3


def test_without_waiting_it_still_splits_until_a_batch_is_accepted(batched, simulator):
    simulator.batches.most_enqueued = 40
    simulator.batches.held = True
    assert "still open" in batched().run(wait=False).incomplete
    assert any(batch.state == "running" for batch in simulator.batches.all.values())


def test_batches_grow_again_once_the_queue_has_room(make, simulator):
    batches = simulator.batches
    batches.most_enqueued = 0

    def free(batch):
        if len(batch.requests) == 1:
            batches.most_enqueued = 1000

    batches.on_create = free
    assert make(judge_on(simulator, mode="batch")).run().exit_status == 0
    assert len(batches.all) < 16
