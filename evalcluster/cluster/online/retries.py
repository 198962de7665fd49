"""When to send a pair again, when to give up on it, and when to give up on all of them."""

import heapq
import itertools
import random
from collections import Counter, deque
from typing import NamedTuple

from evalcluster.cluster.online.rate_limiter import LONGEST_PAUSE_SECONDS
from evalcluster.cluster.tasks import PairTask
from evalcluster.judges.replies import Fault

# After this many faults that seem to be caused by the pair, its next try is its last.
_MOST_BLAMED_FAULTS = 9
# A 429 is blamed on the pair only after this many faults: it may be too large for the quota.
_FAULTS_BEFORE_BLAMING_THROTTLES = 20
# If fewer pairs than this are left, their faults are not taken for an outage.
_FEW_PAIRS = 10

# The back-off doubles with each fault, and a random part of up to half is taken off.
_BASE_DELAY_SECONDS = 0.05
_LONGEST_DELAY_SECONDS = 5
_MOST_DOUBLINGS = 10

# The due time of a pair's next window, which comes before every reading of the clock.
_AT_ONCE = 0


class _WaitingTask(NamedTuple):
    due: float
    sequence: int  # keeps tasks that are due together in order
    task: PairTask


class RetryQueue:
    """Tasks that wait to be sent again: after a fault, or for their next window."""

    def __init__(self) -> None:
        self.replies = 0  # how many of the judge's calls have got a reply; the dispatcher counts
        self._heap: list[_WaitingTask] = []
        self._sequence = itertools.count()

    def __len__(self) -> int:
        return len(self._heap)

    @property
    def has_next_window(self) -> bool:
        return bool(self._heap) and self._heap[0].due == _AT_ONCE

    def add(self, task: PairTask, due: float) -> None:
        """Queues a task for a given time, with no blame on it."""
        heapq.heappush(self._heap, _WaitingTask(due, next(self._sequence), task))

    def add_next_window(self, task: PairTask) -> None:
        """Queues a partly judged pair ahead of everything else."""
        self.add(task, _AT_ONCE)

    def add_after_fault(
        self, task: PairTask, fault: Fault, now: float, *, has_untried_pairs: bool, in_flight: int
    ) -> None:
        """Counts a transient fault, and queues the task for after its back-off."""
        if self._is_to_blame(task, fault, has_untried_pairs=has_untried_pairs, in_flight=in_flight):
            task.blamed_faults += 1
        task.faults += 1
        task.replies_at_last_fault = self.replies
        doublings = min(task.faults, _MOST_DOUBLINGS)
        back_off = min(_BASE_DELAY_SECONDS * 2**doublings, _LONGEST_DELAY_SECONDS)
        jittered = back_off * random.uniform(0.5, 1)
        asked_for = min(fault.retry_after or 0, LONGEST_PAUSE_SECONDS)
        self.add(task, now + max(jittered, asked_for))

    def _is_to_blame(
        self, task: PairTask, fault: Fault, *, has_untried_pairs: bool, in_flight: int
    ) -> bool:
        """Returns whether a fault seems to be caused by the pair.

        In an outage every call fails, and that is not held against the pair. So it is blamed only
        if other calls have got replies since its last fault. When no untried pair is left to tell
        by, it is also blamed if it has failed while others worked, or is one of very few.
        """
        if fault.kind == "throttled" and task.faults <= _FAULTS_BEFORE_BLAMING_THROTTLES:
            return False
        if self.replies > task.replies_at_last_fault:
            return True
        if has_untried_pairs:
            return False
        return task.blamed_faults > 1 or task.failed_before or len(self) + in_flight < _FEW_PAIRS

    def pop_due(self, now: float) -> PairTask | None:
        """Removes and returns the task that is due first, or None if none is due yet."""
        if self._heap and self._heap[0].due <= now:
            return heapq.heappop(self._heap).task
        return None

    def pop_next_window(self) -> PairTask | None:
        """Removes and returns a partly judged pair's task, or None if none is waiting."""
        return self.pop_due(_AT_ONCE)


def is_last_try(task: PairTask) -> bool:
    """Returns whether another transient fault is to be stored as the pair's failure."""
    return task.blamed_faults >= _MOST_BLAMED_FAULTS


class CircuitBreaker:
    """Trips when nearly every recent pair has failed, so that the rest are not bought.

    One query can fill only a third of the window with failures, so one bad query cannot trip it.
    """

    _FAILURES_PER_QUERY = 20
    _WINDOW = 3 * _FAILURES_PER_QUERY
    _FAILED_SHARE = 0.9
    _FEWEST_FAILURES_TO_WARN = 8

    def __init__(self) -> None:
        self._recent_failures: deque[bool] = deque(maxlen=self._WINDOW)  # one for each pair
        self._failures_in_a_row: Counter[str] = Counter()  # by query

    def record(self, query_hash: str, *, failed: bool) -> None:
        """Takes in how a pair ended."""
        if failed:
            self._failures_in_a_row[query_hash] += 1
        else:
            self._failures_in_a_row.pop(query_hash, None)
        if self._failures_in_a_row[query_hash] <= self._FAILURES_PER_QUERY:
            self._recent_failures.append(failed)

    def keeps_failing(self, query_hash: str) -> bool:
        """Returns whether so many of the query's pairs have failed that more would not count."""
        return self._failures_in_a_row[query_hash] >= self._FAILURES_PER_QUERY

    @property
    def is_about_to_trip(self) -> bool:
        """Whether nearly every pair has failed, though perhaps too few yet to trip it."""
        nearly_all = self._FAILED_SHARE * len(self._recent_failures)
        return sum(self._recent_failures) >= max(self._FEWEST_FAILURES_TO_WARN, nearly_all)

    @property
    def is_tripped(self) -> bool:
        return sum(self._recent_failures) >= self._FAILED_SHARE * self._WINDOW
