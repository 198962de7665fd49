"""An in-memory view of the judgments, failures and open batches stored under one checkpoint."""

import threading
from collections.abc import Sequence

import numpy as np
import polars as pl

from evalcluster.matching import Keys, Lookup, are_distinct, combine_keys, take_rows
from evalcluster.store.batches import OpenBatches
from evalcluster.store.index import Index
from evalcluster.store.parts import Where
from evalcluster.store.schema import HASHES
from evalcluster.store.store import Store, area

_BASE_COLUMNS = [*HASHES, "id", "job", "judged_at"]
# If a pair has two judgments, the earliest counts, and then the one with the lowest id.
_PRECEDENCE = ["judged_at", "id"]
# An index is written once this many parts are not covered by one.
_PARTS_PER_INDEX = 50


def keyed(pairs: pl.DataFrame) -> pl.DataFrame:
    """Returns a 64-bit `key` and `check` for each pair, from its `query_hash` and `doc_hash`.

    Pairs are matched on `key`. The `check` is a second hash, so that no pair gets another's grade
    when two keys collide.
    """
    query, document = map(pl.col, HASHES)
    hashes = pairs.select(query.hash(0), document.hash(1), check=document.hash(7))  # in one pass
    key = combine_keys(hashes["query_hash"].to_numpy(), hashes["doc_hash"].to_numpy())
    return pl.DataFrame({"key": key, "check": hashes["check"]})


def pair_keys(pairs: pl.DataFrame) -> Keys:
    """Returns the `key` column of `keyed(pairs)`, as an array."""
    keys: Keys = keyed(pairs)["key"].to_numpy()
    return keys


def _with_keys(rows: pl.DataFrame) -> pl.DataFrame:
    """Replaces the text hashes, which take six times the memory, with `key` and `check`."""
    return rows.with_columns(pl.col("job").cast(pl.Categorical), *keyed(rows)).drop(HASHES)


class StoredJudgments:
    """What the store holds under one checkpoint, as of the last `refresh`.

    `prefix` is empty, except for the re-scores of a drift check. Those go under a new store prefix,
    so that stored grades are not reused.
    """

    def __init__(self, store: Store, checkpoint: str, prefix: str = "") -> None:
        self.store = store
        self.checkpoint = checkpoint
        self.prefix = prefix
        self.batches = OpenBatches(store, checkpoint, prefix)
        self._judgment_reader = store.reader(
            "judgments", checkpoint, [*_BASE_COLUMNS, "grade", "cost_usd"], prefix
        )
        self._failure_reader = store.reader(
            "failures", checkpoint, [*_BASE_COLUMNS, "kind", "message", "cost_usd"], prefix
        )
        self._index = Index(store, area("judgments", checkpoint, prefix))
        self._indexed_parts = 0

        self._read_batches()
        self._judgments = self._read_initial_judgments()
        self._failures = self._failure_reader.new_rows().unique("id", maintain_order=True)
        # New rows are appended, so the rows past these counts were stored after this was opened.
        self._initial_judgments = self._judgments.height
        self._initial_failures = self._failures.height
        self._grade_lookup: _GradeLookup | None = None  # built on first use
        self._lock = threading.Lock()

    def _read_initial_judgments(self) -> pl.DataFrame:
        """Reads all judgments, taking from the index as many as it covers."""
        reader = self._judgment_reader
        listed = reader.list_unread()
        indexed = None
        if len(listed) >= _PARTS_PER_INDEX:
            indexed = self._index.read({entry.key for entry in listed})
        if indexed is None:
            return reader.new_rows(listed=listed, transform=_with_keys)
        reader.mark_read(indexed.parts)
        self._indexed_parts = len(indexed.parts)
        return indexed.rows.vstack(reader.new_rows(listed=listed, transform=_with_keys))

    def save_index(self) -> None:
        """Writes a new index, if enough parts have been added since the last one."""
        parts = self._judgment_reader.current_parts
        if len(parts) - self._indexed_parts >= _PARTS_PER_INDEX:
            self._index.write(self._judgments, parts)
            self._indexed_parts = len(parts)

    def _read_batches(self) -> None:
        """Reads which pairs are in open batches.

        Call this before reading rows. The pairs of a batch that closes in between are then seen
        either here or among the rows, and are never missed by both.
        """
        records = self.batches.records()
        self.batch_names = {record.name for record in records}
        tables = (self.batches.pairs(record) for record in records if not record.collected)
        self._batched_keys = [pair_keys(table) for table in tables if table is not None]

    def refresh(self, recent_only: bool = False) -> None:
        """Reads the open batches again, and the parts that are new.

        `recent_only` lists only parts written since about the last refresh, which is quicker. A
        part whose upload was delayed by minutes is then left for a later full refresh.
        """
        with self._lock:
            self._read_batches()
            listed = self._judgment_reader.list_unread(recent_only=recent_only)
            new_judgments = self._judgment_reader.new_rows(listed=listed, transform=_with_keys)
            if new_judgments.height:
                self._judgments = self._judgments.vstack(new_judgments)
                self._grade_lookup = None
            listed = self._failure_reader.list_unread(recent_only=recent_only)
            failures = self._failures.vstack(self._failure_reader.new_rows(listed=listed))
            # Compaction shows an old failure again, which must not pass for a new attempt.
            self._failures = failures.unique("id", keep="first", maintain_order=True)

    @property
    def has_batches(self) -> bool:
        return bool(self.batch_names)

    @property
    def has_grades(self) -> bool:
        return self._judgments.height > 0

    def grades(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Returns each pair's `grade` and the `job` that gave it, or nulls if it has none.

        `pairs` has the columns that `keyed` returns.
        """
        with self._lock:
            if self._grade_lookup is None:
                self._grade_lookup = _GradeLookup(self._judgments)
            matches = self._grade_lookup.find(pairs["key"].to_numpy())
        is_same_pair = pl.col("check") == pairs["check"]
        return matches.select(pl.when(is_same_pair).then(pl.col("grade", "job")))

    def failures(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Returns a summary of each pair's failures. `pairs` has the columns that `keyed` returns.

        The columns are the latest failure's `kind` and `message`, the number of `runs` in which the
        pair failed, and `failed_now`: whether it has failed since this object was opened.
        """
        rows = self._failures.with_row_index("row").sort(_PRECEDENCE)
        by_pair = rows.group_by(HASHES).agg(
            pl.col("kind", "message").last().cast(pl.Categorical),
            runs=pl.col("job").n_unique(),
            failed_now=pl.col("row").max() >= self._initial_failures,
        )
        matching_rows = Lookup(pair_keys(by_pair)).find(pairs["key"].to_numpy())
        return take_rows(by_pair.drop(HASHES), matching_rows).with_columns(
            pl.col("runs").fill_null(0), pl.col("failed_now").fill_null(False)
        )

    def costs(self) -> pl.DataFrame:
        """Returns `id`, `key`, `cost_usd` and `is_grade` for every judgment and failure.

        A row can come twice after compaction, so count each `id` once.
        """
        columns = ["id", "key", "cost_usd"]
        judgments = self._judgments.select(*columns, is_grade=True)
        failures = _with_keys(self._failures).select(*columns, is_grade=False)
        return pl.concat([judgments, failures])

    def are_judged_or_batched(self, pairs: pl.DataFrame) -> pl.Series:
        """Returns whether each pair is in an open batch, or was tried since this was opened."""
        judged = self._judgments["key"][self._initial_judgments :].to_numpy()
        failed = pair_keys(self._failures[self._initial_failures :])
        return _are_among(pairs, [judged, failed, *self._batched_keys])

    def are_in_batches(self, pairs: pl.DataFrame) -> pl.Series:
        """Returns whether each pair is in an open batch."""
        if not self._batched_keys:
            return pl.repeat(False, pairs.height, eager=True)
        return _are_among(pairs, self._batched_keys)

    def row_ids(self, id_prefix: str) -> set[str]:
        """Returns the ids of the judgments and failures that begin with `id_prefix`."""
        ids = pl.concat([self._judgments["id"], self._failures["id"]])
        return set(ids.filter(ids.str.starts_with(id_prefix)))

    def rows(self, columns: Sequence[str], pairs: pl.DataFrame) -> pl.DataFrame:
        """Returns `pairs` joined with these columns of the judgment that counts for each.

        It reads the store again, since most columns are not held in memory.
        """
        all_columns = list(dict.fromkeys([*_BASE_COLUMNS, *columns]))
        reader = self.store.reader("judgments", self.checkpoint, all_columns, self.prefix)
        wanted = Lookup(pair_keys(pairs))
        stored = reader.new_rows(
            # A part holds few queries, so this filter skips most parts.
            Where("query_hash", pairs["query_hash"].unique()),
            transform=lambda rows: rows.filter(wanted.find(pair_keys(rows)) >= 0),
        )
        if not are_distinct(pair_keys(stored)):
            stored = stored.sort(_PRECEDENCE).unique(HASHES, keep="first")
        return pairs.join(stored, on=HASHES, how="left", maintain_order="left")


class _GradeLookup:
    """Finds, by key, the `grade`, `job` and `check` of the judgment that counts for a pair."""

    def __init__(self, judgments: pl.DataFrame) -> None:
        self._lookup = Lookup(judgments["key"].to_numpy())
        self._grades = judgments.select("grade", "job", "check").rechunk()
        if len(self._lookup.repeated):
            # The lookup finds a key's first row. Put the judgment that takes precedence there.
            is_repeated = pl.col("key").is_in(pl.Series(self._lookup.repeated).implode())
            winners = judgments.filter(is_repeated).sort(_PRECEDENCE).unique("key", keep="first")
            first_rows = self._lookup.find(winners["key"].to_numpy())
            self._grades = pl.DataFrame(
                column.scatter(first_rows, winners[column.name]) for column in self._grades.clone()
            )

    def find(self, keys: Keys) -> pl.DataFrame:
        """Returns a row for each key, with nulls for a key that has no judgment."""
        return take_rows(self._grades, self._lookup.find(keys))


def _are_among(pairs: pl.DataFrame, key_arrays: list[Keys]) -> pl.Series:
    """Returns whether each pair's key is in any of the arrays."""
    wanted = pl.Series(pair_keys(pairs))
    candidates = pl.Series(np.concatenate(key_arrays))
    # There may be millions of candidates and few pairs. Filtering first keeps both hash sets small.
    common = candidates.filter(candidates.is_in(wanted.implode()))
    return wanted.is_in(common.implode())
