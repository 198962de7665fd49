"""Tasks that wait to be sent again, and when to give one up."""

import heapq
import itertools
import random

from evalcluster.cluster.tasks import Task
from evalcluster.judges.replies import Fault

_STRIKES = 9


class Retries:
    def __init__(self) -> None:
        self._waiting: list[tuple[float, int, Task]] = []
        self._order = itertools.count()
        self.answers = 0

    def __len__(self) -> int:
        return len(self._waiting)

    def now(self, task: Task) -> None:
        heapq.heappush(self._waiting, (0, next(self._order), task))

    def later(self, task: Task, fault: Fault, now: float, others_left: bool) -> None:
        # In an outage every call fails, and that is not held against the pair.
        own = self.answers > task.answers_seen or not others_left
        task.strikes += own and (fault.kind != "throttled" or task.faults > 20)
        task.faults, task.answers_seen = task.faults + 1, self.answers
        delay = min(0.05 * 2 ** min(task.faults, 10), 5) * random.uniform(0.5, 1)
        due = now + max(delay, min(fault.retry_after or 0, 600))
        heapq.heappush(self._waiting, (due, next(self._order), task))

    def due(self, now: float) -> Task | None:
        if self._waiting and self._waiting[0][0] <= now:
            return heapq.heappop(self._waiting)[2]
        return None

    @staticmethod
    def is_last_try(task: Task) -> bool:
        return task.strikes >= _STRIKES
