"""Fills one batch with requests, up to the provider's limits and the budget."""

from evalcluster.cluster.budget import Budget
from evalcluster.cluster.exchange import Pair
from evalcluster.cluster.tasks import CallSizer, PairTask
from evalcluster.judges.judge import Judge
from evalcluster.judges.prices import BATCH_PRICE_FACTOR
from evalcluster.judges.providers.batch_services import BatchService
from evalcluster.store.store import unique_name


class BatchBuilder:
    """A batch that is being filled. A request's id is BATCH-PAIR-WINDOW, with the pair's index."""

    def __init__(self, service: BatchService, judge: Judge, most_requests: int) -> None:
        self.name = unique_name()
        self.lines: list[bytes] = []  # one request for each window of each pair
        self.pairs: list[tuple[Pair, int]] = []  # each with its number of windows
        self.worst_cost = 0.0
        self.is_over_budget = False  # whether it was the budget that kept a task out
        self._service = service
        self._most_requests = most_requests
        self._sizer = CallSizer(judge)
        self._bytes = 0

    def add(self, task: PairTask, budget: Budget) -> bool:
        """Adds all of the task's windows, or none. Returns whether they fitted."""
        prompts = task.prompts()
        lines = [
            self._service.line(f"{self.name}-{len(self.pairs)}-{window}", prompt)
            for window, prompt in enumerate(prompts)
        ]
        size = sum(len(line) + 1 for line in lines)
        worst_cost = BATCH_PRICE_FACTOR * sum(map(self._sizer.worst_cost, prompts))
        is_too_large = (
            len(self.lines) + len(lines) > self._most_requests
            or self._bytes + size > self._service.most_bytes
        )
        if is_too_large and self.lines:  # an empty batch takes a pair of any size
            return False
        if not budget.allows(self.worst_cost + worst_cost):
            self.is_over_budget = True
            return False
        self.lines += lines
        self.pairs.append((task.pair, len(lines)))
        self._bytes += size
        self.worst_cost += worst_cost
        return True
