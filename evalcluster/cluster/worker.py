"""The one class that makes online calls, in this process or as a Ray actor."""

import asyncio
from contextlib import suppress
from datetime import date

from evalcluster.cluster import clock
from evalcluster.cluster.answers import attribute_and_price, failure_for
from evalcluster.cluster.exchange import CallOutcome, ExchangeOptions, JudgeCall, WorkerReport
from evalcluster.cluster.recorder import Recorder
from evalcluster.errors import SetupError, StoreError
from evalcluster.judges.adapters import Adapter, connect
from evalcluster.judges.judge import Judge
from evalcluster.judges.replies import Fault, Reply, merge
from evalcluster.store.store import Store

# How long a row may wait to be saved. A kill loses this much paid work, and the calls in flight.
SAVE_SECONDS = 3.5
# The same, once no more work is waiting.
_FINISHING_SAVE_SECONDS = 1.0
_STORE_RETRY_SECONDS = 1


class Worker:
    """Makes the calls that it is given and stores their results. It decides nothing else."""

    def __init__(self, job: str, server: str | None) -> None:
        self.server = server
        self._job = job
        self._adapter: Adapter | None = None
        self._recorders: dict[str, Recorder] = {}  # by the store's location
        self._starting = asyncio.Lock()

        self._in_flight: set[asyncio.Task[None]] = set()
        self._crash: BaseException | None = None  # a bug of ours, to raise once all is saved
        self._report = WorkerReport()
        self._report_now = asyncio.Event()  # ends the current exchange early
        self._report_at_in_flight = -1  # that happens when no more calls than this are in flight

        self._unsaved: list[int] = []  # the numbers of the calls whose rows are not sealed yet
        self._oldest_unsaved_at = 0.0
        self._saving: asyncio.Task[None] | None = None
        self._store_error: str | None = None

    async def start(self, judge: Judge, store: str, prefix: str) -> None:
        """Checks the key and the store, and readies any model. Call it before each request."""
        async with self._starting:  # a slow start may outlast the runner that asked for it
            if store not in self._recorders:
                self._recorders[store] = await asyncio.to_thread(self._open_recorder, store)
            self._recorder = self._recorders[store]
            self._recorder.prefix = prefix
            adapter = await self._connect(judge)
            await adapter.ready()

    def _open_recorder(self, location: str) -> Recorder:
        store = Store(location)
        if not store.exists:
            raise SetupError(f"A worker cannot see the store {location}. Put it on S3.")
        store.prepare()
        return Recorder(store, self._job)

    async def _connect(self, judge: Judge) -> Adapter:
        """Returns the worker's one adapter, set to this judge."""
        if self._adapter is None:
            self._adapter = await asyncio.to_thread(connect, judge, self.server)
        self._adapter.judge = judge
        return self._adapter

    async def retires(self, judge: Judge) -> date | None:
        """Returns the day on which the judge's model will be retired, if that is known."""
        adapter = await self._connect(judge)
        return await adapter.retires()

    async def exchange(self, calls: list[JudgeCall], options: ExchangeOptions) -> WorkerReport:
        """Starts the calls, waits as long as `options` allow, and reports what has ended."""
        assert self._adapter
        for call in calls:
            task = asyncio.create_task(self._make_call(self._adapter, call))
            self._in_flight.add(task)
            task.add_done_callback(self._on_call_ended)
        if options.abandon:
            for task in self._in_flight:
                task.cancel()
        self._save_if_due(is_finishing=options.is_finishing)
        await self._wait_to_report(options)
        report = self._report
        self._report = WorkerReport()
        report.limits = self._adapter.limits
        report.store_error = self._store_error
        report.down = self._adapter.down
        return report

    async def _wait_to_report(self, options: ExchangeOptions) -> None:
        """Waits until enough calls have ended, a save has finished, or the time is up."""
        if options.has_spare_rate:
            self._report_at_in_flight = len(self._in_flight) // 2
        elif options.is_finishing:
            self._report_at_in_flight = 0
        else:
            self._report_at_in_flight = -1  # never: no more calls could be sent anyway
        self._report_now.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(options.longest_wait):
                await self._report_now.wait()

    async def _make_call(self, adapter: Adapter, call: JudgeCall) -> None:
        began = clock.now()
        try:
            answer = await adapter.call(call.query, call.title, call.text, call.timeout)
        except asyncio.CancelledError:
            answer = Fault("lost", "The call was abandoned.")
            call = call._replace(is_last_try=False)
        except Exception as error:  # a bug of ours must not lose the judgments not yet saved
            answer = Fault("stop", f"A call broke unexpectedly with {type(error).__name__}.")
        outcome = self._record_answer(adapter.judge, call, answer, clock.now() - began)
        self._report.outcomes.append(outcome)

    def _record_answer(
        self, judge: Judge, call: JudgeCall, answer: Reply | Fault, seconds: float
    ) -> CallOutcome:
        """Returns the call's outcome, and records the pair's row if this answer finishes it."""
        if isinstance(answer, Fault):
            outcome = CallOutcome(call.number, seconds, fault=answer)
            reply = failure_for(answer, judge_works=call.judge_works, is_last_try=call.is_last_try)
            if reply is None:
                return outcome
        else:
            reply = answer
            judge = attribute_and_price(judge, reply)
            replied_pin = judge.pin if reply.model or reply.grade is not None else None
            outcome = CallOutcome(
                call.number, seconds, usage=reply.usage, cost=reply.cost, replied_pin=replied_pin
            )
        merged = merge(call.partial_reply, reply)
        if merged.grade is not None and not call.is_last_window:
            return outcome._replace(partial_reply=merged)
        self._recorder.add(judge.checkpoint, call.pair, merged)
        if not self._unsaved:
            self._oldest_unsaved_at = clock.now()
        self._unsaved.append(call.number)
        failure = merged.message if merged.failure else None
        return outcome._replace(is_finished=True, failure=failure)

    def _on_call_ended(self, task: asyncio.Task[None]) -> None:
        self._in_flight.discard(task)
        if not task.cancelled() and task.exception():
            self._crash = task.exception()
        if len(self._in_flight) <= self._report_at_in_flight:
            self._report_now.set()

    def _save_if_due(self, *, is_finishing: bool) -> None:
        """Starts saving the unsaved rows, if the oldest has waited long enough."""
        if self._saving:
            if not self._saving.done():
                return
            self._saving.result()  # raises whatever went wrong
        if self._crash and not self._unsaved:
            raise self._crash
        if not is_finishing:
            longest_wait = SAVE_SECONDS
        elif self._in_flight:
            longest_wait = _FINISHING_SAVE_SECONDS
        else:
            longest_wait = 0
        if self._unsaved and clock.now() - self._oldest_unsaved_at >= longest_wait:
            self._recorder.seal()
            self._saving = asyncio.create_task(self._save(self._unsaved))
            self._unsaved = []

    async def _save(self, call_numbers: list[int]) -> None:
        """Writes the sealed rows. They were paid for, so it keeps trying until it succeeds."""
        while True:
            try:
                await asyncio.to_thread(self._recorder.write)
                break
            except StoreError as error:
                self._store_error = str(error)
                await asyncio.sleep(_STORE_RETRY_SECONDS)
        self._store_error = None
        self._report.saved += call_numbers
        self._report_now.set()

    async def close(self) -> None:
        """Cancels whatever is still going on, and closes the adapter."""
        for task in self._in_flight:
            task.cancel()
        if self._saving:
            self._saving.cancel()
        if self._adapter:
            await self._adapter.close()
