"""One command's paid work: its workers, quotas and budget, on an event loop of its own."""

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine, Hashable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING, Any, Self, TypeVar

from evalcluster.cluster import clock
from evalcluster.cluster.budget import Budget
from evalcluster.cluster.exchange import WorkerLost
from evalcluster.cluster.online.dispatcher import Dispatcher
from evalcluster.cluster.online.quota import Quota
from evalcluster.cluster.online.runner import OnlineRunner
from evalcluster.cluster.online.worker_groups import WorkerGroups
from evalcluster.cluster.pair_queue import PairQueue
from evalcluster.cluster.prometheus import Exporter
from evalcluster.cluster.request import JudgingRequest, TrialResult
from evalcluster.errors import SetupError
from evalcluster.judges.judge import Judge
from evalcluster.judges.keys import key_variable
from evalcluster.store.store import unique_name

if TYPE_CHECKING:
    from evalcluster.cluster.batch.runner import BatchRunner

T = TypeVar("T")

# The most calls that one worker may have in flight.
_LLM_WORKER_CAPACITY = 512
_CROSS_ENCODER_WORKER_CAPACITY = 128
# How many calls a server that is not ours may have in flight at first.
_FIRST_CONCURRENCY = 4
_INTERRUPT_POLL_SECONDS = 0.05
_TICK_SECONDS = 0.2


@dataclass(frozen=True)
class JobOptions:
    """The options that every paying command has."""

    ray: str | None = None  # "local", "auto" or a cluster's address
    workers: int | None = None
    retry_failed: bool = False
    wait: bool = True  # for open batches to end


class Job:
    """Runs judging requests, perhaps for several studies in turn. Use it as a context manager.

    Its workers, quotas and budget last until it ends. Its event loop has a thread of its own, so
    that a caller may itself be inside a running loop, as in a notebook.
    """

    def __init__(self, budget: float | None, options: JobOptions, tick: Callable[[], None]) -> None:
        """`tick` is called in the caller's thread while it waits, to update a display."""
        self.id = unique_name()
        self.options = options
        self.interrupts = 0  # how many signals have asked the job to stop
        self.exporter = Exporter(budget)
        self._budget = Budget(budget)
        self._tick = tick
        self._quotas: dict[Hashable, Quota] = {}  # by account and model
        self._ray_exit_stack = ExitStack()
        self._worker_groups = WorkerGroups(
            self.id, options.ray, options.workers, self._ray_exit_stack
        )

    def __enter__(self) -> Self:
        self.exporter.serve()
        self._loop = clock.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._ray_exit_stack:
            self._run_on_loop(self._worker_groups.close())
        self._run_on_loop(self.exporter.close(is_interrupted=lambda: self.interrupts > 0))
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def judge(self, requests: Sequence[JudgingRequest]) -> None:
        """Works on all requests at once until each is done or stopped. Its progress says which."""
        for request in requests:
            if request.is_online:
                self._worker_groups.create(request)
        self._run_on_loop(self._run_requests(requests))

    def run_trial(self, request: JudgingRequest) -> TrialResult:
        """Makes one online call at a time until the judge is seen to work, and returns the result.

        Calls and costs count in the request's progress. An error is returned and not recorded
        there, because the caller may try again with other settings.
        """
        request = replace(request, is_trial=True)
        self._worker_groups.create(request)
        return self._run_on_loop(self._run_trial(request))

    def retirement(self, judge: Judge) -> date | None:
        """Returns the day on which the judge's model will be retired, if that is known.

        A worker asks the provider, since the workers' machines have the key.
        """
        with suppress(KeyError, WorkerLost, SetupError):
            return self._run_on_loop(self._worker_groups[judge].workers[0].retires(judge))
        return judge.retires

    async def _run_requests(self, requests: Sequence[JudgingRequest]) -> None:
        def has_running_workers(request: JudgingRequest) -> bool:
            return request.is_online and self._worker_groups[request.judge].is_up

        # If judges must share the GPUs, the one whose workers have them now goes first.
        running_first = sorted(requests, key=has_running_workers, reverse=True)
        await asyncio.gather(*map(self._run_request, running_first))

    async def _run_request(self, request: JudgingRequest) -> None:
        self.exporter.track(request, self._quota(request.judge).rate_limiter)
        # Even an online judge first collects the batches that an earlier command left open.
        has_open_batches = request.is_online and request.stored_judgments.has_batches
        if not request.is_online or (has_open_batches and request.judge.is_hosted):
            from evalcluster.cluster.batch.runner import BatchRunner

            runner = BatchRunner(request, self._budget, self.id, wait=self.options.wait)
            await self._run_interruptibly(runner)
        if request.is_online and not request.progress.error:
            await self._run_online(request)

    async def _run_trial(self, request: JudgingRequest) -> TrialResult:
        self.exporter.track(request, self._quota(request.judge).rate_limiter)
        if request.progress.error:
            return TrialResult()
        dispatcher = await self._run_online(request)
        return TrialResult(dispatcher.replied_pin, dispatcher.error)

    async def _run_online(self, request: JudgingRequest) -> Dispatcher:
        """Has the judge's workers grade the request, and returns the dispatcher that ran it."""
        judge = request.judge
        capacity = _LLM_WORKER_CAPACITY if judge.is_llm else _CROSS_ENCODER_WORKER_CAPACITY
        async with self._worker_groups.acquire(judge) as workers:
            queue = PairQueue(request, self.id)
            dispatcher = Dispatcher(request, queue, self._quota(judge), self._budget)
            await self._run_interruptibly(OnlineRunner(dispatcher, workers, capacity))
        return dispatcher

    async def _run_interruptibly(self, runner: "OnlineRunner | BatchRunner") -> None:
        """Runs the runner to its end, and passes any signals on to it."""
        running = asyncio.create_task(runner.run())
        while not running.done():
            if self.interrupts:
                runner.interrupt(abandon=self.interrupts > 1)
            await asyncio.wait([running], timeout=_INTERRUPT_POLL_SECONDS)
        running.result()

    def _quota(self, judge: Judge) -> Quota:
        """Returns the quota of the judge's account and model, under any caps in its settings."""
        settings = judge.settings
        key = (settings.provider, str(settings.base_url), key_variable(judge), judge.pin.snapshot)
        # A GPU of our own needs no gradual start.
        is_our_gpu = judge.is_managed and settings.gpus
        first_concurrency = _LLM_WORKER_CAPACITY if is_our_gpu else _FIRST_CONCURRENCY
        quota = self._quotas.setdefault(key, Quota(first_concurrency))
        quota.rate_limiter.cap("requests", settings.requests_per_minute)
        quota.rate_limiter.cap("tokens", settings.tokens_per_minute)
        return quota

    def _run_on_loop(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Runs the coroutine on the job's loop and returns its result, ticking while it waits."""
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        with self._counting_signals():
            try:
                while not wait([future], timeout=_TICK_SECONDS).done:
                    self._tick()
            finally:
                # Whatever goes wrong with the display, what was paid for is saved first.
                if not future.done():
                    self.interrupts += 1
                wait([future])
        return future.result()

    @contextmanager
    def _counting_signals(self) -> Iterator[None]:
        """Counts SIGINT and SIGTERM in `interrupts`, if this thread can have signal handlers.

        The first signal stops new calls, and a second gives up those in flight.
        """

        def count_signal(*_: object) -> None:
            self.interrupts += 1

        earlier_handlers = {}
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                earlier_handlers[number] = signal.signal(number, count_signal)
        try:
            yield
        finally:
            for number, handler in earlier_handlers.items():
                signal.signal(number, handler)
