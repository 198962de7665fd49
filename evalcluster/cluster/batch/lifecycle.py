"""One provider batch through its life: submitted, found again, collected and deleted."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from evalcluster.cluster.exchange import Pair
from evalcluster.cluster.recorder import Recorder
from evalcluster.cluster.tasks import Meter, Task
from evalcluster.errors import SetupError
from evalcluster.judges.judge import Judge
from evalcluster.judges.prices import BATCH_SHARE
from evalcluster.judges.providers.batch_services import UNANSWERED, BatchService, ServiceError
from evalcluster.judges.replies import Fault, Reply, failed, merge
from evalcluster.store.batches import BatchRecord
from evalcluster.store.judgments import StoredJudgments
from evalcluster.store.store import unique_name

_SENDS = 3  # of a pair in one command, before a passing fault becomes a failure


class BatchBuilder:
    """A batch being filled."""

    def __init__(self, service: BatchService, judge: Judge) -> None:
        self.name = unique_name()
        self.lines: list[bytes] = []
        self.pairs: list[tuple[Pair, int]] = []
        self.worst = 0.0
        self.over_budget = False
        self._service, self._meter, self._bytes = service, Meter(judge), 0

    def add(self, task: Task, most_requests: int, allows: Callable[[float], bool]) -> bool:
        """False if the task does not fit. A pair's windows all go into one batch."""
        prompts = task.prompts()
        lines = [
            self._service.line(f"{self.name}-{len(self.pairs)}-{window}", prompt)
            for window, prompt in enumerate(prompts)
        ]
        size = sum(len(line) + 1 for line in lines)
        worst = BATCH_SHARE * sum(map(self._meter.worst, prompts))
        full = len(self.lines) + len(lines) > most_requests
        full |= self._bytes + size > self._service.most_bytes
        if full and self.lines:
            return False
        if not allows(self.worst + worst):
            self.over_budget = True
            return False
        self.lines += lines
        self.pairs.append((task.pair, len(lines)))
        self._bytes += size
        self.worst += worst
        return True


@dataclass
class BatchTotals:
    graded: int = 0
    failed: int = 0
    calls: int = 0
    cost: float = 0.0
    unpriced: int = 0
    error: SetupError | None = None


class BatchLifecycle:
    def __init__(
        self,
        service: BatchService,
        judge: Judge,
        stored_judgments: StoredJudgments,
        job: str,
        study: str,
    ):
        self.service, self._judge, self._stored_judgments = service, judge, stored_judgments
        self._job, self._study = job, study
        self._sends: Counter[Pair] = Counter()
        self._works = False  # so a rejection is about its pair, not the set-up

    async def submit(self, draft: BatchBuilder) -> None:
        batches = self._stored_judgments.batches
        rows = [(*pair, windows) for pair, windows in draft.pairs]
        table = pl.DataFrame(rows, [*Pair._fields, "windows"], orient="row")
        staged = await self.service.stage(draft.name, draft.lines)
        pairs = await asyncio.to_thread(batches.save_pairs, draft.name, table)
        record = BatchRecord(
            draft.name,
            self._job,
            self._study,
            time.time(),
            pairs,
            len(draft.lines),
            draft.worst,
            staged,
        )
        await asyncio.to_thread(batches.save, record)
        try:
            record.batch = await self.service.submit(draft.name, staged, draft.lines)
        except ServiceError as error:
            if 400 <= error.status < 500:  # a plain no; after anything else, it may exist
                await self.close(record)
            raise
        await asyncio.to_thread(batches.save, record)

    async def find(self, record: BatchRecord, others: Sequence[BatchRecord]) -> bool:
        """Looks for a batch whose submitter never learned its id."""
        taken = {*record.not_ours, *(other.batch for other in others)}
        async for batch in self.service.candidates(record.name, record.requests, record.created):
            if batch not in taken:
                record.batch, record.guessed = batch, True
                await asyncio.to_thread(self._stored_judgments.batches.save, record)
                return True
        return False

    async def guess_again(self, record: BatchRecord) -> None:
        record.not_ours, record.batch = [*record.not_ours, str(record.batch)], None
        await asyncio.to_thread(self._stored_judgments.batches.save, record)

    async def collect(self, record: BatchRecord, pairs: pl.DataFrame) -> BatchTotals | None:
        """Stores an ended batch's results. None if the batch turns out to be someone else's."""
        assert record.batch
        answers = await self.service.results(record.batch)
        if answers and not any(key.startswith(record.name) for key in answers):
            await self.guess_again(record)
            return None
        await asyncio.to_thread(self._stored_judgments.refresh)
        stored = self._stored_judgments.row_ids(
            record.name
        )  # by a collector that died before saying so
        self._works |= any(isinstance(a, Reply) and a.grade is not None for a in answers.values())
        harvest, recorder = BatchTotals(), Recorder(self._stored_judgments.store, self._job)
        for index, (*ids, windows) in enumerate(pairs.iter_rows()):
            row_id = f"{record.name}-{index}"
            own = [answers.get(f"{row_id}-{window}", UNANSWERED) for window in range(windows)]
            if row_id not in stored and (outcome := self._outcome(Pair(*ids), own, harvest)):
                recorder.add(outcome[0].checkpoint, Pair(*ids), outcome[1], row_id)
        recorder.seal()
        await asyncio.to_thread(recorder.write)
        record.collected = True
        await asyncio.to_thread(self._stored_judgments.batches.save, record)
        return harvest

    def _outcome(
        self, pair: Pair, answers: list[Reply | Fault], harvest: BatchTotals
    ) -> tuple[Judge, Reply] | None:
        """The pair's row, or None if it is to be sent again."""
        judge, whole, again = self._judge, None, False
        self._sends[pair] += 1
        for answer in answers:
            harvest.calls += 1
            if isinstance(answer, Fault) and answer.may_be_the_pairs and self._works:
                answer = failed("rejected", answer.message)
            elif isinstance(answer, Fault):
                if not answer.is_transient:
                    harvest.error = answer.as_error()
                again |= not answer.is_transient or self._sends[pair] < _SENDS
                answer = failed("unanswered", answer.message)
            else:
                judge = self._judge.as_replied(answer.model, answer.revision)
                cost = judge.cost(answer.usage)
                answer.cost = cost and cost * BATCH_SHARE
                harvest.cost += answer.cost or 0
                harvest.unpriced += cost is None
                if judge.pin != self._judge.pin:
                    harvest.error = self._judge.changed_to(judge.pin)
            whole = merge(whole, answer)
        if again or whole is None:
            return None
        harvest.graded += whole.grade is not None
        harvest.failed += whole.grade is None
        return judge, whole

    async def close(self, record: BatchRecord) -> None:
        await self.service.discard(record.batch, record.staged)
        await asyncio.to_thread(self._stored_judgments.batches.close, record)
