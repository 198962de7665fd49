"""budget_usd caps what the provider can bill for online calls."""

import random
from collections import Counter

import pytest

from tests.support.scripted_provider import TORN, refusal

pytestmark = pytest.mark.usefixtures("virtual_time")

# At GPT-4.1's prices, a call of these studies costs about $0.001, and under this at the worst.
WORST_CALL_USD = 0.006


@pytest.mark.parametrize("workers", [1, 3])
def test_the_budget_is_used_up_on_whole_queries_and_never_passed(
    make_pool, provider, use_workers, workers
):
    use_workers(workers)
    provider.answer = lambda call: refusal() if len(provider.calls) % 10 == 0 else None
    folder = make_pool(30, budget_usd=0.2)
    result = folder.run()
    assert result.exit_status == 3
    assert "budget of $0.2" in result.incomplete
    assert 0.2 - WORST_CALL_USD < provider.spent <= 0.2
    assert result.cost_usd == pytest.approx(provider.spent)
    assert max(call.in_flight for call in provider.calls) > 10
    tried = Counter(row["query_id"] for row in folder.rows() + folder.rows("failures"))
    assert sum(count < 10 for count in tried.values()) <= 1


def test_calls_in_flight_count_at_their_worst_cost(make_pool, provider):
    provider.latency = lambda call: 5 if len(provider.calls) >= 30 and call.at < 5 else 0.1
    make_pool(30, budget_usd=0.1).run()
    in_flight = provider.calls_between(0, 5)[29:]
    spent = sum(call.cost for call in provider.calls[:29])
    assert len(in_flight) == (0.1 - spent) // in_flight[0].worst_cost


def test_a_call_whose_reply_is_lost_counts_at_its_worst_cost(make_pool, provider):
    provider.answer = lambda call: TORN if len(provider.calls) % 10 == 0 else None
    assert "budget of $0.1" in make_pool(30, budget_usd=0.1).run().incomplete
    counted = sum(call.worst_cost if call.fault else call.cost for call in provider.calls)
    assert 0.1 - WORST_CALL_USD < counted <= 0.1


def test_a_dead_workers_calls_count_at_their_worst_cost(make_pool, provider, use_workers):
    (worker,) = use_workers(1)
    provider.latency = lambda call: 0.1 if len(provider.calls) < 5 or worker.deaths else 100
    worker.dies_if = lambda report: len(provider.calls) > 8 and not worker.deaths
    make_pool(30, budget_usd=0.1).run()
    lost = [call for call in provider.calls if call.ended_at is None]
    assert lost
    unbilled_reserve = sum(call.worst_cost - call.cost for call in lost)
    assert provider.spent + unbilled_reserve <= 0.1


def test_the_budget_leaves_no_long_document_half_judged(make_pool, provider):
    # Each call costs nearly its worst, so that little money comes free for later windows.
    provider.output_tokens = 400
    judge = {"window": 40, "price": {"input": 0.01, "output": 2}}
    folder = make_pool(12, judge=judge, budget_usd=0.2)
    result = folder.run()
    assert result.exit_status == 3
    assert result.pool.judged > 10
    assert sum(row["windows"] for row in folder.rows()) == len(provider.calls)
    assert sum(row["cost_usd"] for row in folder.rows()) == pytest.approx(provider.spent)
    assert provider.spent <= 0.2


def test_a_budget_of_nothing_buys_nothing(make_pool, provider):
    assert make_pool(1, budget_usd=0).run().exit_status == 3
    assert provider.calls == []


@pytest.mark.parametrize(("fault", "least_spent"), [("cut-off", 0.09), ("torn", 0.04)])
def test_the_worst_cost_covers_what_the_simulator_bills(make, simulator, fault, least_spent):
    """A reply that is cut off has used all of max_tokens. A torn one is billed and never read."""
    chance = random.Random(2)
    simulator.fault = lambda call: fault if chance.random() < 0.1 else None
    result = make(queries=30, budget_usd=0.1).run()
    assert "budget of $0.1" in result.incomplete
    assert least_spent < simulator.spent(2, 8) <= 0.1
    if fault == "cut-off":
        assert result.cost_usd == pytest.approx(simulator.spent(2, 8))
