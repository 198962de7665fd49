"""Cuts each system's run to the queries that count and to a depth, and notes what is unusual."""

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
    """The part of one system's run that counts."""

    run: Run
    start: Rows  # for each query, where its list starts among the run's results
    size: Rows  # for each query, how many of its results count

    def results(self, queries: slice = slice(None)) -> Rows:
        """Returns the indexes of the results that count, by query and then by rank."""
        start = self.start[queries]
        size = self.size[queries]
        return np.arange(size.sum()) + np.repeat(start - starts(size), size)


@dataclass(frozen=True)
class TopResults:
    """All systems' top results, sorted by name and by id so that the order of adding is lost."""

    systems: list[str]
    queries: list[str]
    by_system: list[SystemTopResults]  # in the order of `systems`
    notes: list[Note]


def top_results_of(
    runs: Mapping[str, Run],
    queries: Sequence[str] | None,
    source: str,
    depth: int | None,
    cutoffs: Collection[int],
) -> TopResults:
    """Returns the runs' results down to `depth`, on `queries` or else on all that any run has.

    `source` is where the queries were read from, for messages. Ties across `cutoffs` are noted.
    """
    systems = sorted(runs)
    all_ids = pl.concat(run.query_ids for run in runs.values()) if queries is None else queries
    query_ids = pl.Series("query_id", all_ids, pl.String).unique().sort()
    query_enum = pl.Enum(query_ids)
    tops = []
    remarks = {}
    for system in systems:
        run = runs[system]
        # For each of the run's queries, its index in `query_ids`, or null.
        indexes = run.query_ids.cast(query_enum, strict=False).to_physical()
        is_known = indexes.is_not_null().to_numpy()
        if not is_known.any():
            raise SetupError(
                f"{shown(run.location)} shares no query with {shown(source)}: the run has "
                f"{examples(run.query_ids)} and the other has {examples(queries or [])}. "
                "Do they spell query ids alike?"
            )
        start, size = np.zeros((2, len(query_ids)), np.int64)
        answered = indexes.drop_nulls().to_numpy()
        start[answered] = starts(run.sizes)[is_known]
        size[answered] = run.sizes[is_known]
        tops.append(SystemTopResults(run, start, np.minimum(size, depth) if depth else size))

        remarks[system] = list(run.remarks)
        if not is_known.all():
            unknown = _count_with_examples(run.query_ids.filter(~is_known))
            remarks[system].append(Remark(NoteKind.UNKNOWN_QUERIES, unknown, shown(source)))
        remarks[system] += _tie_remarks(SystemTopResults(run, start, size), cutoffs)
        if not size.all():
            unanswered = _count_with_examples(query_ids.filter(size == 0))
            remarks[system].append(Remark(NoteKind.UNANSWERED_QUERIES, unanswered))
    return TopResults(systems, query_ids.to_list(), tops, merge_remarks(remarks))


def _tie_remarks(uncut: SystemTopResults, cutoffs: Collection[int]) -> list[Remark]:
    """Returns a remark for each cut-off that falls between two results with equal scores."""
    remarks = []
    for cutoff in sorted(cutoffs):
        first_past_cutoff = uncut.start[uncut.size > cutoff] + cutoff
        if count := int(uncut.run.tied[first_past_cutoff].sum()):
            detail = counted(count, "query", "queries")
            remarks.append(Remark(NoteKind.TIES_AT_CUTOFF, detail, str(cutoff)))
    return remarks


def _count_with_examples(ids: pl.Series) -> str:
    return f"{len(ids):,}: {examples(ids)}"
