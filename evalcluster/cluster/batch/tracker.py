"""Follows the open batches that concern a request, and collects those that end."""

import asyncio
import time
from typing import Literal, NamedTuple

import polars as pl

from evalcluster.cluster import clock
from evalcluster.cluster.batch.lifecycle import BatchLifecycle, BatchTotals
from evalcluster.cluster.budget import Budget
from evalcluster.cluster.request import JudgingRequest
from evalcluster.errors import SetupError
from evalcluster.judges.providers.batch_services import BatchService, BatchServiceError
from evalcluster.store.batches import BatchRecord
from evalcluster.store.claims import Claims
from evalcluster.store.schema import HASHES

# How long a submission that was under way when its sender died may take to show at the provider.
_SUBMISSION_SECONDS = 5
# The providers keep a batch's results no longer than this.
_RESULTS_KEPT_SECONDS = 30 * 86_400
# After a full queue has made batches smaller, each collected batch lets the next grow this much.
_REGROWTH_FACTOR = 4
# No more is submitted after a batch with this many failures, and this many for each grade.
_FAILURES_TO_STOP = 50
_FAILURES_PER_GRADE_TO_STOP = 9

# "checking": the provider may yet refuse the batch, or we do not know which batch is ours.
_BatchState = Literal["checking", "running", "closed"]


class OpenBatchCount(NamedTuple):
    """The batches that are still open after a poll."""

    total: int
    any_unconfirmed: bool  # whether one of them may yet be refused


class BatchTracker:
    """Keeps the budget and the progress in step with the open batches.

    It also learns how much the provider's queue will take.
    """

    def __init__(
        self, service: BatchService, request: JudgingRequest, budget: Budget, job: str
    ) -> None:
        self.lifecycle = BatchLifecycle(service, request, job)
        self.most_requests = service.most_requests  # for the next batch
        self.foreign_batches: set[str] = set()  # the names of those that this account cannot see
        self.has_collected = False  # the runner resets this at each poll
        self._service = service
        self._request = request
        self._stored_judgments = request.stored_judgments
        self._progress = request.progress
        self._budget = budget
        self._job = job
        self._reservations: dict[str, float] = {}  # dollars of the budget, by the batch's name
        self._missing_since: dict[str, float] = {}  # by name, for records with no batch to match
        self._polled_names: set[str] = set()  # of the batches that the latest poll listed
        self._open_when_queue_filled: int | None = None  # None unless the provider's queue is full

    @property
    def has_reservations(self) -> bool:
        return bool(self._reservations)

    @property
    def has_unpolled_batches(self) -> bool:
        """Whether another job has submitted a batch since the latest poll."""
        return bool(self._stored_judgments.batch_names - self._polled_names)

    def reserve(self, name: str, worst_cost: float) -> None:
        """Reserves the most that a batch can cost."""
        self._reservations[name] = worst_cost
        self._budget.reserve(worst_cost)

    def settle(self, name: str, cost: float | None) -> None:
        """Replaces any reservation for the batch with its cost; with None, its worst cost."""
        if name in self._reservations:
            self._budget.settle(self._reservations.pop(name), cost)

    def settle_all(self) -> None:
        """Counts the batches that stay open at their worst cost."""
        for name in list(self._reservations):
            self.settle(name, None)

    def on_queue_full(self, refused_requests: int) -> None:
        """Waits for one of our other batches to end or, if there is none, halves the next batch."""
        other_batches = max(len(self._reservations) - 1, 0)
        self._open_when_queue_filled = other_batches
        if not other_batches:
            self.most_requests = max(1, refused_requests // 2)

    def must_wait_for_queue(self, open_batches: int) -> bool:
        """Returns whether to submit nothing at this poll, because the provider's queue was full.

        The wait ends one poll after fewer of our batches are open than were then, or none.
        """
        if self._open_when_queue_filled is None:
            return False
        if open_batches < max(self._open_when_queue_filled, 1):
            self._open_when_queue_filled = None
        return True

    async def poll(self) -> OpenBatchCount:
        """Takes the next step with each batch, and returns how many stay open."""
        batches = self._stored_judgments.batches
        records = await asyncio.to_thread(batches.records)
        self._polled_names = {record.name for record in records}
        states = []
        for record in records:
            pairs = await asyncio.to_thread(batches.pairs, record)
            if pairs is None or not self._concerns_us(record, pairs):
                continue
            if record.name not in self._reservations and not record.collected:
                self.reserve(record.name, record.worst_usd)
            if record.batch is None:
                states.append(await self._find_lost_id(record, records))
            else:
                states.append(await self._advance(record, pairs))
        for name in self._reservations.keys() - self._polled_names:
            self.settle(name, None)  # another job has collected it
        await asyncio.to_thread(self._stored_judgments.refresh)
        return OpenBatchCount(sum(state != "closed" for state in states), "checking" in states)

    def _concerns_us(self, record: BatchRecord, pairs: pl.DataFrame) -> bool:
        """Returns whether the batch is this study's, or holds pairs that this study needs."""
        if record.name in self.foreign_batches:
            return False
        if record.study == self._request.study:
            return True
        return not pairs.join(self._request.delta, on=HASHES, how="semi").is_empty()

    async def _advance(self, record: BatchRecord, pairs: pl.DataFrame) -> _BatchState:
        """Collects and closes the batch if it has ended, and returns its state."""
        try:
            state: _BatchState = "closed"
            if not record.collected:
                state = await self._collect_if_ended(record, pairs)
            if state == "closed":
                await self.lifecycle.close(record)
            return state
        except BatchServiceError as error:
            if error.status != 404:
                raise
        # The provider knows no such batch.
        if record.guessed and not record.collected:
            await self.lifecycle.reject_guess(record)
            return "checking"
        await self._leave_to_owner(record)
        return "closed"

    async def _collect_if_ended(self, record: BatchRecord, pairs: pl.DataFrame) -> _BatchState:
        """Asks for the batch's status and acts on it. "closed" means that it can be deleted."""
        assert record.batch
        status = await self._service.status(record.batch)
        if status.state == "checking" or status.state == "running":
            return status.state
        if status.state == "ended":
            totals = await self.lifecycle.collect(record, pairs)
            if totals is None:
                return "checking"
            self._count_collected(record, totals)
            return "closed"
        if status.state == "failed" and status.message:
            self._progress.error = SetupError(f"The provider rejected a batch: {status.message}")
        else:
            self.on_queue_full(record.requests)
        self.settle(record.name, 0.0)
        return "closed"

    async def _find_lost_id(self, record: BatchRecord, records: list[BatchRecord]) -> _BatchState:
        """Deals with a record that has no batch id: its submission may or may not have arrived."""
        claims = Claims(self._stored_judgments.store, self._stored_judgments.checkpoint, self._job)
        if record.job != self._job and await asyncio.to_thread(claims.is_alive, record.job):
            return "checking"  # that job is still submitting it
        if await self.lifecycle.guess_id(record, records):
            return "checking"
        if record.study != self._request.study:  # it may be under another account: we cannot tell
            await self._leave_to_owner(record)
            return "closed"
        missing_since = self._missing_since.setdefault(record.name, clock.now())
        if clock.now() - missing_since < _SUBMISSION_SECONDS:
            return "checking"
        self.settle(record.name, 0.0)
        await self.lifecycle.close(record)
        return "closed"

    async def _leave_to_owner(self, record: BatchRecord) -> None:
        """Leaves a batch that this account cannot see to its owner, while it may have results."""
        self.settle(record.name, 0.0)
        if record.collected or time.time() - record.created > _RESULTS_KEPT_SECONDS:
            await asyncio.to_thread(self._stored_judgments.batches.close, record)
        else:
            self.foreign_batches.add(record.name)

    def _count_collected(self, record: BatchRecord, totals: BatchTotals) -> None:
        """Adds a collected batch to the budget and the progress."""
        self.has_collected = True
        # The queue may have been full of other work only for a while.
        self.most_requests = min(self.most_requests * _REGROWTH_FACTOR, self._service.most_requests)
        self.settle(record.name, None if totals.unpriced else totals.cost)
        progress = self._progress
        progress.graded += totals.graded
        progress.failed += totals.failed
        progress.calls += totals.calls
        progress.cost += totals.cost
        progress.unpriced += totals.unpriced
        progress.record_error(totals.error)
        if totals.failed >= max(_FAILURES_TO_STOP, _FAILURES_PER_GRADE_TO_STOP * totals.graded):
            progress.stopped = "Nearly every pair of a batch failed, so no more were submitted."
