"""Tasks that wait to be sent again, and when to give one up."""

import heapq
import itertools
import random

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
