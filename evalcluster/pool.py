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
from evalcluster.inputs.runs import Run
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

    def rankings(self, pairs: pl.DataFrame | None = None) -> Rankings:
        """As arrays. `pairs` may be the pool's own followed by others that have grades."""
        query_ids = (self.pairs if pairs is None else pairs)["query_id"]
        pair_query = query_ids.cast(pl.Enum(self.queries)).to_physical().to_numpy().astype(np.int32)
        system, rank, pair = (self.ranks[name].to_numpy() for name in ("system", "rank", "pair"))
        lists = system.astype(np.int64) * len(self.queries) + pair_query[pair]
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
) -> Pool:
    """Pools named runs on `queries` (read from `source`), or on all that they have."""
    systems = sorted(runs)
    wanted = None if queries is None else pl.Series(queries).implode()

    def top(system: str) -> tuple[pl.DataFrame, list[tuple[str, str]]]:
        run, remarks = runs[system].results, list(runs[system].remarks)
        if wanted is not None:
            known = run["query_id"].is_in(wanted)
            others = run["query_id"].filter(~known).unique(maintain_order=True)
            if not known.any():
                file = runs[system].source
                raise SetupError(
                    f"{shown(file)} shares no query with {shown(source)}: the run has "
                    f"{examples(others)} and the other has {examples(queries or [])}. "
                    "Do they spell query ids alike?"
                )
            if len(others):
                remarks.append((_OTHERS.format(shown(source)), _some(others)))
                run = run.filter(known)
        split = run["rank"].filter(run["tied"]) - 1  # cut-offs that fall between equal scores
        for cutoff in sorted(cutoffs):
            if count := int((split == cutoff).sum()):
                remarks.append((_TIES.format(cutoff), counted(count, "query", "queries")))
        if depth is not None:
            run = run.filter(pl.col("rank") <= depth)
        return run.select(*IDS, "rank"), remarks

    with ThreadPoolExecutor(4) as threads:
        tops, remarks = zip(*threads.map(top, systems), strict=True)
    answered = [set(run.filter(pl.col("rank") == 1)["query_id"]) for run in tops]
    everything = set.union(*answered) if queries is None else set(queries)
    for noted, ids in zip(remarks, answered, strict=True):
        if unanswered := sorted(everything - ids):
            noted.append((_UNANSWERED, _some(unanswered)))

    results = pl.concat(
        run.with_columns(system=pl.lit(index, pl.UInt32)) for index, run in enumerate(tops)
    )
    # Whole numbers in the order of the ids sort far faster than the ids do.
    names = {side: results[side].unique().sort() for side in IDS}
    query, doc = (results[side].cast(pl.Enum(names[side])).to_physical().to_numpy() for side in IDS)
    width = np.int64(len(names["doc_id"]))
    keys, pair = np.unique(query * width + doc, return_inverse=True)
    pairs = pl.DataFrame([names["query_id"][keys // width], names["doc_id"][keys % width]])
    ranks = results.with_columns(pair=pl.Series(pair, dtype=pl.UInt32))
    notes = _notes(systems, remarks)
    return Pool(systems, sorted(everything), pairs, ranks.select("system", "rank", "pair"), notes)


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
