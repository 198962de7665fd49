"""A run, in the one ordering that serves pooling and scoring."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from evalcluster.inputs.labels import PAIR
from evalcluster.inputs.notes import NoteKind, Remark
from evalcluster.matching import Flags, Keys, Rows, are_distinct, keys_of, numbered_keys, stretches


@dataclass(frozen=True)
class Run:
    """A list of results for each query, one after another. Strings stay as they were read."""

    source: str
    query_ids: pl.Series
    sizes: Rows  # of each query's list
    read: pl.DataFrame  # doc_id, and score (null if unknown)
    row: Rows  # for each result: where it is in `read`
    key: Keys  # of its document's id
    tied: Flags  # with the result before
    remarks: list[Remark] = field(default_factory=list)
    # The texts that a RAG log holds: id, hash, title and text.
    queries: pl.DataFrame | None = None
    documents: pl.DataFrame | None = None

    @property
    def results(self) -> pl.DataFrame:
        """Columns query_id, rank, doc_id and score."""
        query_id = self.query_ids.gather(np.repeat(np.arange(len(self.sizes)), self.sizes))
        listed = pl.DataFrame({"query_id": query_id, "rank": ranks(self.sizes)})
        return listed.hstack(self.read[self.row])

    def down_to(self, depth: int | None) -> "Run":
        """Keeps one more result, which shows whether a tie spans the cut-off."""
        if depth is None or self.sizes.max() <= depth + 1:
            return self
        kept = np.flatnonzero(ranks(self.sizes) <= depth + 1)
        read, documents = self.read[self.row[kept]], self.documents
        if documents is not None:
            documents = documents.filter(pl.col("id").is_in(read["doc_id"].implode()))
        return replace(
            self,
            sizes=np.minimum(self.sizes, depth + 1),
            read=read,
            row=np.arange(len(kept), dtype=np.uint32),
            key=self.key[kept],
            tied=self.tied[kept],
            documents=documents,
        )


def ranked(source: str, rows: pl.DataFrame, by: str = "score") -> Run:
    """By that column, descending, then by document id, descending."""
    (query_ids, sizes), values = stretches(rows["query_id"]), rows[by].to_numpy()
    follows = np.ones(rows.height, bool)
    follows[starts(sizes)] = False
    # Most files need no sorting, which would be most of the work.
    if query_ids.n_unique() < len(sizes) or (follows[1:] & (values[1:] > values[:-1])).any():
        return ranked(source, rows.sort("query_id", by, descending=[False, True]), by)

    key = keys_of(rows["doc_id"]).copy()
    if not are_distinct(numbered_keys(key, np.arange(len(sizes)), sizes)):
        distinct = rows.unique(PAIR, keep="first", maintain_order=True)
        if repeats := rows.height - distinct.height:
            return replace(
                ranked(source, distinct, by),
                remarks=[Remark(NoteKind.REPEATED_DOCUMENTS, f"{repeats:,}")],
            )

    tied = follows & (values == np.roll(values, 1))
    row = np.arange(rows.height, dtype=np.uint32)
    if len(in_ties := np.flatnonzero(tied | np.roll(tied, -1))):
        by_id = rows["doc_id"].gather(in_ties).arg_sort(descending=True).to_numpy()
        tie = np.cumsum(~tied[in_ties])
        moved = in_ties[by_id[np.argsort(tie[by_id], kind="stable")]]
        row[in_ties], key[in_ties] = moved, key[moved]
    read = pl.DataFrame([rows["doc_id"], rows["score"]])
    return Run(source, query_ids, sizes, read, row, key, tied)


def starts(sizes: Rows) -> Rows:
    """Of lists that follow one another."""
    return np.cumsum(sizes) - sizes


def ranks(sizes: Rows) -> Rows:
    """1, 2, 3, ... within each list."""
    before = np.repeat(starts(sizes).astype(np.uint32), sizes)
    return np.arange(1, len(before) + 1, dtype=np.uint32) - before
