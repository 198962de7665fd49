"""Runs one judge's delta through a provider's batch service.

All state is in the store, so any command on any machine can take over from any other.
"""

import asyncio
from contextlib import suppress
from dataclasses import replace

import polars as pl

from evalcluster.cluster import clock
from evalcluster.cluster.batch.builder import BatchBuilder
from evalcluster.cluster.batch.tracker import BatchTracker, OpenBatchCount
from evalcluster.cluster.budget import Budget
from evalcluster.cluster.exchange import Pair
from evalcluster.cluster.pair_queue import PairQueue
from evalcluster.cluster.request import JudgingRequest
from evalcluster.errors import SetupError, StoreError, counted
from evalcluster.judges.adapters import connect
from evalcluster.judges.providers.batch_services import BatchServiceError, open_batch_service
from evalcluster.judges.providers.http import HttpAdapter
from evalcluster.store.parts import DamagedError

# The time between polls grows while nothing is collected.
_FIRST_POLL_SECONDS = 0.2
_POLL_GROWTH = 1.3
_LONGEST_POLL_SECONDS = 60
# How long nothing but errors is put up with: before any batch is known of, and after.
_FIRST_CONTACT_SECONDS = 15
_OUTAGE_SECONDS = 600
# Told not to wait, it still stays this long to get a first batch accepted.
_NO_WAIT_SECONDS = 120


class BatchRunner:
    """Polls the open batches and submits new ones, until the delta is done or it must stop.

    For a judge whose mode is online, it only collects the batches that have ended.
    """

    def __init__(self, request: JudgingRequest, budget: Budget, job: str, *, wait: bool) -> None:
        self._request = request
        self._progress = request.progress
        self._budget = budget
        self._job = job
        self._submits = request.judge.settings.mode == "batch"
        self._waits = wait and self._submits
        self._has_submitted = False
        self._began_at = clock.now()
        self._interrupted = asyncio.Event()
        self._polling: asyncio.Task[None] | None = None

    def interrupt(self, *, abandon: bool) -> None:
        """Stops after the current step or, with `abandon`, at once."""
        self._interrupted.set()
        if abandon and self._polling:
            self._polling.cancel()

    async def run(self) -> None:
        """Returns when the delta is done, or the progress says why it is not."""
        judge = self._request.judge
        try:
            adapter = await asyncio.to_thread(connect, judge)
        except SetupError as error:
            if self._submits:  # an online judge's key may be on the cluster's nodes alone
                self._progress.error = error
            return
        assert isinstance(adapter, HttpAdapter)
        self._service = open_batch_service(adapter)
        self._tracker = BatchTracker(self._service, self._request, self._budget, self._job)
        self._polling = asyncio.create_task(self._poll_and_submit())
        with suppress(asyncio.CancelledError):
            await self._polling
        self._tracker.settle_all()  # nothing in this command will collect them now
        self._progress.waiting_for = None
        await adapter.close()

    async def _poll_and_submit(self) -> None:
        delay = _FIRST_POLL_SECONDS
        last_success_at = clock.now()
        while not self._interrupted.is_set():
            try:
                open_batches = await self._tracker.poll()
                submitted = await self._submit_next(open_batches)
                last_success_at = clock.now()
                if submitted:
                    continue
                if not self._should_poll_again(open_batches, last_success_at):
                    self._explain_unfinished(open_batches.total)
                    return
                self._progress.waiting_for = _waiting_for(open_batches.total)
            except (BatchServiceError, StoreError) as error:
                self._on_error(error, failing_seconds=clock.now() - last_success_at)
                if self._progress.ended_early:
                    return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._interrupted.wait(), delay)
            if self._tracker.has_collected:
                delay = _FIRST_POLL_SECONDS
            else:
                delay = min(delay * _POLL_GROWTH, _LONGEST_POLL_SECONDS)
            self._tracker.has_collected = False
        self._progress.stopped = "Interrupted. Any open batches go on at the provider."

    def _should_poll_again(self, open_batches: OpenBatchCount, now: float) -> bool:
        if self._progress.error:
            return False
        if open_batches.any_unconfirmed or self._tracker.has_unpolled_batches:
            return True
        if open_batches.total:
            return self._waits
        may_stay = self._waits or now - self._began_at < _NO_WAIT_SECONDS
        return may_stay and self._has_more_to_submit()

    def _on_error(self, error: BatchServiceError | StoreError, *, failing_seconds: float) -> None:
        """Shows the error, and ends the judge's work if it will not pass or has lasted too long."""
        if isinstance(error, BatchServiceError):
            message = error.fault.message
            is_permanent = not error.fault.is_transient
        else:
            message = str(error)
            is_permanent = isinstance(error, DamagedError)
        self._progress.waiting_for = message
        knows_of_a_batch = self._tracker.has_reservations or self._has_submitted
        if is_permanent or (failing_seconds > _FIRST_CONTACT_SECONDS and not knows_of_a_batch):
            self._progress.error = SetupError(message)
        elif failing_seconds > _OUTAGE_SECONDS:
            self._progress.stopped = f"Nothing has worked for ten minutes. {message}"

    def _explain_unfinished(self, open_batches: int) -> None:
        """Says in the progress why pairs are left, if some are and it has no reason yet."""
        progress = self._progress
        if progress.stopped:
            return
        if open_batches:
            batches_are = counted(open_batches, "batch is", "batches are")
            progress.stopped = f"{batches_are} still open, for the same command to collect."
        elif foreign_batches := self._tracker.foreign_batches:
            progress.stopped = (
                "Some pairs are in a batch that this account cannot see. Its owner can collect it; "
                f"to buy them again, delete {min(foreign_batches)}.json under the store's batches/."
            )
        elif self._has_more_to_submit():
            progress.stopped = (
                "The provider's batch queue is full, or another job holds these pairs."
            )

    def _unsubmitted_pairs(self) -> pl.DataFrame:
        delta = self._request.delta
        return delta.filter(~self._request.stored_judgments.are_judged_or_batched(delta))

    def _has_more_to_submit(self) -> bool:
        if not self._submits or self._progress.ended_early:
            return False
        return not self._unsubmitted_pairs().is_empty()

    async def _submit_next(self, open_batches: OpenBatchCount) -> bool:
        """Sends one batch if it can, and returns whether it tried.

        Only one at a time, since the provider may refuse a batch only after accepting it.
        """
        if self._tracker.must_wait_for_queue(open_batches.total):
            return False
        if open_batches.any_unconfirmed or not self._has_more_to_submit():
            return False
        queue = PairQueue(replace(self._request, delta=self._unsubmitted_pairs()), self._job)
        try:
            await queue.refill(self._tracker.most_requests)
            batch = self._build_batch(queue)
            if batch is None:
                return False
            await self._send(batch, queue)
            return True
        finally:
            await queue.release()

    def _build_batch(self, queue: PairQueue) -> BatchBuilder | None:
        """Returns a batch of the queue's pairs, or None if there is none worth sending now."""
        batch = BatchBuilder(self._service, self._request.judge, self._tracker.most_requests)
        task = queue.take()
        while task and batch.add(task, self._budget):
            task = queue.take()
        if task and batch.is_over_budget and not self._is_worth_sending(batch, task.pair):
            if not self._budget.has_reservations:
                self._progress.stopped = self._budget.exhausted_message
            return None
        return batch if batch.lines else None

    def _is_worth_sending(self, batch: BatchBuilder, left_out: Pair) -> bool:
        """Returns whether to send a batch that the budget has cut short before `left_out`.

        Each collected batch frees a part of its reservation, so a budget would end in many tiny
        batches. Therefore every batch after the first must hold at least one whole query.
        """
        if not batch.pairs:
            return False
        first_pair, _ = batch.pairs[0]
        return first_pair.query_hash != left_out.query_hash or not self._has_submitted

    async def _send(self, batch: BatchBuilder, queue: PairQueue) -> None:
        """Reserves the batch's worst cost and submits it."""
        self._tracker.reserve(batch.name, batch.worst_cost)
        submitting = asyncio.create_task(self._tracker.lifecycle.submit(batch))
        try:
            await _renew_claims_until_done(submitting, queue)
            submitting.result()
            self._has_submitted = True
        except (BatchServiceError, StoreError) as error:
            is_queue_full = isinstance(error, BatchServiceError) and error.fault.kind == "throttled"
            if is_queue_full:
                self._tracker.on_queue_full(len(batch.lines))
            # If the batch is on record after all, the next poll reserves its cost again.
            self._tracker.settle(batch.name, 0.0)
            if not is_queue_full:
                raise
        finally:
            submitting.cancel()


async def _renew_claims_until_done(submitting: asyncio.Task[None], queue: PairQueue) -> None:
    """Waits for the submission, whose upload can last longer than a claim does."""
    while True:
        done, _ = await asyncio.wait([submitting], timeout=1)
        if done:
            return
        with suppress(StoreError):
            await queue.refill(0)


def _waiting_for(open_batches: int) -> str:
    """Returns what the runner waits for, in words for the progress display."""
    if open_batches:
        return f"{counted(open_batches, 'batch', 'batches')} (Ctrl-C is safe)"
    return "room at the provider, or another job"
