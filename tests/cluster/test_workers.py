"""When a worker saves, and what its death or a store's outage can lose. All on virtual time."""

import itertools
from collections import Counter

import pytest

from evalcluster import SetupError
from evalcluster.cluster.recorder import Recorder
from evalcluster.errors import StoreError
from tests.simulator.limits import Limits
from tests.support.virtual_time import elapsed

SAVE_SECONDS = 3.5
POLL_SECONDS = 0.05


def paid_twice(provider):
    """Returns the first call of each pair that was billed again."""
    times_billed = Counter(call.pair for call in provider.billed)
    first_calls = {call.pair: call for call in reversed(provider.billed)}
    return [call for pair, call in first_calls.items() if times_billed[pair] > 1]


@pytest.fixture
def saves(monkeypatch):
    """The times at which workers have saved."""
    times = []
    write = Recorder.write

    def write_and_note(recorder):
        write(recorder)
        times.append(elapsed())

    monkeypatch.setattr(Recorder, "write", write_and_note)
    return times


def test_a_worker_saves_at_fixed_intervals_and_at_once_at_the_end(make_pool, provider, saves):
    provider.limits = Limits(requests=1_200)
    make_pool(3, 100).run()
    # The trial call has a save of its own. The last calls are saved sooner than the others.
    regular = [at for at in saves[1:] if at < provider.calls[-1].at]
    intervals = [later - earlier for earlier, later in itertools.pairwise(regular)]
    assert intervals == pytest.approx([SAVE_SECONDS + POLL_SECONDS] * 3, abs=POLL_SECONDS)
    assert saves[-1] == pytest.approx(provider.calls[-1].ended_at)


def test_a_kill_loses_only_the_calls_since_the_last_save(make_pool, provider, use_workers, saves):
    (worker,) = use_workers(1)
    provider.limits = Limits(requests=1_200)
    provider.latency = lambda call: 0.12  # so that no call ends at the very time of a save
    worker.dies_if = lambda report: elapsed() > 10 and not worker.deaths
    folder = make_pool(3, 100)
    assert folder.run().pool.judged == len(folder.rows()) == 300

    (died_at,) = worker.deaths
    saved_at = max(at for at in saves if at < died_at)
    assert died_at - saved_at < SAVE_SECONDS
    sent_before = provider.calls_between(0, died_at - 1e-6)
    unsaved = [call for call in sent_before if (call.ended_at or died_at) > saved_at]
    assert {call.pair for call in paid_twice(provider)} == {call.pair for call in unsaved}


def test_a_worker_that_dies_between_saving_and_saying_so_loses_no_saved_pair(
    make_pool, provider, use_workers
):
    (worker,) = use_workers(1)
    provider.limits = Limits(requests=1_200)
    worker.dies_if = lambda report: len(report.saved) > 1 and not worker.deaths
    folder = make_pool(1, 100)
    assert folder.run().pool.judged == len(folder.rows()) == 100
    assert all(call.at > worker.deaths[0] - 0.2 for call in paid_twice(provider))


def test_a_worker_that_keeps_dying_stops_the_job(make_pool, use_workers):
    (worker,) = use_workers(1)
    worker.dies_if = lambda report: True
    with pytest.raises(SetupError, match=r"A worker keeps dying\. It was killed"):
        make_pool(1).run()
    assert len(worker.deaths) == 5


def test_nothing_is_bought_while_the_store_is_down_and_nothing_is_lost(
    make_pool, provider, monkeypatch
):
    write = Recorder.write

    def write_unless_down(recorder):
        if 2 < elapsed() < 10:
            raise StoreError("The disk is full.")
        write(recorder)

    monkeypatch.setattr(Recorder, "write", write_unless_down)
    provider.limits = Limits(requests=1_200)
    folder = make_pool(1, 100)
    assert folder.run().calls == len(folder.rows()) == 100
    # The first save after the outage began is the one that shows it.
    assert provider.calls_between(SAVE_SECONDS + 0.5, 10) == []
    assert provider.calls_between(10, 11.1) != []
