"""Each system's results on the queries that count, down to a depth; and what is worth noting."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from evalcluster.errors import SetupError, counted, examples
from evalcluster.inputs.notes import Note, NoteKind, Remark, merge_remarks
from evalcluster.inputs.ranking import Run, starts
from evalcluster.inputs.sources import shown
from evalcluster.matching import Rows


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
    notes: list[Note]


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
            said.append(
                Remark(
                    NoteKind.UNKNOWN_QUERIES, _some(run.query_ids.filter(~is_asked)), shown(source)
                )
            )
        start, size = np.zeros((2, len(asked)), np.int64)
        own = query.drop_nulls().to_numpy()
        start[own], size[own] = starts(run.sizes)[is_asked], run.sizes[is_asked]
        for cutoff in sorted(cutoffs):
            if count := int(run.tied[start[size > cutoff] + cutoff].sum()):
                said.append(
                    Remark(NoteKind.TIES_AT_CUTOFF, counted(count, "query", "queries"), str(cutoff))
                )
        if not size.all():
            said.append(Remark(NoteKind.UNANSWERED_QUERIES, _some(asked.filter(size == 0))))
        each.append(SystemTopResults(run, start, np.minimum(size, depth) if depth else size))
        remarks.append(said)
    return TopResults(
        systems, asked.to_list(), each, merge_remarks(dict(zip(systems, remarks, strict=True)))
    )


def _some(ids: pl.Series) -> str:
    return f"{len(ids):,}: {examples(ids)}"
