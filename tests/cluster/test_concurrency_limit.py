"""How many calls a server that states no limits has in flight. All on virtual time."""

from tests.support.scripted_provider import BUSY

SERVERS = FAST, SLOW = ["http://127.0.0.1:9/fast", "http://127.0.0.1:9/slow"]


def test_concurrency_starts_small_and_doubles_every_round_trip(make_pool, provider):
    provider.latency = lambda call: 1
    make_pool(2, 100, protocol="vllm").run()
    # The first is the trial call that pins the model.
    started = [len(provider.calls_between(second - 0.5, second + 0.5)) for second in range(6)]
    assert started == [1, 4, 8, 16, 32, 64]


def test_a_fast_server_is_kept_full_and_is_not_flooded(make_pool, provider):
    provider.slots = {None: 16}
    assert make_pool(20, 100, protocol="vllm").run().exit_status == 0
    # Its 16 slots can do 160 calls a second, so this is less than a second lost in all.
    assert provider.calls[-1].ended_at < 2000 / 160 + 1
    assert max(call.in_flight for call in provider.calls) < 300


def test_a_slow_servers_queue_is_cut_back_before_calls_time_out(make_pool, provider):
    provider.slots = {None: 2}
    provider.latency = lambda call: 0.5
    assert make_pool(2, 100, protocol="vllm").run().calls == 200
    peak = max(call.in_flight for call in provider.calls)
    assert max(call.in_flight for call in provider.calls[-30:]) < 0.7 * peak < peak < 40


def test_a_server_that_turns_calls_away_gets_fewer_at_once(make_pool, provider):
    provider.answer = lambda call: BUSY if call.in_flight > 20 else None
    assert make_pool(10, 100, protocol="vllm").run().exit_status == 0
    assert max(call.in_flight for call in provider.calls) <= 32
    assert len(provider.calls_with("busy")) < 0.2 * len(provider.calls)


def test_servers_share_the_last_calls_by_speed_and_finish_together(make_pool, provider):
    provider.slots = dict.fromkeys(SERVERS, 4)
    provider.latency = lambda call: 0.1 if call.server == FAST else 0.4
    assert make_pool(6, 100, protocol="vllm", judge={"base_url": SERVERS}).run().calls == 600
    fast_end, slow_end = (
        max(call.ended_at for call in provider.calls if call.server == server) for server in SERVERS
    )
    assert abs(fast_end - slow_end) <= 0.4 + 1e-6  # one call of the slow server's
    assert round(sum(call.server == FAST for call in provider.calls) / 600, 1) == 0.8
