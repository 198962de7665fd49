"""Runs one judge's workers until its delta is done, and restarts those that fail."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import suppress

from evalcluster.cluster import clock
from evalcluster.cluster.exchange import ExchangeOptions, WorkerLike, WorkerLost
from evalcluster.cluster.online.dispatcher import Dispatcher
from evalcluster.cluster.online.worker_state import WorkerState
from evalcluster.errors import SetupError, StoreError
from evalcluster.judges.replies import ServerDown
from evalcluster.store.parts import DamagedError

_POLL_SECONDS = 0.05
_EXCHANGES_PER_SECOND = 400  # at most, over all workers; Ray's own cost per call sets this
# The queue keeps this much work ready, at the current rate of calls, and at least so many pairs.
_READY_SECONDS = 6
_FEWEST_READY_PAIRS = 200
_STORE_RETRY_SECONDS = 1
# After a second interrupt, workers get this long to save what they hold.
_ABANDON_SECONDS = 5

# A worker or server is given up after this many failures in a row.
_MOST_FAILURES = 5
# A worker that lived this long, or saved anything, starts a new count when it dies.
_HEALTHY_LIFE_SECONDS = 30
_SERVER_RETRY_SECONDS = 2  # between tries to start a server that was given up
_REPLIES_TO_TIME_A_SERVER = 32


class OnlineRunner:
    """Carries calls from the dispatcher to the workers, and their reports back.

    One asyncio task drives each worker, and another keeps the queue of pairs filled.
    """

    def __init__(
        self, dispatcher: Dispatcher, workers: Sequence[WorkerLike], worker_capacity: int
    ) -> None:
        """`worker_capacity` is how many calls one worker can have in flight."""
        self._dispatcher = dispatcher
        self._queue = dispatcher.queue
        self._progress = dispatcher.progress
        self._workers = workers
        self._worker_capacity = worker_capacity
        self._running: list[WorkerState] = []  # of the workers that are up
        self._given_up: set[WorkerLike] = set()  # workers whose server does not work for now
        self._recovering = 0  # how many dead workers' tasks are being looked up in the store
        # The latest result of using the store, by worker. The queue's is under None.
        self._store_errors: dict[WorkerState | None, str | None] = {}
        self._is_ending = False
        self._abandoned_at: float | None = None
        self._wake_up = asyncio.Event()  # set when pairs have become ready, or the work is over

    def interrupt(self, *, abandon: bool) -> None:
        """Starts no more pairs. With `abandon`, it also gives up the calls in flight."""
        self._dispatcher.stop("Interrupted.", finish_windows=not abandon)
        if abandon and self._abandoned_at is None:
            self._abandoned_at = clock.now()

    async def run(self) -> None:
        """Returns once the dispatcher has no more to send, and all that was paid for is saved."""
        progress = self._progress
        progress.serving_since = 0.0
        shared_before = progress.shared
        worker_tasks = [asyncio.create_task(self._run_worker(worker)) for worker in self._workers]
        refilling = asyncio.create_task(self._keep_queue_filled())
        try:
            while not self._is_done:
                await self._pause()
                for task in (*worker_tasks, refilling):
                    if task.done():
                        task.result()  # raises whatever ended it
                progress.shared = shared_before + self._queue.judged_by_others
                progress.waiting_for = self._waiting_for()
                if self._workers[0].server:
                    progress.servers_up = len({state.concurrency for state in self._running})
        finally:
            self._is_ending = True
            self._wake_all()
            for task in worker_tasks:
                task.cancel()
            # Refilling is not cancelled: its thread could write a claim after the release, which
            # would keep other jobs waiting.
            await asyncio.gather(*worker_tasks, refilling, return_exceptions=True)
            progress.waiting_for = None
            progress.served_until = clock.now()
            self._dispatcher.close()
            await self._queue.release()

    @property
    def _is_done(self) -> bool:
        if self._abandoned_at is not None and clock.now() - self._abandoned_at > _ABANDON_SECONDS:
            return True
        if self._recovering or any(state.holds_work for state in self._running):
            return False
        return self._dispatcher.is_exhausted

    @property
    def _store_error(self) -> str | None:
        return next(filter(None, self._store_errors.values()), None)

    def _wake_all(self) -> None:
        """Ends every `_pause` now."""
        self._wake_up.set()
        self._wake_up = asyncio.Event()

    async def _pause(self) -> None:
        """Waits for one poll interval, or until woken.

        `select` runs many short requests, and none of them should have to wait out an interval.
        """
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_SECONDS):
                await self._wake_up.wait()

    def _waiting_for(self) -> str | None:
        """Returns what holds the work up, in words for the progress display."""
        dispatcher = self._dispatcher
        if self._store_error:
            return f"the store; judgments in hand are held. {self._store_error}"
        if dispatcher.is_stopping and not dispatcher.is_trial:
            return "the calls in flight"
        if not self._running:
            return "vLLM to start" if dispatcher.judge.is_managed else "workers to start"
        if dispatcher.rate_limiter.paused_until > clock.now():
            return "the provider's rate limit"
        if dispatcher.is_idle and self._queue.has_unclaimed and self._queue.is_contended:
            return "another job that is judging the same queries"
        return None

    async def _keep_queue_filled(self) -> None:
        """Keeps a few seconds of work ready, and the claims alive, until the run ends."""
        calls_per_second = 0.0
        measured_at = clock.now()
        calls_then = self._progress.calls
        while not self._is_ending:
            if (seconds := clock.now() - measured_at) > 1:
                calls_per_second = (self._progress.calls - calls_then) / seconds
                calls_then = self._progress.calls
                measured_at += seconds
            wanted_pairs = max(
                _FEWEST_READY_PAIRS,
                2 * self._dispatcher.quota.total_concurrency,
                round(_READY_SECONDS * calls_per_second),
            )
            await self._refill_queue(0 if self._dispatcher.is_stopping else wanted_pairs)
            if not self._is_ending:
                await self._pause()

    async def _refill_queue(self, wanted_pairs: int) -> None:
        ready_before = self._queue.ready_pairs
        try:
            await self._queue.refill(wanted_pairs)
        except DamagedError as error:
            self._dispatcher.stop(error)
        except StoreError as error:
            self._store_errors[None] = str(error)
            await asyncio.sleep(_STORE_RETRY_SECONDS)
        else:
            self._store_errors[None] = None
            if self._queue.ready_pairs > ready_before or self._is_done:
                self._wake_all()

    async def _run_worker(self, worker: WorkerLike) -> None:
        """Keeps one worker at work until cancelled, and stops the judge if it cannot."""
        error = await self._restart_until_fatal(worker)
        self._dispatcher.stop(error)
        await asyncio.Future()  # waits to be cancelled, once the other workers have saved

    async def _restart_until_fatal(self, worker: WorkerLike) -> SetupError:
        """Starts the worker again after each failure, and returns the error that rules that out."""
        queue = self._queue
        failures = 0  # in a row
        while True:
            state = WorkerState(self._dispatcher.quota.concurrency_limits[worker.server])
            try:
                await worker.start(self._dispatcher.judge, queue.store_location, queue.store_prefix)
                state.started_at = clock.now()
                if failures < _MOST_FAILURES:
                    self._given_up.discard(worker)
                problem = await self._exchange_until_down(worker, state)
                self._progress.outages += 1
                failures = 1 if state.has_saved else failures + 1
                if failures >= _MOST_FAILURES:
                    await self._go_on_without(worker, f"It keeps failing. {problem}")
            except ServerDown as error:
                await self._go_on_without(worker, str(error))
            except WorkerLost as error:
                lived_long = clock.now() - state.started_at >= _HEALTHY_LIFE_SECONDS
                failures = 1 if lived_long or state.has_saved else failures + 1
                await self._recover_tasks(state)
                if failures >= _MOST_FAILURES:
                    return SetupError(f"A worker keeps dying. {error}")
            except SetupError as error:
                # A store that cannot be used at a restart, though it could at first, may be back.
                if not (isinstance(error, StoreError) and failures):
                    return error
                await asyncio.sleep(_STORE_RETRY_SECONDS)

    async def _go_on_without(self, worker: WorkerLike, problem: str) -> None:
        """Gives up the worker's server for a while. The judge stops only if all are given up."""
        progress = self._progress
        is_first_time = worker not in self._given_up
        self._given_up.add(worker)
        if len(self._given_up) == len(self._workers):
            message = f"The judge {progress.judge} has no server that works. {problem}"
            self._dispatcher.stop(message if progress.graded else SetupError(message))
        elif is_first_time:
            progress.warnings.append(f"Going on without {worker.server}. {problem}")
        await asyncio.sleep(_SERVER_RETRY_SECONDS)

    async def _exchange_until_down(self, worker: WorkerLike, state: WorkerState) -> str:
        """Exchanges calls and reports with a started worker.

        It returns only if the worker's server goes down: with the reason, once all that the worker
        held is accounted for.
        """
        dispatcher = self._dispatcher
        down: str | None = None
        self._running.append(state)
        state.concurrency.worker_capacity += self._worker_capacity
        if not self._progress.serving_since:
            self._progress.serving_since = state.started_at
        try:
            while not down or state.holds_work:
                # What cannot be stored is not bought.
                may_send = not (down or self._store_error)
                calls = dispatcher.next_calls(state, self._fair_share(state) if may_send else 0)
                if not state.holds_work:
                    # An idle worker gets no exchange. One that outlived this run would take the
                    # next run's report.
                    await self._pause()
                    continue
                report = await worker.exchange(calls, self._exchange_options(is_down=bool(down)))
                self._store_errors[state] = report.store_error
                down = report.down
                if report.saved:
                    state.has_saved = True
                    self._given_up.discard(worker)
                dispatcher.apply_report(state, report)
                if self._is_done:
                    self._wake_all()
            return down
        finally:
            state.concurrency.worker_capacity -= self._worker_capacity
            self._running.remove(state)
            self._store_errors.pop(state, None)

    def _exchange_options(self, *, is_down: bool) -> ExchangeOptions:
        return ExchangeOptions(
            longest_wait=max(_POLL_SECONDS, len(self._workers) / _EXCHANGES_PER_SECOND),
            has_spare_rate=not self._dispatcher.rate_limiter.is_limiting,
            is_finishing=self._dispatcher.is_idle or is_down,
            abandon=self._abandoned_at is not None,
        )

    def _fair_share(self, state: WorkerState) -> int:
        """Returns how many calls the worker may have in flight.

        A server's workers split its concurrency limit evenly. Several servers split the last calls
        by their speeds, so that they finish together.
        """
        on_same_server = sum(other.concurrency is state.concurrency for other in self._running)
        calls = min(state.concurrency.limit / on_same_server, self._worker_capacity)
        if on_same_server < len(self._running):
            calls = min(calls, self._dispatcher.calls_left * self._share_of_speed(state))
        return math.ceil(calls)

    def _share_of_speed(self, state: WorkerState) -> float:
        """Returns the worker's part of all replies a second; an even part until all are timed."""
        if any(other.replies < _REPLIES_TO_TIME_A_SERVER for other in self._running):
            return 1 / len(self._running)
        now = clock.now()
        speeds = {other: other.replies / (now - other.started_at) for other in self._running}
        return speeds[state] / sum(speeds.values())

    async def _recover_tasks(self, state: WorkerState) -> None:
        """Sends a dead worker's tasks again, except those that are in the store.

        A worker can die between saving and reporting that it has, so only the store can tell.
        """
        self._recovering += 1
        tasks = self._dispatcher.release_lost(state)
        while tasks:
            try:
                self._dispatcher.retry_lost(tasks, await self._queue.find_stored(tasks))
                break
            except DamagedError as error:
                self._dispatcher.stop(error)
                break
            except StoreError:
                await asyncio.sleep(_STORE_RETRY_SECONDS)
        self._recovering -= 1
