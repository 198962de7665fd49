"""Puts a run's results in the one order that serves pooling and scoring, that of trec_eval."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from evalcluster.inputs.columns import IDS
from evalcluster.inputs.notes import NoteKind, Remark, count_remark
from evalcluster.matching import (
    Flags,
    Keys,
    Rows,
    are_distinct,
    keys_of,
    numbered_keys,
    run_lengths,
)


@dataclass(frozen=True)
class Run:
    """One system's results: a ranked list for each query, one list after another.

    Moving millions of strings is slow, so they stay in the order that they were read in, and the
    arrays point to them.
    """

    location: str  # of its file, or the name of a hybrid
    query_ids: pl.Series
    sizes: Rows  # the length of each query's list
    table: pl.DataFrame  # the columns doc_id and score, which is null if unknown
    # For each result, best first:
    row: Rows  # where it is in `table`
    key: Keys  # the hash of its document's id
    tied: Flags  # whether it ties with the result before it

    remarks: list[Remark] = field(default_factory=list)
    # The texts that a RAG log holds: id, hash, title and text.
    queries: pl.DataFrame | None = None
    documents: pl.DataFrame | None = None

    @property
    def results(self) -> pl.DataFrame:
        """The columns query_id, rank, doc_id and score."""
        query_id = self.query_ids.gather(np.repeat(np.arange(len(self.sizes)), self.sizes))
        positions = pl.DataFrame({"query_id": query_id, "rank": ranks(self.sizes)})
        return positions.hstack(self.table[self.row])

    def cut_to(self, depth: int | None) -> "Run":
        """Returns the run down to a depth, plus one result to show whether a tie spans the cut."""
        if depth is None or self.sizes.max() <= depth + 1:
            return self
        kept = np.flatnonzero(ranks(self.sizes) <= depth + 1)
        read = self.table[self.row[kept]]
        documents = self.documents
        if documents is not None:
            documents = documents.filter(pl.col("id").is_in(read["doc_id"].implode()))
        return replace(
            self,
            sizes=np.minimum(self.sizes, depth + 1),
            table=read,
            row=np.arange(len(kept), dtype=np.uint32),
            key=self.key[kept],
            tied=self.tied[kept],
            documents=documents,
        )


def rank_results(source: str, rows: pl.DataFrame, by: str = "score") -> Run:
    """Returns a run ordered by a column, descending, and then by document id, descending.

    A document that a query has twice is kept once, where it ranks best.
    """
    query_ids, sizes = run_lengths(rows["query_id"])
    values = rows[by].to_numpy()
    is_below_first = np.ones(rows.height, bool)
    is_below_first[starts(sizes)] = False
    # Most files are in order already, and sorting would be most of the work.
    is_grouped = query_ids.n_unique() == len(sizes)
    if not is_grouped or (is_below_first[1:] & (values[1:] > values[:-1])).any():
        return rank_results(source, rows.sort("query_id", by, descending=[False, True]), by)

    key = keys_of(rows["doc_id"]).copy()
    if not are_distinct(numbered_keys(key, np.arange(len(sizes)), sizes)):
        distinct = rows.unique(IDS, keep="first", maintain_order=True)
        if repeats := rows.height - distinct.height:
            remarks = count_remark(NoteKind.REPEATED_DOCUMENTS, repeats)
            return replace(rank_results(source, distinct, by), remarks=remarks)

    tied = is_below_first & (values == np.roll(values, 1))
    row = np.arange(rows.height, dtype=np.uint32)
    in_ties = np.flatnonzero(tied | np.roll(tied, -1))
    if len(in_ties):
        by_id = rows["doc_id"].gather(in_ties).arg_sort(descending=True).to_numpy()
        tie_number = np.cumsum(~tied[in_ties])
        by_tie_then_id = in_ties[by_id[np.argsort(tie_number[by_id], kind="stable")]]
        row[in_ties] = by_tie_then_id
        key[in_ties] = key[by_tie_then_id]
    read = pl.DataFrame([rows["doc_id"], rows["score"]])
    return Run(source, query_ids, sizes, read, row, key, tied)


def starts(sizes: Rows) -> Rows:
    """Returns where each list starts, for lists of these lengths that follow one another."""
    return np.cumsum(sizes) - sizes


def ranks(sizes: Rows) -> Rows:
    """Returns 1, 2, 3, ... within each list, for lists that follow one another."""
    list_starts = np.repeat(starts(sizes).astype(np.uint32), sizes)
    return np.arange(1, len(list_starts) + 1, dtype=np.uint32) - list_starts
