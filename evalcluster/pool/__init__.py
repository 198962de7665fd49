"""The pool: the distinct (query, document) pairs in the systems' runs, down to a depth."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256

import numpy as np
import polars as pl

from evalcluster.errors import SetupError, suggest
from evalcluster.inputs.notes import Note
from evalcluster.inputs.ranking import ranks
from evalcluster.matching import Flags, Rows, distinct, indices_in
from evalcluster.pool.top_results import TopResults
from evalcluster.pool.union import distinct_pairs
from evalcluster.stats.rankings import Rankings


@dataclass(frozen=True)
class Pool:
    """The pairs to judge, and where each system ranks them.

    Everything is sorted by name or by id, so the order in which systems were added does not show.
    """

    systems: list[str]
    queries: list[str]
    pairs: pl.DataFrame  # query_id, doc_id and, once texts are read, query_hash and doc_hash
    ranks: pl.DataFrame  # a row for each result: its rank, and its index in `systems` and `pairs`
    notes: list[Note]
    tags: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by tag, then query id

    def _result_arrays(self) -> tuple[Rows, Rows, Rows]:
        """Returns the system, the rank and the pair of each result."""
        system, rank, pair = (self.ranks[name].to_numpy() for name in ("system", "rank", "pair"))
        return system, rank, pair

    def rankings(self) -> Rankings:
        """Returns the pool as the arrays that metrics are computed from."""
        pair_query = indices_in(self.pairs["query_id"], self.queries)
        system, rank, pair = self._result_arrays()
        lists = system.view(np.int32) * np.int32(len(self.queries)) + pair_query.take(pair)
        return Rankings(len(self.systems), len(self.queries), lists, rank, pair, pair_query)

    def narrowed(
        self,
        systems: Collection[str] | None = None,
        queries: Collection[str] | None = None,
        depth: int | None = None,
    ) -> "Pool":
        """Returns the pool that a study of fewer systems or queries, or less depth, would have."""
        systems = sorted(systems or self.systems)
        queries = sorted(queries or self.queries)
        system, rank, pair = self._result_arrays()
        is_system_kept = np.array([name in systems for name in self.systems])
        is_query_kept = self.pairs["query_id"].is_in(queries).to_numpy()  # for each pair
        is_result_kept = is_query_kept.take(pair) & is_system_kept.take(system)
        if depth:
            is_result_kept &= rank <= depth
        kept = np.flatnonzero(is_result_kept)
        is_pair_kept = np.zeros(self.pairs.height, bool)
        is_pair_kept[pair[kept]] = True
        results = pl.DataFrame(
            {
                "system": _renumber(system[kept], is_system_kept),
                "rank": rank[kept],
                "pair": _renumber(pair[kept], is_pair_kept),
            }
        )
        pairs = self.pairs.filter(is_pair_kept)
        return Pool(systems, queries, pairs, results, self.notes, self.tags)

    @property
    def checksum(self) -> list[int]:
        """A checksum that changes with any pair, text or rank."""
        return [int(rows.hash_rows().sum()) for rows in (self.pairs, self.ranks)]

    @property
    def answered_queries(self) -> list[str]:
        """The queries that have pairs. On the others, every judge scores every system 0."""
        return distinct(self.pairs["query_id"]).to_list()

    def shuffled_queries(self, seed: int) -> list[str]:
        """Returns the answered queries in a random order, to take a sample from the start of.

        They are sorted by hash, so a larger sample extends a smaller one, and adding queries to
        the study leaves the others in the same order.
        """
        return sorted(
            self.answered_queries, key=lambda id_: sha256(f"{seed} {id_}".encode()).digest()
        )

    def require(self, systems: Iterable[str]) -> None:
        """Raises an error for the first of these names that is not one of the pool's systems."""
        for name in systems:
            if name not in self.systems:
                raise SetupError(f"The study has no system {name}. {suggest(name, self.systems)}")

    def systems_with(self, doc_ids: Collection[str]) -> list[str]:
        """Returns the systems that retrieved any of these documents."""
        is_match = self.pairs["doc_id"].is_in(list(doc_ids)).gather(self.ranks["pair"])
        indexes = self.ranks["system"].filter(is_match).unique().sort()
        return [self.systems[index] for index in indexes]


def _renumber(indexes: Rows, is_kept: Flags) -> Rows:
    """Returns what indexes into a list become when only some of its items are kept."""
    return np.cumsum(is_kept, dtype=np.uint32).take(indexes) - np.uint32(1)


def build_pool(tops: TopResults) -> Pool:
    """Returns the pool of the systems' top results, by ids alone."""
    pair_query, doc_id, result_pair = distinct_pairs(tops.by_system)
    query_id = pl.Series("query_id", tops.queries, pl.String).gather(pair_query)
    sizes = np.stack([top.size for top in tops.by_system])
    system = np.repeat(np.arange(len(sizes), dtype=np.uint32), sizes.sum(axis=1))
    results = pl.DataFrame({"system": system, "rank": ranks(sizes.ravel()), "pair": result_pair})
    return Pool(tops.systems, tops.queries, pl.DataFrame([query_id, doc_id]), results, tops.notes)
