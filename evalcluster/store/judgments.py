"""What the store holds under one checkpoint."""

import threading
from collections.abc import Sequence

import numpy as np
import polars as pl

from evalcluster.matching import Keys, Lookup, are_distinct, gathered, joined
from evalcluster.store.batches import OpenBatches
from evalcluster.store.index import Index
from evalcluster.store.parts import Where
from evalcluster.store.schema import HASHES
from evalcluster.store.store import Store, area

_ROW = [*HASHES, "id", "job", "judged_at"]
_FIRST = ["judged_at", "id"]  # of two rows for a pair, the earliest counts, then the lowest id
_INDEX_FROM_PARTS = 50


def keyed(pairs: pl.DataFrame) -> pl.DataFrame:
    """Each one's `key`, and a second hash as a `check`, so that no pair gets another's grade."""
    query, document = map(pl.col, HASHES)
    hashes = pairs.select(query.hash(0), document.hash(1), check=document.hash(7))  # in one pass
    key = joined(hashes["query_hash"].to_numpy(), hashes["doc_hash"].to_numpy())
    return pl.DataFrame({"key": key, "check": hashes["check"]})


def pair_keys(pairs: pl.DataFrame) -> Keys:
    keys: Keys = keyed(pairs)["key"].to_numpy()
    return keys


def _with_keys(rows: pl.DataFrame) -> pl.DataFrame:
    """Whole numbers in place of the hashes, which take six times the memory."""
    return rows.with_columns(pl.col("job").cast(pl.Categorical), *keyed(rows)).drop(HASHES)


class StoredJudgments:
    """Refreshing reads only the parts that are new."""

    def __init__(self, store: Store, checkpoint: str, prefix: str = "") -> None:
        self.store, self.checkpoint, self.prefix = store, checkpoint, prefix
        self._readers = (
            store.reader("judgments", checkpoint, [*_ROW, "grade", "cost_usd"], prefix),
            store.reader("failures", checkpoint, [*_ROW, "kind", "message", "cost_usd"], prefix),
        )
        self.batches = OpenBatches(store, checkpoint, prefix)
        self._read_batches()
        self._index, self._indexed = Index(store, area("judgments", checkpoint, prefix)), 0
        self._judgments = self._first_judgments()
        self._failures = self._readers[1].new_rows().unique("id", maintain_order=True)
        self._at_first = (self._judgments.height, self._failures.height)
        self._lookup: Lookup | None = None
        self._lock = threading.Lock()

    def _first_judgments(self) -> pl.DataFrame:
        reader = self._readers[0]
        listed = reader.unseen()
        is_large = len(listed) >= _INDEX_FROM_PARTS
        if is_large and (found := self._index.read({entry.key for entry in listed})):
            rows, covered = found
            reader.skip(covered)
            self._indexed = len(covered)
            return rows.vstack(reader.new_rows(listed=listed, each=_with_keys))
        return reader.new_rows(listed=listed, each=_with_keys)

    def save_index(self) -> None:
        """If enough parts have come since the last one."""
        parts = self._readers[0].present
        if len(parts) - self._indexed >= _INDEX_FROM_PARTS:
            self._index.write(self._judgments, parts)
            self._indexed = len(parts)

    def _read_batches(self) -> None:
        """Before the rows: a batch that closes in between is then seen in one or the other."""
        records = self.batches.records()
        self.has_batches = bool(records)
        tables = (self.batches.pairs(record) for record in records if not record.collected)
        self._in_batches = [pair_keys(table) for table in tables if table is not None]

    def refresh(self, recent_only: bool = False) -> None:
        """With `recent_only`, a part that was delayed for minutes waits for a later refresh."""
        with self._lock:
            self._read_batches()
            judged, failed = self._readers
            new = judged.new_rows(listed=judged.unseen(recent_only), each=_with_keys)
            if new.height:
                self._judgments, self._lookup = self._judgments.vstack(new), None
            failures = self._failures.vstack(failed.new_rows(listed=failed.unseen(recent_only)))
            # Compaction shows an old failure again, which must not pass for a new attempt.
            self._failures = failures.unique("id", keep="first", maintain_order=True)

    @property
    def has_grades(self) -> bool:
        return self._judgments.height > 0

    def grades(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """For each of these `keyed` pairs: its `grade`, and the `job` that gave it."""
        with self._lock:
            self._lookup = self._lookup or self._earliest()
            rows = self._lookup.find(pairs["key"].to_numpy())
            found = gathered(self._grades, rows)
        return found.select(pl.when(pl.col("check") == pairs["check"]).then(pl.col("grade", "job")))

    def _earliest(self) -> Lookup:
        """Finds in `_grades` the row that counts for each pair."""
        rows = self._judgments
        lookup, grades = Lookup(rows["key"].to_numpy()), rows.select("grade", "job", "check")
        self._grades = grades.rechunk()
        if len(lookup.repeated):
            twice = rows.filter(pl.col("key").is_in(pl.Series(lookup.repeated).implode()))
            first = twice.sort(_FIRST).unique("key", keep="first")
            places = lookup.find(first["key"].to_numpy())
            self._grades = pl.DataFrame(
                column.scatter(places, first[column.name]) for column in self._grades.clone()
            )
        return lookup

    def failures(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Likewise: in how many `runs` it failed, and the latest `kind` and `message`."""
        latest = pl.col("kind", "message").last().cast(pl.Categorical)
        recent = pl.col("row").max() >= self._at_first[1]
        rows = self._failures.with_row_index("row").sort(_FIRST)
        rows = rows.group_by(HASHES).agg(latest, runs=pl.col("job").n_unique(), failed_now=recent)
        found = gathered(rows.drop(HASHES), Lookup(pair_keys(rows)).find(pairs["key"].to_numpy()))
        return found.with_columns(
            pl.col("runs").fill_null(0), pl.col("failed_now").fill_null(False)
        )

    def costs(self) -> pl.DataFrame:
        """Each row's `id`, `key` and `cost_usd`, and whether it `is_grade`. Rows can come twice."""
        tables = ((self._judgments, True), (_with_keys(self._failures), False))
        return pl.concat(rows.select("id", "key", "cost_usd", is_grade=own) for rows, own in tables)

    def are_judged_or_batched(self, pairs: pl.DataFrame) -> pl.Series:
        """Whether each pair is in an open batch, or was tried since this ledger was made."""
        judged = self._judgments["key"][self._at_first[0] :].to_numpy()
        failed = pair_keys(self._failures[self._at_first[1] :])
        return _among(pairs, [judged, failed, *self._in_batches])

    def are_in_batches(self, pairs: pl.DataFrame) -> pl.Series:
        if not self._in_batches:
            return pl.repeat(False, pairs.height, eager=True)
        return _among(pairs, self._in_batches)

    def row_ids(self, prefix: str) -> set[str]:
        ids = pl.concat([self._judgments["id"], self._failures["id"]])
        return set(ids.filter(ids.str.starts_with(prefix)))

    def rows(self, columns: Sequence[str], pairs: pl.DataFrame) -> pl.DataFrame:
        """`pairs`, with any columns of the judgment that counts for each."""
        wanted = list(dict.fromkeys([*_ROW, *columns]))
        reader = self.store.reader("judgments", self.checkpoint, wanted, self.prefix)
        ours = Lookup(pair_keys(pairs))
        stored = reader.new_rows(
            Where("query_hash", pairs["query_hash"].unique()),  # a part holds few queries
            each=lambda rows: rows.filter(ours.find(pair_keys(rows)) >= 0),
        )
        if not are_distinct(pair_keys(stored)):
            stored = stored.sort(_FIRST).unique(HASHES, keep="first")
        return pairs.join(stored, on=HASHES, how="left", maintain_order="left")


def _among(pairs: pl.DataFrame, keys: list[Keys]) -> pl.Series:
    own, theirs = pl.Series(pair_keys(pairs)), pl.Series(np.concatenate(keys))
    return own.is_in(theirs.filter(theirs.is_in(own.implode())).implode())
