"""The pool: the union of the systems' runs down to a depth."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from hashlib import sha256

import numpy as np
import polars as pl

from evalcluster.errors import SetupError, counted, examples
from evalcluster.inputs.files import shown
from evalcluster.inputs.runs import Run, stretches
from evalcluster.inputs.union import Top, distinct_pairs, order_by_id
from evalcluster.matching import keys_of
from evalcluster.stats.rankings import Rankings

IDS = ["query_id", "doc_id"]
TEXTS = ["query_hash", "doc_hash"]


@dataclass(frozen=True)
class Pool:
    """Everything is sorted by name or id, so the order of adding systems leaves no trace."""

    systems: list[str]
    queries: list[str]
    pairs: pl.DataFrame  # query_id, doc_id and, once texts are read, query_hash and doc_hash
    ranks: pl.DataFrame  # system, rank and pair: positions in `systems` and `pairs`
    notes: list[str]
    tags: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by tag, then query id

    def rankings(self, unpooled: pl.Series | None = None) -> Rankings:
        """As arrays. `unpooled` has the query ids of other pairs, to follow the pool's own."""
        own = self.pairs["query_id"]
        ids, sizes = stretches(own if unpooled is None else pl.concat([own, unpooled]))
        places = ids.cast(pl.Enum(self.queries)).to_physical().to_numpy().astype(np.int32)
        pair_query = np.repeat(places, sizes)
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
        numbers = {self.systems.index(name): number for number, name in enumerate(names)}
        ranks = self.ranks.filter(
            self.pairs["query_id"].is_in(asked).gather(self.ranks["pair"]),
            pl.col("system").is_in(list(numbers)),
            pl.col("rank") <= depth if depth else True,
        )
        pairs = self.pairs[ranks["pair"].unique().sort()]
        ranks = ranks.with_columns(
            pl.col("system").replace_strict(numbers, return_dtype=pl.UInt32),
            pl.col("pair").rank("dense") - 1,
        )
        return Pool(names, asked, pairs, ranks, self.notes, self.tags)

    @property
    def content(self) -> list[int]:
        """Changes with any pair, text or rank."""
        return [int(rows.hash_rows().sum()) for rows in (self.pairs, self.ranks)]

    @property
    def answered(self) -> list[str]:
        """The queries that have pairs. On the others, every judge scores every system 0."""
        return self.pairs["query_id"].unique(maintain_order=True).to_list()

    def shuffled_queries(self, seed: int) -> list[str]:
        """A larger sample extends a smaller one, and adding queries reorders none."""
        return sorted(self.answered, key=lambda id_: sha256(f"{seed} {id_}".encode()).digest())

    def systems_with(self, doc_ids: Collection[str]) -> list[str]:
        holds = self.pairs["doc_id"].is_in(list(doc_ids)).gather(self.ranks["pair"])
        return [self.systems[index] for index in self.ranks["system"].filter(holds).unique().sort()]


def build_pool(
    runs: Mapping[str, Run],
    queries: Sequence[str] | None,
    source: str,
    depth: int | None,
    cutoffs: Collection[int],
    by_id: bool = True,
) -> Pool:
    """Pools named runs on `queries` (read from `source`), or on all that they have.

    Scores do not depend on the order of a query's pairs, and without `by_id` they have none.
    """
    systems = sorted(runs)
    listed = {name: stretches(runs[name].results["query_id"]) for name in systems}
    given = pl.concat(ids for ids, _ in listed.values()).unique() if queries is None else queries
    asked = pl.Series("query_id", given, pl.String).unique().sort()
    known = pl.Enum(asked)

    def top(system: str) -> tuple[Top, list[tuple[str, str]]]:
        run, (ids, sizes) = runs[system].results, listed[system]
        query, remarks = ids.cast(known, strict=False).to_physical(), list(runs[system].remarks)
        if len(others := ids.filter(query.is_null())) == len(ids):
            raise SetupError(
                f"{shown(runs[system].source)} shares no query with {shown(source)}: the run has "
                f"{examples(others)} and the other has {examples(queries or [])}. "
                "Do they spell query ids alike?"
            )
        if len(others):
            remarks.append((_OTHERS.format(shown(source)), _some(others)))
        own = np.repeat(query.cast(pl.Int32).fill_null(-1).to_numpy(), sizes)
        rank = run["rank"].to_numpy()
        split = rank[run["tied"].to_numpy() & (own >= 0)] - 1  # cut-offs between equal scores
        for cutoff in sorted(cutoffs):
            if count := int((split == cutoff).sum()):
                remarks.append((_TIES.format(cutoff), counted(count, "query", "queries")))
        if len(ids) - len(others) < len(asked):
            remarks.append((_UNANSWERED, _some(asked.filter(~asked.is_in(ids.implode())))))
        rows = np.flatnonzero((own >= 0) & (rank <= (depth or np.inf)))
        rows = rows[np.argsort(own[rows], kind="stable")]
        doc_id, rows = run["doc_id"], rows.astype(np.uint32)
        return Top(own[rows], rank[rows], keys_of(doc_id)[rows], rows, doc_id), remarks

    with ThreadPoolExecutor(4) as threads:
        tops, remarks = zip(*threads.map(top, systems), strict=True)
    query, doc_id, pair = distinct_pairs(tops, len(asked))
    pairs = pl.DataFrame([asked.gather(query), doc_id])
    if by_id:
        order = order_by_id(query, doc_id)
        places = np.empty(len(order), np.uint32)
        places[order] = np.arange(len(order))
        pairs, pair = pairs[order], places[pair]
    system = np.repeat(np.arange(len(tops), dtype=np.uint32), [len(top.rank) for top in tops])
    rank = np.concatenate([top.rank for top in tops])
    ranks = pl.DataFrame({"system": system, "rank": rank, "pair": pair.view(np.uint32)})
    notes = _notes(systems, remarks)
    return Pool(systems, asked.to_list(), pairs, ranks, notes)


_OTHERS = "Queries that are not in {} are left out"
_TIES = "Scores are equal across the cut-off, so document ids decided the top {}"
_UNANSWERED = "Unanswered queries score 0"


def _some(ids: Collection[str] | pl.Series) -> str:
    return f"{len(ids):,}: {examples(ids)}"


def _notes(systems: Sequence[str], remarks: Sequence[list[tuple[str, str]]]) -> list[str]:
    """One note for each kind of remark, however many systems it concerns."""
    by_kind = defaultdict(list)
    for system, noted in zip(systems, remarks, strict=True):
        for kind, detail in noted:
            by_kind[kind].append(f"{system} ({detail})")
    return [
        f"{kind}: {'; '.join(found[:5])}"
        + (f"; and {counted(len(found) - 5, 'more system')}." if len(found) > 5 else ".")
        for kind, found in by_kind.items()
    ]
