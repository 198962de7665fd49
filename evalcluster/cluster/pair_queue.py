"""The queue of a delta's pairs. It claims them query by query, so that no two jobs buy one pair."""

import asyncio
import random
from collections import Counter, deque
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from evalcluster.cluster import clock
from evalcluster.cluster.request import JudgingRequest
from evalcluster.cluster.tasks import TASK_COLUMNS, PairTask
from evalcluster.store.claims import RENEW_SECONDS, Claims
from evalcluster.store.schema import HASHES

# After meeting another job's claim, the next try comes at a random time in this range.
_CONTENTION_WAIT_SECONDS = (0.1, 0.8)


class _RowRange(NamedTuple):
    start: int
    size: int


class _ReadyQuery(NamedTuple):
    query_hash: str
    tasks: Iterator[PairTask]  # those that have not been taken yet


class PairQueue:
    """Yields a request's pairs as tasks.

    `refill` claims some queries in the store, drops the pairs that another job has judged
    meanwhile, and loads the texts of the rest. These are then ready to `take`. A row becomes a
    Python object only when it is taken, since a delta can have millions.
    """

    def __init__(self, request: JudgingRequest, job: str) -> None:
        self._request = request
        judgments = request.stored_judgments
        self.store_location = judgments.store.location
        self.store_prefix = judgments.prefix
        self.ready_pairs = 0  # claimed, and not taken yet
        self.judged_by_others = 0  # pairs that another job had judged by the time of our claim
        self.is_contended = False  # whether the latest claim met another job's

        self._claims = Claims(judgments.store, judgments.checkpoint, job, judgments.prefix)
        self._claims_renewed_at = 0.0
        self._next_claim_at = 0.0
        # Queries are named by their hashes.
        self._unclaimed = _rows_by_query(request.delta)
        self._ready: deque[_ReadyQuery] = deque()
        self._unsaved_pairs: Counter[str] = Counter()  # a query stays claimed until it has none
        self._postponed: set[str] = set()

    @property
    def has_unclaimed(self) -> bool:
        return bool(self._unclaimed)

    @property
    def _has_only_postponed(self) -> bool:
        return bool(self._ready) and all(
            query.query_hash in self._postponed for query in self._ready
        )

    def take(self) -> PairTask | None:
        """Returns the next task, or None if none is ready."""
        if self._unclaimed and self._has_only_postponed and clock.now() >= self._next_claim_at:
            return None  # another query is about to be claimed, and it goes first
        while self._ready:
            if task := next(self._ready[0].tasks, None):
                self.ready_pairs -= 1
                return task
            self._ready.popleft()
        return None

    def mark_saved(self, task: PairTask) -> None:
        """Notes that the task's row is in the store, so that it no longer needs our claim."""
        self._unsaved_pairs[task.pair.query_hash] -= 1

    def postpone(self, query_hash: str) -> None:
        """Moves a query whose pairs fail behind the others. If it is alone, another is claimed."""
        self._postponed.add(query_hash)
        if self._ready and self._ready[0].query_hash == query_hash:
            self._ready.rotate(-1)

    async def find_stored(self, tasks: Collection[PairTask]) -> set[tuple[str, str]]:
        """Returns the hashes of those of the tasks' pairs that are in the store by now."""
        pairs = pl.DataFrame([task.pair.hashes for task in tasks], HASHES, orient="row")
        return set(pairs.filter(await self._are_judged_or_batched(pairs)).iter_rows())

    async def _are_judged_or_batched(self, pairs: pl.DataFrame) -> pl.Series:
        """Returns whether each pair is in the store by now, or in an open batch."""
        judgments = self._request.stored_judgments
        await asyncio.to_thread(judgments.refresh, recent_only=True)
        return await asyncio.to_thread(judgments.are_judged_or_batched, pairs)

    async def refill(self, wanted_pairs: int) -> None:
        """Claims more queries if under half of `wanted_pairs` are ready, and renews the claims."""
        now = clock.now()
        is_short = self.ready_pairs < wanted_pairs / 2
        needs_more = is_short or (wanted_pairs > 0 and self._has_only_postponed)
        if needs_more and self._unclaimed and now >= self._next_claim_at:
            await self._claim(wanted_pairs)
        else:
            await self._renew_claims_if_due()

    async def _claim(self, wanted_pairs: int) -> None:
        """Claims about `wanted_pairs`, by the protocol that `store.claims` describes."""
        await self._renew_claims_if_due()
        claimed_by_others = await asyncio.to_thread(self._claims.others)
        chosen = self._choose_queries(wanted_pairs, claimed_by_others)
        won = []
        if chosen:
            await self._publish_claims(chosen)
            claimed_by_others = await asyncio.to_thread(self._claims.others)
            won = [query for query in chosen if query not in claimed_by_others]
        if won:
            await self._make_ready(won)
        self.is_contended = len(won) < len(chosen) or not chosen
        if self.is_contended:
            # Both jobs may have stepped back. A random wait lets one of them go first.
            await self._publish_claims([])
            self._next_claim_at = clock.now() + random.uniform(*_CONTENTION_WAIT_SECONDS)

    def _choose_queries(self, wanted_pairs: int, claimed_by_others: set[str]) -> list[str]:
        """Returns the first free queries, as many as it takes to make up `wanted_pairs`."""
        chosen = []
        pairs = 0
        for query, rows in self._unclaimed.items():
            if query not in claimed_by_others:
                chosen.append(query)
                pairs += rows.size
                if pairs >= wanted_pairs:
                    break
        return chosen

    async def _make_ready(self, queries: list[str]) -> None:
        """Queues those pairs of the newly claimed queries that nobody has judged meanwhile."""
        claimed = pl.concat(self._request.delta.slice(*self._unclaimed[query]) for query in queries)
        unjudged = claimed.filter(~await self._are_judged_or_batched(claimed))
        with_texts = await asyncio.to_thread(self._request.with_texts, unjudged)
        task_rows = with_texts.select(TASK_COLUMNS)
        for query in queries:
            del self._unclaimed[query]
        self.judged_by_others += claimed.height - unjudged.height
        self.ready_pairs += unjudged.height
        judge = self._request.judge
        for query, rows in _rows_by_query(unjudged).items():
            self._unsaved_pairs[query] = rows.size
            tasks = (PairTask.from_row(row, judge) for row in task_rows.slice(*rows).iter_rows())
            self._ready.append(_ReadyQuery(query, tasks))
        postponed_last = sorted(self._ready, key=lambda ready: ready.query_hash in self._postponed)
        self._ready = deque(postponed_last)

    async def _renew_claims_if_due(self) -> None:
        if clock.now() - self._claims_renewed_at > RENEW_SECONDS:
            await self._publish_claims([])

    async def _publish_claims(self, new_queries: list[str]) -> None:
        """Publishes our claim on the queries that have unsaved pairs, and on `new_queries`."""
        self._unsaved_pairs = +self._unsaved_pairs  # drops the queries whose count is zero
        await asyncio.to_thread(self._claims.publish, [*self._unsaved_pairs, *new_queries])
        self._claims_renewed_at = clock.now()

    async def release(self) -> None:
        """Gives up all claims, and the delta."""
        # The delta can be a gigabyte, and cancelled asyncio tasks keep this object alive until
        # the next full garbage collection.
        self._request = replace(self._request, delta=self._request.delta.clear())
        await asyncio.to_thread(self._claims.release)


def _rows_by_query(delta: pl.DataFrame) -> dict[str, _RowRange]:
    """Returns the rows of each query, in a frame that is grouped by query."""
    ranges = {}
    start = 0
    for size, query in delta["query_hash"].rle().struct.unnest().iter_rows():
        ranges[query] = _RowRange(start, size)
        start += size
    return ranges
