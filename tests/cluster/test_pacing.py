"""How fast calls start: under stated limits, unstated ones and 429s. All on virtual time."""

from collections import Counter

import pytest

from tests.simulator.limits import Limits
from tests.support.scripted_provider import throttled

FULL_SHARE = 0.985  # of a stated limit, which a job settles at


@pytest.mark.parametrize(
    ("protocol", "limits"),
    [
        ("openai", {"requests": 3_000}),
        ("openai", {"requests": 60_000, "tokens": 1_200_000}),  # each counts max_tokens, 400
        ("anthropic", {"output_tokens": 150_000}),  # 50 for each call
    ],
)
def test_a_stated_limit_is_approached_gradually_and_then_kept(
    make_pool, provider, protocol, limits
):
    """Each of these limits comes to 50 calls a second."""
    provider.limits = Limits(**limits)
    assert make_pool(6, 100, protocol=protocol).run().exit_status == 0
    assert provider.calls_with("throttled") == []
    rates = [provider.rate_between(second, second + 1) for second in range(4)]
    assert rates == sorted(rates)
    assert rates[0] < 20
    assert provider.rate_between(5, 13) == pytest.approx(FULL_SHARE * 50, abs=1 / 8)


def test_a_limit_on_input_tokens_is_kept_by_the_usage_that_replies_report(make_pool, provider):
    provider.limits = Limits(input_tokens=900_000)
    make_pool(6, 100, protocol="anthropic").run()
    assert provider.calls_with("throttled") == []
    tokens_per_second = sum(call.input_tokens for call in provider.calls_between(5, 10)) / 5
    assert tokens_per_second == pytest.approx(FULL_SHARE * 900_000 / 60, rel=0.005)


def test_the_study_can_cap_the_rate_below_the_providers_limit(make_pool, provider):
    provider.limits = Limits(requests=60_000)
    make_pool(3, 100, judge={"requests_per_minute": 1_200}).run()
    assert provider.rate_between(5, 15) == pytest.approx(FULL_SHARE * 20, abs=1 / 10)


def test_a_stated_limit_that_drops_is_followed_with_no_429(make_pool, provider):
    lower_limits = Limits(requests=3_000)

    def lower_after_five_seconds(call):
        if call.at > 5:
            provider.limits = lower_limits

    provider.limits = Limits(requests=6_000)
    provider.answer = lower_after_five_seconds
    make_pool(7, 100).run()
    assert provider.calls_with("throttled") == []
    assert provider.rate_between(4, 5) == pytest.approx(FULL_SHARE * 100, abs=1)
    assert provider.rate_between(6, 11) == pytest.approx(FULL_SHARE * 50, abs=1 / 5)


def test_a_limit_that_is_not_stated_is_found_from_429s(make_pool, provider):
    provider.limits = Limits(stated=False, requests=3_000)
    provider.latency = lambda call: 0.3
    assert make_pool(7, 100).run().exit_status == 0
    # One burst finds the limit. From then on the job stays just under it.
    assert {int(call.at) for call in provider.calls_with("throttled")} == {1}
    assert 45 <= provider.rate_between(2, 12) <= 50


def test_a_trickle_of_429s_that_our_rate_does_not_cause_costs_no_speed(make_pool, provider):
    provider.limits = Limits(requests=6_000)
    provider.answer = lambda call: throttled() if len(provider.calls) % 25 == 0 else None
    assert make_pool(9, 100).run().exit_status == 0
    assert provider.rate_between(5, 10) == pytest.approx(FULL_SHARE * 100, abs=1 / 5)


def test_several_workers_share_one_rate_limit(make_pool, provider, use_workers):
    workers = use_workers(4)
    provider.limits = Limits(requests=3_000)
    assert make_pool(5, 100).run().exit_status == 0
    assert provider.calls_with("throttled") == []
    assert provider.rate_between(5, 10) == pytest.approx(FULL_SHARE * 50, abs=1 / 5)
    assert all(worker.calls for worker in workers)


def test_two_judges_on_one_account_and_model_share_one_rate_limit(make_pool, provider):
    provider.limits = Limits(requests=3_000)
    folder = make_pool(3, 100)
    folder.settings["judges"]["other"] = folder.judge | {"rubric": "four-level"}
    assert folder.save().run(judge=["main", "other"]).calls == 600
    assert provider.rate_between(5, 10) == pytest.approx(FULL_SHARE * 50, abs=1 / 5)


def test_a_long_429_pauses_all_workers_and_they_start_again_slowly(
    make_pool, provider, use_workers
):
    use_workers(4)
    provider.limits = Limits(requests=3_000)
    provider.answer = lambda call: throttled(15 - call.at) if 5 <= call.at < 15 else None
    folder = make_pool(4, 100)
    assert folder.run().exit_status == 0
    # Calls go on only until a worker has reported the first 429.
    assert provider.calls_between(5.2, 15) == []
    assert 0 < provider.rate_between(15, 16) < provider.rate_between(4, 5) / 3
    assert provider.rate_between(19, 20) > provider.rate_between(4, 5) / 2
    assert Counter(call.pair for call in provider.billed) == Counter(folder.text_pairs)
