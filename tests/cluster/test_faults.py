"""Errors, quotas and the budget."""

import asyncio
import itertools
import random
import socket
import time
from collections import Counter

import pytest

from evalcluster import SetupError
from tests.simulator import KEY
from tests.simulator.limits import Limits
from tests.support.studies import finish, judge_on


def after(count, fault):
    calls = itertools.count()
    return lambda call: fault if next(calls) >= count else None


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_passing_faults_leave_the_grades_of_a_clean_run(make, simulator, provider):
    chance = random.Random(1)
    faults = ["429", "500", "529", "reset", "torn"]
    simulator.fault = lambda call: chance.choice(faults) if chance.random() < 0.2 else None
    folder = make(judge_on(simulator, provider), queries=40)
    assert folder.run().exit_status == 0
    assert {call.fault for call in simulator.calls} == {None, *faults}
    assert folder.grades() == folder.expected_grades(simulator)
    assert len(folder.rows()) == len(folder.pairs)


def test_a_slow_pair_and_one_that_always_fails_stall_nothing(make, simulator):
    folder = make()
    slow, doomed = sorted(folder.text_pairs)[20:22]
    simulator.fault = lambda call: "500" if call.pair == doomed else None
    simulator.latency = lambda call: 15.5 * (call.pair == slow)  # just past the first timeout
    result = folder.run()
    assert (result.pool.judged, result.pool.failed) == (len(folder.pairs) - 1, 1)
    assert result.failures[0].kind == "unanswered"
    assert [call.pair for call in simulator.calls].count(slow) == 2
    assert {call.pair for call in simulator.calls[-4:]} == {slow, doomed}


@pytest.mark.parametrize(
    ("provider", "fault", "message"),
    [
        ("openai", "spend-cap", "spend limit"),
        ("anthropic", "spend-cap", "spend limit"),
        ("anthropic", "own-spend-cap", "spend limit"),
        ("openai", "echo-401", "refused access. Check JUDGE_KEY"),
    ],
)
def test_a_fault_that_will_not_pass_stops_the_job_and_keeps_its_work(
    make, simulator, provider, fault, message
):
    folder = make(judge_on(simulator, provider), queries=60)
    simulator.fault = after(30, fault)
    with pytest.raises(SetupError, match=f"{message}.*kept: 30 pairs"):
        folder.run()
    assert (len(folder.rows()), folder.rows("failures")) == (30, [])
    assert len(simulator.calls) < 100
    assert len({call.pair for call in simulator.calls}) == len(simulator.calls)
    simulator.fault = lambda call: None
    assert folder.run().calls == len(folder.pairs) - 30


def test_a_wrong_address_is_set_up_not_a_pool_of_failures(make, simulator):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        folder = make(judge_on(simulator, base_url=f"http://127.0.0.1:{closed.getsockname()[1]}"))
        with pytest.raises(SetupError, match=r"does not answer\. Check its base_url"):
            folder.run()
    assert folder.rows("failures") == []


def test_a_pair_that_is_never_answered_is_not_a_wrong_address(make, simulator, monkeypatch):
    folder = make(queries=1)
    doomed = max(folder.text_pairs)
    simulator.fault = lambda call: "refusal" if call.pair == doomed else None
    folder.run()
    simulator.fault = lambda call: "500"
    monkeypatch.setattr("evalcluster.cluster.online.dispatcher._FIRST_ANSWER_SECONDS", 0)
    monkeypatch.setattr("evalcluster.cluster.online.retries._STRIKES", 3)
    assert [(f.kind, f.runs) for f in folder.run().failures] == [("unanswered", 2)]


def test_a_name_that_turns_out_to_be_another_checkpoint_is_estimated_again(make, simulator):
    """The estimate counts on the grades that are stored under the name as it is asked for."""
    judge = judge_on(simulator, model="gpt-6-luna", price={"input": 200, "output": 800})
    folder = make(judge)
    folder.run(yes=True)
    simulator.aliases["gpt-6-luna"], simulator.calls = "gpt-6.1-terra", []
    folder.settings["name"] = "other"
    folder.documents["d0"] += " again"
    with pytest.raises(SetupError, match="Give --yes"):
        folder.save().run()
    assert len(simulator.calls) == 1


def test_an_outage_fails_no_pair(make, simulator):
    def fault(call):
        down = len(simulator.calls) > 50 and time.monotonic() < simulator.calls[50].at + 20
        return "500" if down else None

    simulator.fault = fault
    assert make(queries=9).run().exit_status == 0
    assert 0 < sum(call.status == 500 for call in simulator.calls) < 900


def test_when_nearly_everything_fails_the_rest_is_not_bought(make, simulator):
    simulator.fault = lambda call: "refusal"
    result = make(queries=5, systems=1, depth=700).run(yes=True)
    assert "Nearly every pair fails" in result.incomplete
    assert result.pool.failed == len(simulator.calls) < 200 < result.pool.pending


def test_one_query_that_always_fails_does_not_stop_the_job(make, simulator):
    simulator.fault = lambda call: "refusal" if call.query.startswith("question 0 ") else None
    result = make(queries=12, systems=1, depth=100).run()
    assert (result.pool.failed, result.pool.judged) == (100, 1100)


def test_a_failed_pair_gets_three_runs_and_then_needs_asking(make, simulator):
    folder = make(systems=0, metrics=["P@5"])
    good, poor = ([f"d{n}" for n in range(start, start + 5)] for start in (0, 5))
    folder.runs = {
        "good": dict.fromkeys(folder.queries, good),
        "poor": dict.fromkeys(folder.queries, poor),
    }
    simulator.grade = lambda query, document, top: (int(document.split()[1]) < 5 and 2) or 0
    doomed = folder.queries["q003"], folder.documents["d7"]
    simulator.fault = lambda call: "refusal" if call.pair == doomed else None
    results = [folder.save().run() for _ in range(4)]
    assert [(r.calls, r.exit_status) for r in results] == [(120, 3), (1, 3), (1, 0), (0, 0)]
    assert results[-1].best == ["good"]
    assert results[-1].systems[1].ranges["P@5"] == pytest.approx((0, 1 / 60))
    (listed,) = folder.cli("store", "failures", "--json").json["failures"]
    assert (listed["query_id"], listed["doc_id"], listed["kind"], listed["runs"]) == (
        "q003",
        "d7",
        "refusal",
        3,
    )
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


@pytest.mark.parametrize("mode", ["online", "batch"])
def test_a_key_that_the_server_echoes_is_kept_nowhere(make, simulator, mode):
    folder = make(judge_on(simulator, mode=mode), queries=1, depth=6, documents=6)
    faults = iter([None, "echo-400", "echo-500", None, None, "echo-401"])
    simulator.fault = lambda call: next(faults, "echo-401")
    simulator.text = lambda call: f'{{"reasoning": "You sent {KEY}.", "grade": 1}}'
    outputs = [finish(folder.spawn("run")), folder.cli("store", "failures", "--json")]
    seen = str([outputs, folder.rows(), folder.rows("failures")])
    assert seen.count("[key]") >= 4
    assert KEY not in seen
    assert not any(
        KEY.encode() in path.read_bytes() for path in folder.path.rglob("*.*") if path.is_file()
    )


@pytest.mark.parametrize(
    ("provider", "limits"),
    [
        ("openai", {"requests": 6_000}),
        ("openai", {"requests": 60_000, "tokens": 2_400_000}),
        ("anthropic", {"input_tokens": 1_800_000}),
        ("anthropic", {"output_tokens": 300_000}),
    ],
)
def test_stated_limits_are_learned_and_kept(make, simulator, provider, limits):
    simulator.limits = Limits(**limits)
    assert make(judge_on(simulator, provider), queries=40).run().exit_status == 0
    assert sum(call.status == 429 for call in simulator.calls) < 0.01 * len(simulator.calls)


def test_limits_that_are_not_stated_are_found_by_trial(make, simulator):
    simulator.limits = Limits(stated=False, requests=6_000)
    simulator.latency = lambda call: 0.3
    assert make(queries=100).run().exit_status == 0
    assert 0 < sum(call.status == 429 for call in simulator.calls) < 0.25 * len(simulator.calls)


def test_a_limit_that_drops_is_followed(make, simulator):
    def lower(call):
        if len(simulator.calls) == 100:
            simulator.limits = Limits(requests=6_000)

    simulator.limits, simulator.fault = Limits(requests=18_000), lower
    assert make(queries=40).run().exit_status == 0
    assert sum(call.status == 429 for call in simulator.calls) < 0.01 * len(simulator.calls)


def test_the_study_can_cap_the_quota_lower(make, simulator):
    make(judge_on(simulator, requests_per_minute=3_000)).run()
    assert len(simulator.calls) / (simulator.calls[-1].at - simulator.calls[0].at) <= 50


def test_with_no_headers_concurrency_fills_a_server_without_flooding_it(make, simulator):
    simulator.slots, simulator.latency = asyncio.Semaphore(16), lambda call: 0.1
    assert make(judge_on(simulator, "vllm"), queries=90).run().exit_status == 0
    assert 16 <= simulator.most_in_flight < 300


@pytest.mark.parametrize("fault", [None, "cut-off", "torn"])
def test_spend_stays_in_the_budget_and_buys_whole_queries(make, simulator, fault):
    folder, chance = make(queries=30, budget_usd=0.1), random.Random(2)
    simulator.fault = lambda call: fault if chance.random() < 0.1 else None
    simulator.latency = lambda call: 0.02
    result = folder.run()
    assert (result.exit_status, "budget of $0.1" in result.incomplete) == (3, True)
    assert (0.04 if fault == "torn" else 0.09) < simulator.spent(2, 8) <= 0.1
    if fault != "torn":
        assert result.cost_usd == pytest.approx(simulator.spent(2, 8))
        tried = Counter(row["query_id"] for row in folder.rows() + folder.rows("failures"))
        sizes = Counter(query for query, _ in folder.pairs)
        assert sum(count < sizes[query] for query, count in tried.items()) <= 1


def test_a_budget_of_nothing_buys_nothing(make, simulator):
    assert (make(budget_usd=0).run().exit_status, simulator.calls) == (3, [])


def test_the_budget_leaves_no_long_document_half_judged(make, simulator):
    folder = make(judge_on(simulator, window=40), budget_usd=0.2)
    simulator.latency = lambda call: 0.01
    result = folder.run()
    assert (result.exit_status, result.pool.judged > 10) == (3, True)
    assert sum(row["cost_usd"] for row in folder.rows()) == pytest.approx(simulator.spent(2, 8))
    assert simulator.spent(2, 8) <= 0.2


@pytest.mark.parametrize("which", [min, max])
def test_a_firewall_that_blocks_one_pair_stalls_no_other(make, simulator, which):
    folder = make()
    query = which(folder.queries)
    blocked = (
        folder.queries[query],
        folder.documents[which(d for q, d in folder.pairs if q == query)],
    )
    simulator.fault = lambda call: "403" if call.pair == blocked else None
    assert [(r.pool.failed, r.pool.pending) for r in (folder.run(), folder.run())] == [(1, 0)] * 2
    simulator.fault = lambda call: "403"
    with pytest.raises(SetupError, match="refused access"):
        make(folder="other").run()


def test_a_firewall_that_blocks_the_first_query_or_the_whole_delta(make, simulator):
    folder = make()
    simulator.fault = lambda call: "403" if call.query.startswith("question 0 ") else None
    pool = folder.run().pool
    assert (pool.failed, pool.pending) == (sum(q == "q000" for q, _ in folder.pairs), 0)

    simulator.fault = lambda call: "403" if call.document == "blocked" else None
    assert folder.run().exit_status == 0
    folder.documents["new"], folder.runs["s0"]["q001"][0] = "blocked", "new"
    assert [failure.doc_id for failure in folder.save().run().failures] == ["new"]


def test_two_judges_with_one_checkpoint_buy_the_pool_once(make, simulator):
    folder = make()
    folder.settings["judges"]["strict"] = folder.judge | {"relevant_from": 2}
    assert folder.save().run(judge=["main", "strict"]).exit_status == 0
    assert len(simulator.calls) == len(folder.pairs)


def test_a_key_is_found_however_json_escapes_it(make, simulator):
    escaped = KEY.replace("-", "\\u002D")
    simulator.text = lambda call: f'{{"reasoning": "Yours is {escaped}.", "grade": 1}}'
    folder = make(queries=1, systems=1)
    folder.run()
    assert {row["reasoning"] for row in folder.rows()} == {"Yours is [key]."}
