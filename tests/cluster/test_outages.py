"""Timeouts, back-offs, and judges or servers that stop answering. All on virtual time."""

import itertools
from collections import Counter

import pytest

from evalcluster import SetupError
from evalcluster.judges.replies import Fault
from tests.support.scripted_provider import BUSY, READY_SECONDS, TORN, refusal

POLL_SECONDS = 0.05  # a job notices anything within this
SERVERS = FIRST, SECOND = ["http://127.0.0.1:9/first", "http://127.0.0.1:9/second"]
REFUSED_CONNECTION = Fault("busy", "Connection refused", is_unsent=True)


def calls_for(provider, pair):
    return [call for call in provider.calls if call.pair == pair]


def test_a_pair_that_times_out_gets_twice_as_long_and_holds_up_no_other(make_pool, provider):
    folder = make_pool(4)
    slow = max(folder.text_pairs)
    provider.latency = lambda call: 40 if call.pair == slow else 0.1
    assert folder.run().exit_status == 0
    attempts = calls_for(provider, slow)
    assert [call.timeout for call in attempts] == pytest.approx([15, 30, 60])
    assert [call.fault for call in attempts] == ["lost", "lost", None]
    assert max(call.ended_at for call in provider.calls if call.pair != slow) < 1


def test_the_timeout_is_generous_at_first_and_then_follows_the_slowest_reply(make_pool, provider):
    provider.latency = lambda call: 2
    make_pool(1).run()
    # The trial call, and then four at once, have no reply of their own run to go by.
    assert [call.timeout for call in provider.calls] == pytest.approx([120] * 5 + [20] * 5)


def test_a_pair_that_always_fails_backs_off_and_ends_as_a_failure(make_pool, provider):
    folder = make_pool(4)
    doomed = max(folder.text_pairs)
    provider.answer = lambda call: BUSY if call.pair == doomed else None
    result = folder.run()
    assert result.pool.judged == 39
    assert [failure.kind for failure in result.failures] == ["unanswered"]
    attempts = calls_for(provider, doomed)
    waits = [later.at - earlier.ended_at for earlier, later in itertools.pairwise(attempts)]
    full_back_offs = [0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 5, 5, 5]
    for wait, back_off in zip(waits, full_back_offs, strict=True):
        assert back_off / 2 <= wait <= back_off + 2 * POLL_SECONDS
    assert max(call.ended_at for call in provider.calls if call.pair != doomed) < 1


def test_an_outage_fails_no_pair_and_new_pairs_only_probe_it(make_pool, provider):
    provider.answer = lambda call: BUSY if len(provider.calls) > 50 and call.at < 40 else None
    folder = make_pool(4, 100)
    assert folder.run().exit_status == 0
    assert (len(folder.rows()), folder.rows("failures")) == (400, [])
    first_tries = {call.pair: call.at for call in reversed(provider.calls)}
    probes = sorted(at for at in first_tries.values() if 5 < at < 40)
    assert min(later - earlier for earlier, later in itertools.pairwise(probes)) > 0.25 - 1e-6


def test_the_job_gives_up_after_ten_minutes_of_outage_and_keeps_its_work(make_pool, provider):
    provider.answer = lambda call: BUSY if len(provider.calls) > 5 else None
    result = make_pool(2).run()
    assert "has not answered for ten minutes. HTTP 500" in result.incomplete
    assert (result.pool.judged, result.pool.failed, result.pool.pending) == (5, 0, 15)
    began = provider.calls[5].at
    assert provider.calls[-2].at < began + 600 + POLL_SECONDS
    assert provider.calls[-1].at > began + 600 - POLL_SECONDS


def test_a_judge_that_never_answers_is_a_wrong_address_after_15_seconds(make_pool, provider):
    provider.answer = lambda call: REFUSED_CONNECTION
    folder = make_pool(4)
    with pytest.raises(SetupError, match=r"does not answer\. Check its base_url"):
        folder.run()
    assert provider.calls[-2].at <= 15 < provider.calls[-1].ended_at
    assert folder.rows("failures") == []


def test_a_last_pair_that_is_never_answered_is_not_a_wrong_address(make_pool, provider):
    folder = make_pool(1)
    doomed = max(folder.text_pairs)
    provider.answer = lambda call: refusal() if call.pair == doomed else None
    folder.run()
    provider.answer = lambda call: TORN
    provider.latency = lambda call: 2
    (failure,) = folder.run().failures
    assert (failure.kind, failure.runs) == ("unanswered", 2)
    assert provider.calls[-2].at > 20  # well past the wait for a first reply


def test_a_server_that_goes_down_fails_no_pair_and_is_used_again_when_back(make_pool, provider):
    provider.slots = dict.fromkeys(SERVERS, 1)
    provider.is_up = lambda server, at: server == FIRST or not 2 <= at < 8
    folder = make_pool(2, 100, protocol="vllm", judge={"base_url": SERVERS})
    assert folder.run().exit_status == 0
    assert Counter(call.pair for call in provider.billed) == Counter(folder.text_pairs)
    assert {call.server for call in provider.calls_between(3, 8)} == {FIRST}
    assert SECOND in {call.server for call in provider.calls_between(8, 8.5)}


def test_a_server_that_is_given_up_at_the_start_joins_later(make_pool, provider):
    back_at = READY_SECONDS + 5
    provider.slots = dict.fromkeys(SERVERS, 1)
    provider.latency = lambda call: 0.5
    provider.is_up = lambda server, at: server == FIRST or at >= back_at
    folder = make_pool(1, 100, protocol="vllm", judge={"base_url": SERVERS})
    assert folder.run().calls == 100
    joined_at = min(call.at for call in provider.calls if call.server == SECOND)
    assert back_at <= joined_at < back_at + 1


def test_the_judge_stops_only_when_all_of_its_servers_are_down(make_pool, provider):
    provider.slots = dict.fromkeys(SERVERS, 1)
    provider.is_up = lambda server, at: at < {FIRST: 1, SECOND: 3}[server]
    result = make_pool(2, 100, protocol="vllm", judge={"base_url": SERVERS}).run()
    assert "has no server that works" in result.incomplete
    assert (result.pool.judged, result.pool.failed) == (len(provider.billed), 0)
    assert provider.billed[-1].at > 2
