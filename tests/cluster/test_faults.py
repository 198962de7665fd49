"""How each of a provider's errors is classified, through the real SDKs and the simulator.

The jobs run on virtual time only so that back-offs take none. What a job then does about each kind
of fault is tested exactly in test_pacing.py, test_outages.py and test_failures.py.
"""

import asyncio
import itertools
import random

import httpx2
import pytest

from evalcluster import SetupError
from evalcluster.cluster.online.rate_limiter import RateLimiter
from tests.simulator import KEY
from tests.simulator.limits import Limits
from tests.support.studies import finish, judge_on
from tests.support.virtual_time import elapsed

pytestmark = pytest.mark.usefixtures("virtual_time")


def fault_after(good_calls, fault):
    calls = itertools.count()
    return lambda call: fault if next(calls) >= good_calls else None


@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
def test_transient_faults_leave_the_grades_of_a_clean_run(make, simulator, protocol):
    chance = random.Random(1)
    faults = ["429", "500", "529", "reset", "torn"]
    simulator.fault = lambda call: chance.choice(faults) if chance.random() < 0.2 else None
    folder = make(judge_on(simulator, protocol))
    assert folder.run().exit_status == 0
    assert {call.fault for call in simulator.calls} == {None, *faults}
    assert folder.grades() == folder.expected_grades(simulator)
    assert len(folder.rows()) == len(folder.pairs)


@pytest.mark.parametrize(
    ("protocol", "fault", "message"),
    [
        ("openai", "spend-cap", "spend limit"),
        ("anthropic", "spend-cap", "spend limit"),
        ("anthropic", "own-spend-cap", "spend limit"),
        ("openai", "echo-401", "refused access. Check JUDGE_KEY"),
    ],
)
def test_a_fault_that_will_not_pass_stops_the_job_and_keeps_its_work(
    make, simulator, protocol, fault, message
):
    folder = make(judge_on(simulator, protocol))
    simulator.fault = fault_after(10, fault)
    with pytest.raises(SetupError, match=f"{message}.*kept: 10 pairs"):
        folder.run()
    assert (len(folder.rows()), folder.rows("failures")) == (10, [])
    assert len(simulator.calls) <= 10 + 4 + 10  # each reply adds one to the 4 allowed in flight
    assert len({call.pair for call in simulator.calls}) == len(simulator.calls)
    simulator.fault = lambda call: None
    assert folder.run().calls == len(folder.pairs) - 10


@pytest.mark.parametrize(("fault", "kind"), [("500", "unanswered"), ("403", "rejected")])
def test_a_fault_that_only_one_pair_meets_becomes_its_failure(make, simulator, fault, kind):
    folder = make(queries=2, systems=1)
    doomed = max(folder.text_pairs)
    simulator.fault = lambda call: fault if call.pair == doomed else None
    result = folder.run()
    assert (result.pool.judged, [failure.kind for failure in result.failures]) == (9, [kind])


def test_a_403_for_every_pair_is_refused_access(make, simulator):
    simulator.fault = lambda call: "403"
    with pytest.raises(SetupError, match="refused access"):
        make().run()


def test_a_wrong_address_is_set_up_not_a_pool_of_failures(make, simulator, closed_address):
    folder = make(judge_on(simulator, base_url=f"http://{closed_address}"))
    with pytest.raises(SetupError, match=r"does not answer\. Check its base_url"):
        folder.run()
    assert folder.rows("failures") == []


@pytest.mark.parametrize(
    ("protocol", "limits"),
    [
        ("openai", {"requests": 60_000, "tokens": 24_000_000}),
        ("anthropic", {"requests": 60_000, "input_tokens": 18_000_000, "output_tokens": 3_000_000}),
    ],
)
def test_the_limits_in_a_replys_headers_reach_the_rate_limiter(
    make, simulator, monkeypatch, protocol, limits
):
    learned = []
    monkeypatch.setattr(RateLimiter, "learn", lambda _, stated: learned.append(stated))
    simulator.limits = Limits(**limits)
    make(judge_on(simulator, protocol), queries=1, systems=1).run()
    assert learned[-1] == limits


def test_a_reply_that_takes_too_long_is_lost_and_sent_again(make, simulator, monkeypatch):
    """Time stands still during a real request, so here the request itself is held back."""
    timed_out_at = []
    send = httpx2.AsyncClient.send

    async def hang_once(client, request, **options):
        if not timed_out_at:
            try:
                await asyncio.Future()
            finally:
                timed_out_at.append(elapsed())
        return await send(client, request, **options)

    monkeypatch.setattr(httpx2.AsyncClient, "send", hang_once)
    result = make(queries=1, systems=1).run()
    assert (result.pool.judged, result.calls) == (5, 6)
    assert timed_out_at == [pytest.approx(120)]


def test_a_429s_retry_after_header_is_waited_out(make, simulator, monkeypatch):
    sent_at = []
    send = httpx2.AsyncClient.send

    async def note_and_send(client, request, **options):
        sent_at.append(elapsed())
        return await send(client, request, **options)

    monkeypatch.setattr(httpx2.AsyncClient, "send", note_and_send)
    simulator.fault = lambda call: "429 for 7" if len(simulator.calls) == 1 else None
    assert make(queries=1, systems=1).run().exit_status == 0
    assert sent_at[1] - sent_at[0] == pytest.approx(7, abs=0.11)


@pytest.mark.parametrize("mode", ["online", "batch"])
def test_a_key_that_the_server_echoes_is_kept_nowhere(make, simulator, launch, mode):
    folder = make(judge_on(simulator, mode=mode), queries=1, depth=6, documents=6)
    faults = iter([None, "echo-400", "echo-500", None, None, "echo-401"])
    simulator.fault = lambda call: next(faults, "echo-401")
    simulator.text = lambda call: f'{{"reasoning": "You sent {KEY}.", "grade": 1}}'
    # In a process of its own, so that all that it prints is seen, from any thread or library.
    outputs = [finish(launch(folder, "run")), folder.cli("store", "failures", "--json")]
    seen = str([outputs, folder.rows(), folder.rows("failures")])
    assert seen.count("[key]") >= 4
    assert KEY not in seen
    files = [path for path in folder.path.rglob("*.*") if path.is_file()]
    assert not any(KEY.encode() in path.read_bytes() for path in files)


def test_a_key_is_found_however_json_escapes_it(make, simulator):
    escaped = KEY.replace("-", "\\u002D")
    simulator.text = lambda call: f'{{"reasoning": "Yours is {escaped}.", "grade": 1}}'
    folder = make(queries=1, systems=1)
    folder.run()
    assert {row["reasoning"] for row in folder.rows()} == {"Yours is [key]."}
