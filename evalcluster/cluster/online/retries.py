"""Tasks that wait to be sent again, and when to give up on one, or on all."""

import heapq
import itertools
import random
from collections import Counter, deque

from evalcluster.cluster.tasks import Task
from evalcluster.judges.replies import Fault

_STRIKES = 9
_FEW = 10


class Retries:
    def __init__(self) -> None:
        self._waiting: list[tuple[float, int, Task]] = []
        self._order = itertools.count()
        self.answers = 0

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def has_next_window(self) -> bool:
        return bool(self._waiting) and self._waiting[0][0] == 0

    def next_window(self, task: Task) -> None:
        """Ahead of everything else."""
        self.again(task, 0)

    def again(self, task: Task, due: float) -> None:
        heapq.heappush(self._waiting, (due, next(self._order), task))

    def later(
        self, task: Task, fault: Fault, now: float, others_left: bool, in_flight: int
    ) -> None:
        # In an outage every call fails, and that is not held against the pair. With no others
        # left to tell by, it is, if it failed while they worked or is one of very few.
        suspect = task.strikes > 1 or task.failed_before or len(self) + in_flight < _FEW
        own = self.answers > task.answers_seen or (suspect and not others_left)
        task.strikes += own and (fault.kind != "throttled" or task.faults > 20)
        task.faults, task.answers_seen = task.faults + 1, self.answers
        delay = min(0.05 * 2 ** min(task.faults, 10), 5) * random.uniform(0.5, 1)
        self.again(task, now + max(delay, min(fault.retry_after or 0, 600)))

    def due(self, now: float) -> Task | None:
        if self._waiting and self._waiting[0][0] <= now:
            return heapq.heappop(self._waiting)[2]
        return None

    @staticmethod
    def is_last_try(task: Task) -> bool:
        return task.strikes >= _STRIKES


class Breaker:
    """Trips when nearly every pair fails, which one bad query cannot make it do."""

    PER_QUERY = 20

    def __init__(self) -> None:
        self._recent: deque[bool] = deque(maxlen=3 * self.PER_QUERY)
        self._by_query: Counter[str] = Counter()

    def record(self, query: str, failed: bool) -> None:
        if not failed:
            self._by_query.pop(query, None)
        else:
            self._by_query[query] += 1
        if self._by_query[query] <= self.PER_QUERY:
            self._recent.append(failed)

    def is_troubled(self, query: str) -> bool:
        return self._by_query[query] >= self.PER_QUERY

    @property
    def is_wary(self) -> bool:
        return sum(self._recent) >= max(8, 0.9 * len(self._recent))

    @property
    def tripped(self) -> bool:
        return sum(self._recent) >= 0.9 * 3 * self.PER_QUERY
