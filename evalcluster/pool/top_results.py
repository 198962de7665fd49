"""Each system's results on the queries that count, down to a depth; and what is worth noting."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from evalcluster.errors import SetupError, counted, examples
from evalcluster.inputs.ranking import Remark, Run, starts
from evalcluster.inputs.sources import shown
from evalcluster.matching import Rows

_OTHERS = "Queries that are not in {} are left out"
_TIES = "Scores are equal across the cut-off, so document ids decided the top {}"
_UNANSWERED = "Unanswered queries score 0"


class SystemTopResults(NamedTuple):
    """For each query, where its list starts among the run's results and how much of it counts."""

    run: Run
    start: Rows
    size: Rows

    def results(self, queries: slice = slice(None)) -> Rows:
        """By query, and then by rank."""
        start, size = self.start[queries], self.size[queries]
        return np.arange(size.sum()) + np.repeat(start - starts(size), size)


@dataclass(frozen=True)
class TopResults:
    """Sorted by name and by id, so the order of adding systems leaves no trace."""

    systems: list[str]
    queries: list[str]
    each: list[SystemTopResults]
    notes: list[str]


def top_results_of(
    runs: Mapping[str, Run],
    queries: Sequence[str] | None,
    source: str,
    depth: int | None,
    cutoffs: Collection[int],
) -> TopResults:
    """On `queries`, which were read from `source`; or on all that the runs have."""
    systems = sorted(runs)
    given = pl.concat(run.query_ids for run in runs.values()) if queries is None else queries
    asked = pl.Series("query_id", given, pl.String).unique().sort()
    known, each, remarks = pl.Enum(asked), [], []
    for run in (runs[system] for system in systems):
        query = run.query_ids.cast(known, strict=False).to_physical()
        is_asked, said = query.is_not_null().to_numpy(), list(run.remarks)
        if not is_asked.any():
            raise SetupError(
                f"{shown(run.source)} shares no query with {shown(source)}: the run has "
                f"{examples(run.query_ids)} and the other has {examples(queries or [])}. "
                "Do they spell query ids alike?"
            )
        if not is_asked.all():
            said.append((_OTHERS.format(shown(source)), _some(run.query_ids.filter(~is_asked))))
        start, size = np.zeros((2, len(asked)), np.int64)
        own = query.drop_nulls().to_numpy()
        start[own], size[own] = starts(run.sizes)[is_asked], run.sizes[is_asked]
        for cutoff in sorted(cutoffs):
            if count := int(run.tied[start[size > cutoff] + cutoff].sum()):
                said.append((_TIES.format(cutoff), counted(count, "query", "queries")))
        if not size.all():
            said.append((_UNANSWERED, _some(asked.filter(size == 0))))
        each.append(SystemTopResults(run, start, np.minimum(size, depth) if depth else size))
        remarks.append(said)
    return TopResults(systems, asked.to_list(), each, _notes(systems, remarks))


def _some(ids: pl.Series) -> str:
    return f"{len(ids):,}: {examples(ids)}"


def _notes(systems: Sequence[str], remarks: Sequence[list[Remark]]) -> list[str]:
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
