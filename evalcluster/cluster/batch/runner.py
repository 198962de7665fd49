"""One judge's delta through a provider's batch service.

All state is in the store, so any command on any machine can take over from any other.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

import polars as pl

from evalcluster.cluster.batch.lifecycle import BatchBuilder, BatchLifecycle, BatchTotals
from evalcluster.cluster.budget import Budget
from evalcluster.cluster.pair_queue import PairQueue
from evalcluster.cluster.request import JudgingRequest
from evalcluster.errors import SetupError, StoreError, counted
from evalcluster.judges.adapters import connect
from evalcluster.judges.providers.batch_services import SERVICES, ServiceError
from evalcluster.judges.providers.http import ServedAdapter
from evalcluster.store.batches import BatchRecord
from evalcluster.store.claims import Claims
from evalcluster.store.parts import DamagedError
from evalcluster.store.schema import HASHES

_FIRST_POLL, _SLOWEST_POLL = 0.2, 60
_SETTLING_SECONDS = 5  # for a submission that was under way when its sender died
_OUTAGE_SECONDS = 600
_NO_WAIT_SECONDS = 120
_ORPHANED_SECONDS = 30 * 86_400  # the providers keep results no longer


class BatchRunner:
    def __init__(self, order: JudgingRequest, budget: Budget, job: str, wait: bool) -> None:
        """For a judge that is online, it only collects what has ended."""
        self._order, self._budget, self._job, self._tally = order, budget, job, order.progress
        self._submits = order.judge.settings.mode == "batch"
        self._waits = wait and self._submits
        self._reserved: dict[str, float] = {}
        self._unfound: dict[str, float] = {}  # since when
        self._foreign: set[str] = set()  # batches that this account cannot see
        self._queue_full_at: int | None = None  # how many of ours were open then
        self._has_submitted = self._is_moving = False
        self._began = time.monotonic()
        self._interrupted = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def interrupt(self, abandon: bool) -> None:
        self._interrupted.set()
        if abandon and self._task:
            self._task.cancel()

    async def run(self) -> None:
        judge = self._order.judge
        try:
            adapter = await asyncio.to_thread(connect, judge)
        except SetupError as error:
            self._tally.error = error if self._submits else None  # the nodes may have the key
            return
        assert isinstance(adapter, ServedAdapter)
        service = SERVICES[judge.settings.provider](adapter)
        self._desk = BatchLifecycle(
            service, judge, self._order.stored_judgments, self._job, self._order.study
        )
        self._most_requests = service.most_requests
        self._task = asyncio.create_task(self._cycle())
        with suppress(asyncio.CancelledError):
            await self._task
        for name in list(self._reserved):  # nothing in this command will settle them now
            self._settle(name, None)
        self._tally.waiting_for = None
        await adapter.close()

    async def _cycle(self) -> None:
        tally, delay = self._tally, _FIRST_POLL
        worked = time.monotonic()
        while not self._interrupted.is_set():
            try:
                open_, unsure = await self._tend()
                submitted = await self._submit(open_, unsure)
                worked = time.monotonic()
                if submitted:
                    continue
                # Told not to wait, it still stays a while to get a first batch accepted.
                stays = self._waits or (not open_ and worked - self._began < _NO_WAIT_SECONDS)
                if tally.error or not (unsure or (stays and (open_ or self._wants_more()))):
                    return self._leave(open_)
                batches = f"{counted(open_, 'batch', 'batches')} (Ctrl-C is safe)"
                tally.waiting_for = batches if open_ else "room at the provider, or another job"
            except (ServiceError, StoreError) as error:
                if self._gives_up(error, time.monotonic() - worked):
                    return None
            with suppress(TimeoutError):
                await asyncio.wait_for(self._interrupted.wait(), delay)
            delay = _FIRST_POLL if self._is_moving else min(delay * 1.3, _SLOWEST_POLL)
            self._is_moving = False
        tally.stopped = "Interrupted. Any open batches go on at the provider."
        return None

    def _gives_up(self, error: ServiceError | StoreError, silent: float) -> bool:
        tally, fault = self._tally, error.fault if isinstance(error, ServiceError) else None
        tally.waiting_for = said = fault.message if fault else str(error)
        never_reached = silent > 15 and not (self._reserved or self._has_submitted)
        if isinstance(error, DamagedError) or (fault and not fault.is_transient) or never_reached:
            tally.error = SetupError(said)
        elif silent > _OUTAGE_SECONDS:
            tally.stopped = f"Nothing has worked for ten minutes. {said}"
        return tally.ended_early

    def _leave(self, open_: int) -> None:
        tally = self._tally
        if open_ and not tally.stopped:
            batches = counted(open_, "batch is", "batches are")
            tally.stopped = f"{batches} still open, for the same command to collect."
        elif self._foreign and not tally.stopped:
            tally.stopped = (
                "Some pairs are in a batch that this account cannot see. Its owner can collect it; "
                f"to buy them again, delete {min(self._foreign)}.json under the store's batches/."
            )
        elif self._wants_more():
            tally.stopped = "The provider's batch queue is full, or another job holds these pairs."

    def _remaining(self) -> pl.DataFrame:
        delta = self._order.delta
        return delta.filter(~self._order.stored_judgments.are_judged_or_batched(delta))

    def _wants_more(self) -> bool:
        return self._submits and not self._tally.ended_early and not self._remaining().is_empty()

    async def _tend(self) -> tuple[int, bool]:
        """Moves each batch on. Returns how many stay open, and whether any may yet be refused."""
        stored_judgments, open_, unsure = self._order.stored_judgments, 0, False
        records = await asyncio.to_thread(stored_judgments.batches.records)
        for record in records:
            pairs = await asyncio.to_thread(stored_judgments.batches.pairs, record)
            if (
                pairs is None
                or record.name in self._foreign
                or not self._concerns_us(record, pairs)
            ):
                continue
            if record.name not in self._reserved and not record.collected:
                self._reserved[record.name] = record.worst_usd
                self._budget.reserve(record.worst_usd)
            state = await self._advance(record, pairs, records)
            open_ += state != "closed"
            unsure |= state == "checking"
        for name in self._reserved.keys() - {record.name for record in records}:
            self._settle(name, None)  # another job collected it
        await asyncio.to_thread(stored_judgments.refresh)
        return open_, unsure

    def _concerns_us(self, record: BatchRecord, pairs: pl.DataFrame) -> bool:
        ours = record.study == self._order.study
        return ours or not pairs.join(self._order.delta, on=HASHES, how="semi").is_empty()

    async def _advance(
        self, record: BatchRecord, pairs: pl.DataFrame, records: list[BatchRecord]
    ) -> str:
        desk = self._desk
        if record.batch is None:
            return await self._recover(record, records)
        try:
            if not record.collected:
                status = await desk.service.status(record.batch)
                if status.state in ("checking", "running"):
                    return status.state
                if status.state != "ended":
                    self._refused(
                        record.requests, None if status.state == "overflowed" else status.message
                    )
                    self._settle(record.name, 0.0)
                elif harvest := await desk.collect(record, pairs):
                    self._count(record, harvest)
                else:
                    return "checking"
            await desk.close(record)
        except ServiceError as error:
            if error.status != 404:
                raise
            if record.guessed and not record.collected:
                await desk.guess_again(record)
                return "checking"
            await self._disown(record)
        return "closed"

    async def _recover(self, record: BatchRecord, records: list[BatchRecord]) -> str:
        claims = Claims(
            self._order.stored_judgments.store, self._order.stored_judgments.checkpoint, self._job
        )
        if record.job != self._job and await asyncio.to_thread(claims.is_alive, record.job):
            return "checking"
        if await self._desk.find(record, records):
            return "checking"
        if record.study != self._order.study:  # its account may be another, so we cannot tell
            await self._disown(record)
            return "closed"
        if (
            time.monotonic() - self._unfound.setdefault(record.name, time.monotonic())
            < _SETTLING_SECONDS
        ):
            return "checking"
        self._settle(record.name, 0.0)
        await self._desk.close(record)
        return "closed"

    async def _disown(self, record: BatchRecord) -> None:
        """This account cannot see the batch. Its pairs are left to its owner, but not for ever."""
        self._settle(record.name, 0.0)
        if record.collected or time.time() - record.created > _ORPHANED_SECONDS:
            await asyncio.to_thread(self._order.stored_judgments.batches.close, record)
        else:
            self._foreign.add(record.name)

    def _settle(self, name: str, cost: float | None) -> None:
        if name in self._reserved:
            self._budget.settle(self._reserved.pop(name), cost)

    def _count(self, record: BatchRecord, harvest: BatchTotals) -> None:
        tally, self._is_moving = self._tally, True
        # The queue may have been full of other work only for a while.
        self._most_requests = min(self._most_requests * 4, self._desk.service.most_requests)
        self._settle(record.name, None if harvest.unpriced else harvest.cost)
        tally.graded += harvest.graded
        tally.failed += harvest.failed
        tally.calls += harvest.calls
        tally.cost += harvest.cost
        tally.unpriced += harvest.unpriced
        tally.error = tally.error or harvest.error
        if harvest.failed >= max(50, 9 * harvest.graded):
            tally.stopped = "Nearly every pair of a batch failed, so no more were submitted."

    def _refused(self, requests: int, problem: str | None) -> None:
        """With no `problem`, the provider's queue is full: wait for ours, or else send less."""
        others = max(len(self._reserved) - 1, 0)
        if problem:
            self._tally.error = SetupError(f"The provider rejected a batch: {problem}")
        elif others:
            self._queue_full_at = others
        else:
            self._most_requests, self._queue_full_at = max(1, requests // 2), 0

    async def _submit(self, open_: int, unsure: bool) -> bool:
        """One batch at a time, since the provider may refuse one only after accepting it."""
        if self._queue_full_at is not None:
            if open_ < max(self._queue_full_at, 1):
                self._queue_full_at = None
            return False
        if unsure or not self._wants_more():
            return False
        supply = PairQueue(replace(self._order, delta=self._remaining()), self._job)
        try:
            await supply.refill(self._most_requests)
            draft = self._draft(supply)
            if draft.lines:
                await self._send(draft, supply)
            return bool(draft.lines)
        finally:
            await supply.release()

    def _draft(self, supply: PairQueue) -> BatchBuilder:
        draft = BatchBuilder(self._desk.service, self._order.judge)
        while task := supply.take():
            if draft.add(task, self._most_requests, self._budget.allows):
                continue
            # A budget frees up by shares, so without this it would end in many tiny batches.
            first_query = not draft.pairs or draft.pairs[0][0].query_hash == task.pair.query_hash
            if draft.over_budget and first_query and (self._has_submitted or not draft.pairs):
                if not self._budget.is_unsettled:
                    self._tally.stopped = self._budget.reached
                return BatchBuilder(self._desk.service, self._order.judge)
            break
        return draft

    async def _send(self, draft: BatchBuilder, supply: PairQueue) -> None:
        self._budget.reserve(draft.worst)
        self._reserved[draft.name] = draft.worst
        sending = asyncio.create_task(self._desk.submit(draft))
        try:
            while not (await asyncio.wait([sending], timeout=1))[0]:
                with suppress(StoreError):
                    await supply.refill(0)  # an upload can outlast a claim
            sending.result()
            self._has_submitted = True
        except (ServiceError, StoreError) as error:
            full = isinstance(error, ServiceError) and error.fault.kind == "throttled"
            if full:
                self._refused(len(draft.lines), None)
            self._settle(draft.name, 0.0)  # if it is on record after all, it is reserved again
            if not full:
                raise
        finally:
            sending.cancel()
