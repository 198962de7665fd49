"""Pairs that get no grade: when they are stored as failures, and when the job stops for them."""

import pytest

from evalcluster import SetupError
from tests.simulator.limits import Limits
from tests.support.scripted_provider import FORBIDDEN, refusal

pytestmark = pytest.mark.usefixtures("virtual_time")


def test_when_nearly_everything_fails_the_rest_is_not_bought(make_pool, provider):
    provider.answer = lambda call: refusal()
    result = make_pool(5, 300).run()
    assert "Nearly every pair fails" in result.incomplete
    # The breaker trips at 54 failures, and by then only 8 calls are allowed in flight.
    assert 54 <= result.pool.failed == len(provider.calls) <= 54 + 8
    assert len({call.query for call in provider.calls}) == 3


def test_one_query_that_always_fails_does_not_stop_the_job(make_pool, provider):
    provider.answer = lambda call: refusal() if call.query.startswith("question 0 ") else None
    provider.limits = Limits(requests=6_000)  # so that few calls are in flight when one ends
    result = make_pool(3, 100).run()
    assert (result.pool.failed, result.pool.judged) == (100, 200)


@pytest.mark.parametrize("which", [min, max])
def test_a_firewall_that_blocks_one_pair_stalls_no_other(make_pool, provider, which):
    folder = make_pool(4)
    query = which(folder.queries)
    blocked = folder.queries[query], folder.documents[which(folder.documents)]
    provider.answer = lambda call: FORBIDDEN if call.pair == blocked else None
    for _ in range(2):
        result = folder.run()
        assert [failure.kind for failure in result.failures] == ["rejected"]
        assert (result.pool.failed, result.pool.pending) == (1, 0)


def test_a_firewall_that_blocks_everything_is_the_set_ups_fault(make_pool, provider):
    provider.answer = lambda call: FORBIDDEN
    folder = make_pool(12)
    with pytest.raises(SetupError, match="refused access"):
        folder.run()
    assert len({call.query for call in provider.calls}) == len(provider.calls) == 3
    assert folder.rows("failures") == []


def test_a_firewall_that_blocks_the_first_query_or_the_whole_delta(make_pool, provider):
    folder = make_pool(4)
    provider.answer = lambda call: FORBIDDEN if call.query.startswith("question 0 ") else None
    pool = folder.run().pool
    assert (pool.failed, pool.pending) == (10, 0)

    provider.answer = lambda call: FORBIDDEN if call.document == "blocked" else None
    assert folder.run().exit_status == 0
    folder.documents["new"] = "blocked"
    folder.runs["s0"]["q001"][0] = "new"
    assert [failure.doc_id for failure in folder.save().run().failures] == ["new"]


def test_a_failed_pair_gets_three_runs_and_then_needs_asking(make, simulator):
    folder = make(systems=0, metrics=["P@5"])
    good, poor = ([f"d{n}" for n in range(start, start + 5)] for start in (0, 5))
    folder.runs = {
        "good": dict.fromkeys(folder.queries, good),
        "poor": dict.fromkeys(folder.queries, poor),
    }
    simulator.grade = lambda query, document, top: 2 if int(document.split()[1]) < 5 else 0
    doomed = folder.queries["q003"], folder.documents["d7"]
    simulator.fault = lambda call: "refusal" if call.pair == doomed else None
    results = [folder.save().run() for _ in range(4)]
    assert [result.calls for result in results] == [120, 1, 1, 0]
    assert [result.exit_status for result in results] == [3, 3, 0, 0]
    assert results[-1].best == ["good"]
    assert results[-1].systems[1].ranges["P@5"] == pytest.approx((0, 1 / 60))
    (listed,) = folder.cli("store", "failures", "--json").json["failures"]
    expected = {"query_id": "q003", "doc_id": "d7", "kind": "refusal", "runs": 3}
    assert listed.items() >= expected.items()
    assert "I cannot help" in folder.cli("store", "failures").out

    simulator.fault = lambda call: None
    assert folder.run(retry_failed=True).pool.judged == 1
    assert folder.study.store.failures().failures == []


def test_given_up_pairs_that_could_change_the_best_leave_it_incomplete(make, simulator):
    folder = make(systems=0, metrics=["P@1"])
    folder.runs = {
        "a": dict.fromkeys(folder.queries, ("d0",)),
        "b": dict.fromkeys(folder.queries, ("d1",)),
    }
    simulator.grade = lambda *_: 2
    simulator.fault = lambda call: "refusal" if call.document == folder.documents["d1"] else None
    *_, last = (folder.save().run() for _ in range(4))
    assert (last.calls, last.exit_status, last.settled) == (0, 3, False)
    assert "--retry-failed" in last.incomplete
