"""The steps in the life of a provider's batch: submit it, find it again, collect it, delete it."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from evalcluster.cluster.answers import attribute_and_price, failure_for
from evalcluster.cluster.batch.builder import BatchBuilder
from evalcluster.cluster.exchange import Pair
from evalcluster.cluster.recorder import Recorder
from evalcluster.cluster.request import JudgingRequest
from evalcluster.errors import SetupError
from evalcluster.judges.judge import Judge
from evalcluster.judges.prices import BATCH_PRICE_FACTOR
from evalcluster.judges.providers.batch_services import UNANSWERED, BatchService, BatchServiceError
from evalcluster.judges.replies import Fault, Reply, merge
from evalcluster.store.batches import BatchRecord

# How often one command sends a pair before a transient fault becomes the pair's failure.
_MOST_SENDS = 3


@dataclass
class BatchTotals:
    """What one collected batch adds to the judge's progress."""

    graded: int = 0
    failed: int = 0
    calls: int = 0
    cost: float = 0.0
    unpriced: int = 0
    error: SetupError | None = None


class BatchLifecycle:
    """Takes each step both at the provider and in the batch's record in the store."""

    def __init__(self, service: BatchService, request: JudgingRequest, job: str) -> None:
        self._service = service
        self._judge = request.judge
        self._study = request.study
        self._stored_judgments = request.stored_judgments
        self._batches = request.stored_judgments.batches
        self._job = job
        self._sends: Counter[Pair] = Counter()
        self._judge_works = False  # whether any batch has brought a grade

    async def submit(self, batch: BatchBuilder) -> None:
        """Submits the batch. It is recorded first, so that no crash can get it bought twice."""
        rows = [(*pair, windows) for pair, windows in batch.pairs]
        pairs = pl.DataFrame(rows, [*Pair._fields, "windows"], orient="row")
        staged_file = await self._service.stage(batch.name, batch.lines)
        pairs_key = await asyncio.to_thread(self._batches.save_pairs, batch.name, pairs)
        record = BatchRecord(
            name=batch.name,
            job=self._job,
            study=self._study,
            created=time.time(),
            pairs=pairs_key,
            requests=len(batch.lines),
            worst_usd=batch.worst_cost,
            staged=staged_file,
        )
        await self._save(record)
        try:
            record.batch = await self._service.submit(batch.name, staged_file, batch.lines)
        except BatchServiceError as error:
            if 400 <= error.status < 500:  # a clear refusal; after any other error it may exist
                await self.close(record)
            raise
        await self._save(record)

    async def guess_id(self, record: BatchRecord, all_records: Sequence[BatchRecord]) -> bool:
        """Looks for a batch whose submitter never learned its id. Returns whether one may be it."""
        ruled_out = {*record.not_ours, *(other.batch for other in all_records)}
        async for batch in self._service.candidates(record.name, record.requests, record.created):
            if batch not in ruled_out:
                record.batch = batch
                record.guessed = True
                await self._save(record)
                return True
        return False

    async def reject_guess(self, record: BatchRecord) -> None:
        """Rules out the record's id, so that `guess_id` looks for another."""
        record.not_ours = [*record.not_ours, str(record.batch)]
        record.batch = None
        await self._save(record)

    async def collect(self, record: BatchRecord, pairs: pl.DataFrame) -> BatchTotals | None:
        """Stores an ended batch's results. Returns None if it turns out to be someone else's."""
        assert record.batch
        answers = await self._service.results(record.batch)
        if answers and not any(request_id.startswith(record.name) for request_id in answers):
            await self.reject_guess(record)
            return None
        if any(_is_grade(answer) for answer in answers.values()):
            self._judge_works = True
        # An earlier collector may have stored rows, and died before it marked the record.
        await asyncio.to_thread(self._stored_judgments.refresh)
        stored_row_ids = self._stored_judgments.row_ids(record.name)

        totals = BatchTotals()
        recorder = Recorder(self._stored_judgments.store, self._job)
        for index, (*ids, windows) in enumerate(pairs.iter_rows()):
            row_id = f"{record.name}-{index}"
            if row_id in stored_row_ids:
                continue
            pair = Pair(*ids)
            by_window = [answers.get(f"{row_id}-{window}", UNANSWERED) for window in range(windows)]
            if merged := self._merge_windows(pair, by_window, totals):
                judge, reply = merged
                recorder.add(judge.checkpoint, pair, reply, row_id)
        recorder.seal()
        await asyncio.to_thread(recorder.write)
        record.collected = True
        await self._save(record)
        return totals

    def _merge_windows(
        self, pair: Pair, answers: list[Reply | Fault], totals: BatchTotals
    ) -> tuple[Judge, Reply] | None:
        """Counts a pair's answers in `totals`, and returns its row with the judge that gave it.

        Returns None if the pair is to be sent again.
        """
        self._sends[pair] += 1
        is_last_try = self._sends[pair] >= _MOST_SENDS
        judge = self._judge
        merged: Reply | None = None
        must_send_again = False
        for answer in answers:
            totals.calls += 1
            if isinstance(answer, Reply):
                judge = self._count_reply(answer, totals)
                merged = merge(merged, answer)
            elif failure := failure_for(
                answer, judge_works=self._judge_works, is_last_try=is_last_try
            ):
                merged = merge(merged, failure)
            else:
                must_send_again = True
                if not answer.is_transient:
                    totals.error = answer.as_error()
        if must_send_again or merged is None:
            return None
        if merged.grade is None:
            totals.failed += 1
        else:
            totals.graded += 1
        return judge, merged

    def _count_reply(self, reply: Reply, totals: BatchTotals) -> Judge:
        """Prices the reply, adds that to `totals`, and returns the judge that really gave it."""
        actual_judge = attribute_and_price(self._judge, reply, BATCH_PRICE_FACTOR)
        if reply.cost is None:
            totals.unpriced += 1
        else:
            totals.cost += reply.cost
        if actual_judge.pin != self._judge.pin:
            totals.error = self._judge.snapshot_changed_error(actual_judge.pin)
        return actual_judge

    async def close(self, record: BatchRecord) -> None:
        """Deletes the batch's texts at the provider, and then its record."""
        await self._service.discard(record.batch, record.staged)
        await asyncio.to_thread(self._batches.close, record)

    async def _save(self, record: BatchRecord) -> None:
        await asyncio.to_thread(self._batches.save, record)


def _is_grade(answer: Reply | Fault) -> bool:
    return isinstance(answer, Reply) and answer.grade is not None
