"""What the store holds under one checkpoint."""

import threading
from collections.abc import Collection, Sequence

import polars as pl

from evalcluster.store.batches import OpenBatches
from evalcluster.store.store import Store

KEY = ["query_hash", "doc_hash"]
_ROW = [*KEY, "id", "job", "judged_at"]


def winners(judgments: pl.DataFrame) -> pl.DataFrame:
    """Of two rows for a pair, the earliest counts, then the lowest id."""
    if judgments.select(pl.struct(KEY).hash().n_unique()).item() == judgments.height:
        return judgments
    return judgments.sort("judged_at", "id").unique(KEY, keep="first")


class Ledger:
    """Refreshing reads only the parts that are new."""

    def __init__(self, store: Store, checkpoint: str, shelf: str = "") -> None:
        self.store, self.checkpoint, self.shelf = store, checkpoint, shelf
        self._readers = (
            store.reader("judgments", checkpoint, [*_ROW, "grade", "cost_usd"], shelf),
            store.reader("failures", checkpoint, [*_ROW, "kind", "message", "cost_usd"], shelf),
        )
        self.batches = OpenBatches(store, checkpoint, shelf)
        self._read_batches()
        self._judgments, self._failures = (reader.new_rows() for reader in self._readers)
        self._failures = self._failures.unique("id", maintain_order=True)
        self._at_first = (self._judgments.height, self._failures.height)
        self._lock = threading.Lock()

    def _read_batches(self) -> None:
        """Before the rows: a batch that closes in between is then seen in one or the other."""
        records = self.batches.records()
        self.has_batches = bool(records)
        tables = (self.batches.pairs(record) for record in records if not record.collected)
        self._in_batches = [table for table in tables if table is not None]

    def refresh(self) -> None:
        with self._lock:
            self._read_batches()
            self._judgments = self._judgments.vstack(self._readers[0].new_rows())
            failures = self._failures.vstack(self._readers[1].new_rows())
            # Compaction shows an old failure again, which must not pass for a new attempt.
            self._failures = failures.unique("id", keep="first", maintain_order=True)

    def grades(self) -> pl.DataFrame:
        """Each judged pair's `grade`, and the `job` that gave it."""
        return winners(self._judgments).select(*KEY, "grade", "job")

    def failures(self) -> pl.DataFrame:
        """For each failed pair: in how many `runs`, and the latest `kind` and `message`."""
        latest = pl.col("kind", "message").last()
        tried = pl.col("job").n_unique().alias("runs")
        recent = pl.col("row").max() >= self._at_first[1]
        rows = self._failures.with_row_index("row").sort("judged_at", "id")
        return rows.group_by(KEY).agg(tried, latest, recent.alias("failed_now"))

    def costs(self) -> pl.DataFrame:
        """Every row's `id`, pair and `cost_usd`, and whether it `is_grade`. Rows can come twice."""
        tables = ((self._judgments, True), (self._failures, False))
        return pl.concat(rows.select("id", *KEY, "cost_usd", is_grade=own) for rows, own in tables)

    def spoken_for(self, queries: Collection[str]) -> pl.DataFrame:
        """The pairs of `queries` that are in an open batch, or were tried since this was made."""
        tables = zip((self._judgments, self._failures), self._at_first, strict=True)
        frames = [*(rows[start:] for rows, start in tables), *self._in_batches]
        pairs = pl.concat(frame.select(KEY) for frame in frames)
        return pairs.filter(pl.col("query_hash").is_in(list(queries)))

    def outside_batches(self, pairs: pl.DataFrame) -> pl.DataFrame:
        for table in self._in_batches:
            pairs = pairs.join(table, on=KEY, how="anti", maintain_order="left")
        return pairs

    def row_ids(self, prefix: str) -> set[str]:
        ids = pl.concat([self._judgments["id"], self._failures["id"]])
        return set(ids.filter(ids.str.starts_with(prefix)))

    def rows(self, columns: Sequence[str], pairs: pl.DataFrame) -> pl.DataFrame:
        """`pairs`, with any columns of the judgment that counts for each."""
        wanted = list(dict.fromkeys([*_ROW, *columns]))
        reader = self.store.reader("judgments", self.checkpoint, wanted, self.shelf)
        stored = winners(reader.new_rows(("doc_hash", pairs["doc_hash"].unique().to_list())))
        return pairs.join(stored, on=KEY, how="left", maintain_order="left")
