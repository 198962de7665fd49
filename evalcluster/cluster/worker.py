"""The one class that does all judging, in process or as a Ray actor."""

import asyncio
import time
from contextlib import suppress
from datetime import date

from evalcluster.cluster.exchange import Call, ExchangeOptions, Outcome, WorkerReport
from evalcluster.cluster.recorder import Recorder
from evalcluster.errors import SetupError, StoreError
from evalcluster.judges.adapters import Adapter, connect
from evalcluster.judges.judge import Judge
from evalcluster.judges.replies import Fault, Reply, failed, merge
from evalcluster.store.store import Store

SAVE_SECONDS = 3.5  # the most paid work that a kill can lose, besides the calls in flight
_FINISHING_SAVE_SECONDS = 1.0


class Worker:
    """Makes the calls that it is given and stores what they bring. It decides nothing else."""

    def __init__(self, job: str, server: str | None) -> None:
        self._job, self.server = job, server
        self._recorders: dict[str, Recorder] = {}  # by store
        self._starting, self._hungry = asyncio.Lock(), asyncio.Event()
        self._adapter: Adapter | None = None
        self._report = WorkerReport()
        self._calls: set[asyncio.Task[None]] = set()
        self._crash: BaseException | None = None
        self._unsaved: list[int] = []
        self._oldest_unsaved = 0.0
        self._hungry_at = -1  # how few calls in flight end an exchange early
        self._saving: asyncio.Task[None] | None = None
        self._store_error: str | None = None

    async def start(self, judge: Judge, store: str, prefix: str) -> None:
        """Checks the key and the store and readies any model. Call it again before other work."""
        async with self._starting:  # a slow start may outlast the shift that asked for it
            if store not in self._recorders:
                self._recorders[store] = await asyncio.to_thread(self._open, store)
            self._recorder = self._recorders[store]
            self._recorder.prefix = prefix
            await (await self._connect(judge)).ready()

    def _open(self, location: str) -> Recorder:
        store = Store(location)
        if not store.exists:
            raise SetupError(f"A worker cannot see the store {location}. Put it on S3.")
        store.prepare()
        return Recorder(store, self._job)

    async def _connect(self, judge: Judge) -> Adapter:
        self._adapter = self._adapter or await asyncio.to_thread(connect, judge, self.server)
        self._adapter.judge = judge
        return self._adapter

    async def retires(self, judge: Judge) -> date | None:
        return await (await self._connect(judge)).retires()

    async def exchange(self, chunk: list[Call], terms: ExchangeOptions) -> WorkerReport:
        """Starts the chunk, and reports what has ended by the time that `terms` allow."""
        assert self._adapter
        for call in chunk:
            task = asyncio.create_task(self._make(self._adapter, call))
            self._calls.add(task)
            task.add_done_callback(self._ended)
        if terms.abandon:
            for task in self._calls:
                task.cancel()
        self._save_if_due(terms)
        self._hungry_at = len(self._calls) // 2 if terms.eager else 0 if terms.finishing else -1
        self._hungry.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(terms.wait):
                await self._hungry.wait()
        report, self._report = self._report, WorkerReport()
        report.limits, report.store_error = self._adapter.limits, self._store_error
        report.down = self._adapter.down
        return report

    async def _make(self, adapter: Adapter, call: Call) -> None:
        began = time.monotonic()
        try:
            answer = await adapter.call(call.query, call.title, call.text, call.timeout)
        except asyncio.CancelledError:
            answer = Fault("lost", "The call was abandoned.")
            call = call._replace(last_try=False)
        except Exception as error:  # a fault of ours must not cost the judgments in hand
            answer = Fault("stop", f"A call broke unexpectedly with {type(error).__name__}.")
        self._report.outcomes.append(self._settle(adapter.judge, call, answer, began))

    def _settle(self, judge: Judge, call: Call, answer: Reply | Fault, began: float) -> Outcome:
        outcome = Outcome(call.number, time.monotonic() - began)
        if isinstance(answer, Fault):
            outcome = outcome._replace(fault=answer)
            if call.judge_works and answer.may_be_the_pairs:
                answer = failed("rejected", answer.message)
            elif call.last_try and answer.is_transient and answer.kind != "down":
                answer = failed("unanswered", answer.message)
            else:
                return outcome
        else:
            # A grade is filed under the model that gave it, even one that the job did not expect.
            judge = judge.as_replied(answer.model, answer.revision)
            answer.cost = judge.cost(answer.usage)
            replied = judge.pin if answer.model or answer.grade is not None else None
            outcome = outcome._replace(usage=answer.usage, cost=answer.cost, replied=replied)
        whole = merge(call.so_far, answer)
        if whole.grade is not None and not call.last_window:
            return outcome._replace(so_far=whole)
        self._recorder.add(judge.checkpoint, call.pair, whole)
        if not self._unsaved:
            self._oldest_unsaved = time.monotonic()
        self._unsaved.append(call.number)
        return outcome._replace(finished=True, failure=whole.failure and whole.message)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._calls.discard(task)
        if not task.cancelled() and task.exception():
            self._crash = task.exception()
        if len(self._calls) <= self._hungry_at:
            self._hungry.set()

    def _save_if_due(self, terms: ExchangeOptions) -> None:
        if self._saving and not self._saving.done():
            return
        if self._saving:
            self._saving.result()
        if self._crash and not self._unsaved:
            raise self._crash
        patience = SAVE_SECONDS
        if terms.finishing:
            patience = _FINISHING_SAVE_SECONDS if self._calls else 0
        if self._unsaved and time.monotonic() - self._oldest_unsaved >= patience:
            self._recorder.seal()
            self._saving, self._unsaved = asyncio.create_task(self._save(self._unsaved)), []

    async def _save(self, numbers: list[int]) -> None:
        while True:
            try:
                await asyncio.to_thread(self._recorder.write)
                break
            except StoreError as error:  # these were paid for: hold them, and keep trying
                self._store_error = str(error)
                await asyncio.sleep(1)
        self._store_error = None
        self._report.saved += numbers
        self._hungry.set()

    async def close(self) -> None:
        for task in [*self._calls, *filter(None, [self._saving])]:
            task.cancel()
        if self._adapter:
            await self._adapter.close()
