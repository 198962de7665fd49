"""The pool: the union of the systems' runs down to a depth."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256

import numpy as np
import polars as pl

from evalcluster.errors import SetupError, suggest
from evalcluster.inputs.notes import Note
from evalcluster.inputs.ranking import ranks
from evalcluster.matching import Flags, Rows, distinct, places_among
from evalcluster.pool.top_results import TopResults
from evalcluster.pool.union import distinct_pairs
from evalcluster.stats.rankings import Rankings

IDS = ["query_id", "doc_id"]


@dataclass(frozen=True)
class Pool:
    """Everything is sorted by name or id, so the order of adding systems leaves no trace."""

    systems: list[str]
    queries: list[str]
    pairs: pl.DataFrame  # query_id, doc_id and, once texts are read, query_hash and doc_hash
    ranks: pl.DataFrame  # system, rank and pair: positions in `systems` and `pairs`
    notes: list[Note]
    tags: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by tag, then query id

    def rankings(self) -> Rankings:
        pair_query = places_among(self.pairs["query_id"], self.queries)
        system, rank, pair = (self.ranks[name].to_numpy() for name in ("system", "rank", "pair"))
        lists = system.view(np.int32) * np.int32(len(self.queries)) + pair_query.take(pair)
        return Rankings(len(self.systems), len(self.queries), lists, rank, pair, pair_query)

    def narrowed(
        self,
        systems: Collection[str] | None = None,
        queries: Collection[str] | None = None,
        depth: int | None = None,
    ) -> "Pool":
        """The pool that a study of fewer systems or queries, or of less depth, would have."""
        names, asked = sorted(systems or self.systems), sorted(queries or self.queries)
        system, rank, pair = (self.ranks[name].to_numpy() for name in ("system", "rank", "pair"))
        is_named = np.array([name in names for name in self.systems])
        is_kept = self.pairs["query_id"].is_in(asked).to_numpy().take(pair) & is_named.take(system)
        kept = np.flatnonzero(is_kept & (rank <= depth) if depth else is_kept)
        is_pooled = np.zeros(self.pairs.height, bool)
        is_pooled[pair[kept]] = True

        def renumbered(rows: Rows, is_left: Flags) -> Rows:
            return np.cumsum(is_left, dtype=np.uint32).take(rows[kept]) - np.uint32(1)

        results = pl.DataFrame(
            {
                "system": renumbered(system, is_named),
                "rank": rank[kept],
                "pair": renumbered(pair, is_pooled),
            }
        )
        return Pool(names, asked, self.pairs.filter(is_pooled), results, self.notes, self.tags)

    @property
    def content(self) -> list[int]:
        """Changes with any pair, text or rank."""
        return [int(rows.hash_rows().sum()) for rows in (self.pairs, self.ranks)]

    @property
    def answered(self) -> list[str]:
        """The queries that have pairs. On the others, every judge scores every system 0."""
        return distinct(self.pairs["query_id"]).to_list()

    def shuffled_queries(self, seed: int) -> list[str]:
        """A larger sample extends a smaller one, and adding queries reorders none."""
        return sorted(self.answered, key=lambda id_: sha256(f"{seed} {id_}".encode()).digest())

    def require(self, systems: Iterable[str]) -> None:
        for name in (name for name in systems if name not in self.systems):
            raise SetupError(f"The study has no system {name}. {suggest(name, self.systems)}")

    def systems_with(self, doc_ids: Collection[str]) -> list[str]:
        holds = self.pairs["doc_id"].is_in(list(doc_ids)).gather(self.ranks["pair"])
        return [self.systems[index] for index in self.ranks["system"].filter(holds).unique().sort()]


def build_pool(tops: TopResults) -> Pool:
    query, doc_id, pair = distinct_pairs(tops.each)
    pairs = pl.DataFrame([pl.Series("query_id", tops.queries, pl.String).gather(query), doc_id])
    sizes = np.stack([top.size for top in tops.each])
    system = np.repeat(np.arange(len(sizes), dtype=np.uint32), sizes.sum(axis=1))
    results = pl.DataFrame({"system": system, "rank": ranks(sizes.ravel()), "pair": pair})
    return Pool(tops.systems, tops.queries, pairs, results, tops.notes)
