"""One judge's workers at work: each asks the dispatcher for chunks until the delta is done."""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from evalcluster.cluster.exchange import ExchangeOptions, WorkerLike, WorkerLost
from evalcluster.cluster.online.dispatcher import Dispatcher, WorkerState
from evalcluster.errors import SetupError, StoreError
from evalcluster.judges.replies import ServerDown
from evalcluster.store.parts import DamagedError

_TICK = 0.05
_EXCHANGES_PER_SECOND = 400  # over all workers; Ray's own cost per call sets this
_STOCK_SECONDS = 6
_MOST_DEATHS = 5
_REST_SECONDS = 2
_TIMED_ANSWERS = 32  # enough to tell a server's speed


class OnlineRunner:
    def __init__(self, dispatcher: Dispatcher, workers: Sequence[WorkerLike], capacity: int):
        """`capacity` is how many calls one worker can have in flight."""
        self.dispatcher, self._workers, self._capacity = dispatcher, workers, capacity
        self._hands: list[WorkerState] = []  # of the workers that are up
        self._out: set[WorkerLike] = set()  # those whose server is given up for now
        self._recovering = 0
        self._ending = False
        self._store_errors: dict[Any, str | None] = {}
        self._abandoned_at: float | None = None
        self._news = asyncio.Event()  # stock has come in, or the work is over

    def interrupt(self, abandon: bool) -> None:
        self.dispatcher.stop("Interrupted.", finish_windows=not abandon)
        if abandon:
            self._abandoned_at = self._abandoned_at or time.monotonic()

    @property
    def _store_error(self) -> str | None:
        return next(filter(None, self._store_errors.values()), None)

    @property
    def _over(self) -> bool:
        if self._abandoned_at and time.monotonic() - self._abandoned_at > 5:
            return True
        held = self._recovering or any(hand.in_flight or hand.unsaved for hand in self._hands)
        return not held and self.dispatcher.exhausted

    def _wake(self) -> None:
        self._news.set()
        self._news = asyncio.Event()

    async def _pause(self) -> None:
        """A tick at most. `select` runs many short shifts, and none should wait one out."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_TICK):
                await self._news.wait()

    async def run(self) -> None:
        dispatcher = self.dispatcher
        dispatcher.tally.serving_since, shared = 0.0, dispatcher.tally.shared
        tasks = [asyncio.create_task(self._run_worker(worker)) for worker in self._workers]
        stocking = asyncio.create_task(self._keep_stocked())
        try:
            while not self._over:
                await self._pause()
                for task in (*tasks, stocking):
                    if task.done():
                        task.result()
                dispatcher.tally.shared = shared + dispatcher.supply.taken_by_others
                dispatcher.tally.waiting_for = self._waiting_for()
                if self._workers[0].server:
                    dispatcher.tally.servers_up = len({hand.room for hand in self._hands})
        finally:
            self._ending = True
            self._wake()
            for task in tasks:
                task.cancel()
            # Not cancelled: a claim written after the release would keep other jobs waiting.
            await asyncio.gather(*tasks, stocking, return_exceptions=True)
            dispatcher.tally.waiting_for, dispatcher.tally.served_until = None, time.monotonic()
            dispatcher.close()
            await dispatcher.supply.release()

    def _waiting_for(self) -> str | None:
        dispatcher = self.dispatcher
        if self._store_error:
            return f"the store; judgments in hand are held. {self._store_error}"
        if dispatcher.stopping and not dispatcher.is_trial:
            return "the calls in flight"
        if not self._hands:
            return "vLLM to start" if dispatcher.judge.is_managed else "workers to start"
        if dispatcher.quota.pace.paused_until > time.monotonic():
            return "the provider's rate limit"
        if dispatcher.idle and dispatcher.supply.unclaimed and dispatcher.supply.is_contended:
            return "another job that is judging the same queries"
        return None

    async def _keep_stocked(self) -> None:
        dispatcher, tally = self.dispatcher, self.dispatcher.tally
        rate, before, then = 0.0, tally.calls, time.monotonic()
        while not self._ending:
            if (seconds := time.monotonic() - then) > 1:
                rate, before, then = (tally.calls - before) / seconds, tally.calls, then + seconds
            wanted = max(200, 2 * dispatcher.quota.room, round(_STOCK_SECONDS * rate))
            try:
                had = dispatcher.supply.in_stock
                await dispatcher.supply.refill(0 if dispatcher.stopping else wanted)
                self._store_errors["claims"] = None
                if dispatcher.supply.in_stock > had or self._over:
                    self._wake()
            except DamagedError as error:
                dispatcher.stop(error)
            except StoreError as error:
                self._store_errors["claims"] = str(error)
                await asyncio.sleep(1)
            if not self._ending:
                await self._pause()

    async def _run_worker(self, worker: WorkerLike) -> None:
        dispatcher, supply, deaths = self.dispatcher, self.dispatcher.supply, 0
        while True:
            hand, cause = WorkerState(dispatcher.quota.rooms[worker.server]), None
            try:
                await worker.start(dispatcher.judge, supply.store, supply.prefix)
                hand.since = time.monotonic()
                if deaths < _MOST_DEATHS:
                    self._out.discard(worker)
                problem = await self._work(worker, hand)
                dispatcher.tally.outages += 1
                if (deaths := 1 if hand.has_saved else deaths + 1) >= _MOST_DEATHS:
                    await self._do_without(worker, f"It keeps failing. {problem}")
            except ServerDown as error:
                await self._do_without(worker, str(error))
            except WorkerLost as error:
                is_early = time.monotonic() - hand.since < 30 and not hand.has_saved
                if (deaths := deaths + 1 if is_early else 1) >= _MOST_DEATHS:
                    cause = SetupError(f"A worker keeps dying. {error}")
                await self._recover(hand)
            except SetupError as error:
                if isinstance(error, StoreError) and deaths:  # a restart outlasts an outage
                    await asyncio.sleep(1)
                else:
                    cause = error
            if cause:
                dispatcher.stop(cause)
                await asyncio.Future()  # until the others have saved

    async def _do_without(self, worker: WorkerLike, problem: str) -> None:
        """For a while. The judge stops only when all of its servers are out."""
        tally = self.dispatcher.tally
        is_news = worker not in self._out
        self._out.add(worker)
        if len(self._out) == len(self._workers):
            said = f"The judge {tally.judge} has no server that works. {problem}"
            self.dispatcher.stop(said if tally.graded else SetupError(said))
        elif is_news:
            tally.warnings.append(f"Going on without {worker.server}. {problem}")
        await asyncio.sleep(_REST_SECONDS)

    async def _work(self, worker: WorkerLike, hand: WorkerState) -> str:
        """Returns only if the worker's server goes down, once all that it held is accounted for."""
        dispatcher, down = self.dispatcher, None
        wait = max(_TICK, len(self._workers) / _EXCHANGES_PER_SECOND)
        self._hands.append(hand)
        dispatcher.tally.serving_since = dispatcher.tally.serving_since or hand.since
        hand.room.most += self._capacity
        try:
            while not down or hand.in_flight or hand.unsaved:
                # What cannot be stored is not bought.
                chunk = dispatcher.chunk(
                    hand, 0 if down or self._store_error else self._share(hand)
                )
                if not (hand.in_flight or hand.unsaved):
                    # So no exchange outlives its shift, to carry off the next one's report.
                    await self._pause()
                    continue
                terms = ExchangeOptions(
                    wait=wait,
                    eager=not dispatcher.quota.pace.held_back,
                    finishing=dispatcher.idle or bool(down),
                    abandon=self._abandoned_at is not None,
                )
                report = await worker.exchange(chunk, terms)
                self._store_errors[hand], down = report.store_error, report.down
                if report.saved:
                    hand.has_saved = True
                    self._out.discard(worker)
                dispatcher.apply_report(hand, report)
                if self._over:
                    self._wake()
            return down
        finally:
            hand.room.most -= self._capacity
            self._hands.remove(hand)
            self._store_errors.pop(hand, None)

    def _share(self, hand: WorkerState) -> int:
        """How many calls it may hold. The last ones go by speed, so that servers end together."""
        sharing = sum(other.room is hand.room for other in self._hands)
        share = min(hand.room.limit / sharing, self._capacity)
        if sharing < len(self._hands):
            now, part = time.monotonic(), 1 / len(self._hands)
            if all(other.answers >= _TIMED_ANSWERS for other in self._hands):
                rates = {other: other.answers / (now - other.since) for other in self._hands}
                part = rates[hand] / sum(rates.values())
            share = min(share, self.dispatcher.calls_left * part)
        return math.ceil(share)

    async def _recover(self, hand: WorkerState) -> None:
        """A worker can die between saving and saying so, so the store has the last word."""
        dispatcher = self.dispatcher
        self._recovering += 1
        tasks = dispatcher.release_lost(hand)
        while tasks:
            try:
                dispatcher.take_back(tasks, await dispatcher.supply.stored(tasks))
                break
            except DamagedError as error:
                dispatcher.stop(error)
                break
            except StoreError:
                await asyncio.sleep(1)
        self._recovering -= 1
