"""The delta, handed out query by query, each once it is claimed and checked against the store."""

import asyncio
import random
import time
from collections import Counter, deque
from collections.abc import Collection, Iterator
from dataclasses import replace

import polars as pl

from evalcluster.cluster.request import JudgingRequest
from evalcluster.cluster.tasks import ROW, Task
from evalcluster.store.claims import RENEW_SECONDS, Claims
from evalcluster.store.schema import HASHES


class PairQueue:
    def __init__(self, order: JudgingRequest, job: str) -> None:
        """The delta's rows get their texts once claimed, and become Python objects once taken."""
        self._order, delta, stored_judgments = order, order.delta, order.stored_judgments
        self._claims = Claims(
            stored_judgments.store, stored_judgments.checkpoint, job, stored_judgments.prefix
        )
        self.store, self.prefix = stored_judgments.store.location, stored_judgments.prefix
        self._unclaimed = {query: (start, size) for query, start, size in _stretches(delta)}
        self._ready: deque[tuple[str, Iterator[Task]]] = deque()
        self._unsaved: Counter[str] = Counter()  # by claimed query
        self._troubled: set[str] = set()
        self._renewed = self._next_try = 0.0
        self.is_contended = False  # the latest claim met another job's
        self.in_stock = 0
        self.taken_by_others = 0

    @property
    def unclaimed(self) -> bool:
        return bool(self._unclaimed)

    def take(self) -> Task | None:
        if self._unclaimed and self._only_trouble and time.monotonic() >= self._next_try:
            return None  # another query is about to be claimed
        while self._ready:
            if task := next(self._ready[0][1], None):
                self.in_stock -= 1
                return task
            self._ready.popleft()
        return None

    def saved(self, task: Task) -> None:
        self._unsaved[task.pair.query_hash] -= 1

    def put_off(self, query: str) -> None:
        """Moves a troublesome query behind the others, claiming another if need be."""
        self._troubled.add(query)
        if self._ready and self._ready[0][0] == query:
            self._ready.rotate(-1)

    @property
    def _only_trouble(self) -> bool:
        return bool(self._ready) and all(query in self._troubled for query, _ in self._ready)

    async def stored(self, tasks: Collection[Task]) -> set[tuple[str, str]]:
        pairs = pl.DataFrame([task.pair[:2] for task in tasks], HASHES, orient="row")
        return set(pairs.filter(await self._were_tried(pairs)).iter_rows())

    async def _were_tried(self, pairs: pl.DataFrame) -> pl.Series:
        """Whether each is in the store by now, or in an open batch."""
        await asyncio.to_thread(self._order.stored_judgments.refresh, recent_only=True)
        return await asyncio.to_thread(self._order.stored_judgments.are_judged_or_batched, pairs)

    async def refill(self, wanted: int) -> None:
        """Keeps the claims alive, and claims more when under half of `wanted` pairs are left."""
        now = time.monotonic()
        short = self.in_stock < wanted / 2 or (wanted and self._only_trouble)
        if short and self._unclaimed and now >= self._next_try:
            await self._claim(wanted)
        elif now - self._renewed > RENEW_SECONDS:
            await self._publish([])

    async def _claim(self, wanted: int) -> None:
        if time.monotonic() - self._renewed > RENEW_SECONDS:
            await self._publish([])
        theirs = await asyncio.to_thread(self._claims.others)
        chosen, pairs = [], 0
        for query, (_, size) in self._unclaimed.items():
            if query not in theirs:
                chosen.append(query)
                pairs += size
                if pairs >= wanted:
                    break
        won = []
        if chosen:
            await self._publish(chosen)
            theirs = await asyncio.to_thread(self._claims.others)
            won = [query for query in chosen if query not in theirs]
        if won:
            await self._stock(won)
        self.is_contended = len(won) < len(chosen) or not chosen
        if self.is_contended:
            # Both jobs may have stepped back. A random wait lets one of them go first.
            await self._publish([])
            self._next_try = time.monotonic() + random.uniform(0.1, 0.8)

    async def _stock(self, queries: list[str]) -> None:
        claimed = pl.concat(self._order.delta.slice(*self._unclaimed[query]) for query in queries)
        fresh = claimed.filter(~await self._were_tried(claimed))
        rows = (await asyncio.to_thread(self._order.with_texts, fresh)).select(ROW)
        for query in queries:
            del self._unclaimed[query]
        self.taken_by_others += claimed.height - fresh.height
        self.in_stock += fresh.height
        for query, start, size in _stretches(fresh):
            self._unsaved[query], own = size, rows.slice(start, size).iter_rows()
            self._ready.append((query, (Task.of(row, self._order.judge) for row in own)))
        self._ready = deque(sorted(self._ready, key=lambda lot: lot[0] in self._troubled))

    async def _publish(self, wanted: list[str]) -> None:
        self._unsaved = +self._unsaved  # drops the queries that are done
        await asyncio.to_thread(self._claims.publish, [*self._unsaved, *wanted])
        self._renewed = time.monotonic()

    async def release(self) -> None:
        # The delta can be a gigabyte, and cancelled tasks keep this until a full collection.
        self._order = replace(self._order, delta=self._order.delta.clear())
        await asyncio.to_thread(self._claims.release)


def _stretches(delta: pl.DataFrame) -> Iterator[tuple[str, int, int]]:
    """Each query, with where its rows start and how many they are."""
    start = 0
    for size, query in delta["query_hash"].rle().struct.unnest().iter_rows():
        yield query, start, size
        start += size
