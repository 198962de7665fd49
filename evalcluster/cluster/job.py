"""One command's paid work: its workers, quotas and budget, on an event loop of its own."""

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING, Any, Self, TypeVar

from evalcluster.cluster.budget import Budget
from evalcluster.cluster.exchange import WorkerLike, WorkerLost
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

_CALLS_AT_ONCE = 512  # for one worker of a served judge


@dataclass(frozen=True)
class JobOptions:
    ray: str | None = None
    workers: int | None = None
    retry_failed: bool = False
    wait: bool = True  # for open batches


class Job:
    """It may serve several studies in turn. Workers, quotas and the budget last until it ends.

    Its loop has its own thread, so callers may be in a notebook's running loop.
    """

    def __init__(self, budget: float | None, options: JobOptions, tick: Callable[[], None]) -> None:
        self.id = unique_name()
        self.interrupts = 0
        self.options, self._budget, self._tick = options, Budget(budget), tick
        self._quotas: dict[Any, Quota] = {}
        self.exporter, self._stack = Exporter(budget), ExitStack()
        self._crews = WorkerGroups(self.id, options.ray, options.workers, self._stack)

    def __enter__(self) -> Self:
        self.exporter.serve()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            self._wait(self._crews.close())
        self._wait(self.exporter.close(lambda: self.interrupts))
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def judge(self, orders: Sequence[JudgingRequest]) -> None:
        """Works on all orders at once until each is done or stopped; their tallies say which."""
        for order in filter(_is_online, orders):
            self._crews.hire(order)
        self._wait(self._work(orders))

    def run_trial(self, request: JudgingRequest) -> TrialResult:
        """Makes one online call at a time until the judge is seen to work, and returns the result.

        Calls and costs count in the request's progress. An error is returned and not recorded
        there, because the caller may try again with other settings.
        """
        request = replace(request, is_trial=True)
        self._crews.hire(request)
        return self._wait(self._run_trial(request))

    async def _run_trial(self, request: JudgingRequest) -> TrialResult:
        self.exporter.follow(request, self._quota(request.judge).pace)
        if request.progress.error:
            return TrialResult()
        async with self._crews.turn(request.judge) as workers:
            runner = self._shift(request, workers)
            await self._see_through(runner)
        return TrialResult(runner.dispatcher.replied_pin, runner.dispatcher.error)

    def retirement(self, judge: Judge) -> date | None:
        """Asked by a worker, since that is where the key is."""
        with suppress(KeyError, WorkerLost, SetupError):
            return self._wait(self._crews[judge].workers[0].retires(judge))
        return judge.retires

    async def _work(self, orders: Sequence[JudgingRequest]) -> None:
        # Where crews take turns on the GPUs, the one that has them goes first.
        first = sorted(orders, key=lambda o: not (_is_online(o) and self._crews[o.judge].is_up))
        await asyncio.gather(*map(self._fill, first))

    async def _fill(self, order: JudgingRequest) -> None:
        online = _is_online(order)
        self.exporter.follow(order, self._quota(order.judge).pace)
        if not online or (order.stored_judgments.has_batches and order.judge.is_hosted):
            from evalcluster.cluster.batch.runner import BatchRunner

            await self._see_through(BatchRunner(order, self._budget, self.id, self.options.wait))
        if online and not order.progress.error:
            async with self._crews.turn(order.judge) as workers:
                await self._see_through(self._shift(order, workers))

    async def _see_through(self, shift: "OnlineRunner | BatchRunner") -> None:
        running = asyncio.create_task(shift.run())
        while not running.done():
            if self.interrupts:
                shift.interrupt(abandon=self.interrupts > 1)
            await asyncio.wait([running], timeout=0.05)
        running.result()

    def _quota(self, judge: Judge) -> Quota:
        settings = judge.settings
        address = str(settings.base_url)
        account = (settings.provider, address, key_variable(judge), judge.pin.snapshot)
        # A GPU of our own needs no easing in.
        first_room = _CALLS_AT_ONCE if judge.is_managed and settings.gpus else 4
        quota = self._quotas.setdefault(account, Quota(first_room))
        quota.pace.cap("requests", settings.requests_per_minute)
        quota.pace.cap("tokens", settings.tokens_per_minute)
        return quota

    def _shift(self, order: JudgingRequest, workers: Sequence[WorkerLike]) -> OnlineRunner:
        judge = order.judge
        supply = PairQueue(order, self.id)
        dispatcher = Dispatcher(order, supply, self._quota(judge), self._budget)
        return OnlineRunner(dispatcher, workers, _CALLS_AT_ONCE if judge.is_llm else 128)

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        with self._catching_signals():
            try:
                while not wait([future], timeout=0.2).done:
                    self._tick()
            finally:  # whatever goes wrong with the display, what was paid for is saved first
                self.interrupts += not future.done()
                wait([future])
        return future.result()

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """The first signal stops new calls; a second gives up those in flight."""

        def interrupted(*_: object) -> None:
            self.interrupts += 1

        in_main = threading.current_thread() is threading.main_thread()
        signals = (signal.SIGINT, signal.SIGTERM) if in_main else ()
        before = {number: signal.signal(number, interrupted) for number in signals}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def _is_online(order: JudgingRequest) -> bool:
    return order.judge.settings.mode == "online" or order.is_trial
