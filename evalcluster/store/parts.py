"""Parts: Parquet files that are written once and whole, named by content, and checked when read."""

import hashlib
import io
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from evalcluster.errors import StoreError
from evalcluster.folders import Entry, Folder
from evalcluster.matching import Flags, Lookup, keys_of

# The name of a rewritten part begins with this. It sorts after "part", so a listing reaches the new
# file after the parts that it replaces.
MERGED_STEM = "rollup"
# How many files are read or deleted at once.
IO_THREADS = 16

_DIGEST_IN_NAME = re.compile(r"-([0-9a-f]{24})\.parquet$")
# Files up to this size are fetched whole, even if only a few columns are wanted.
_READ_WHOLE_BYTES = 2 << 20
# Parts are read in groups of about this size. In memory they take ten times as much.
_READ_GROUP_BYTES = 16 << 20
_ROWS_PER_WRITE = 1 << 20
# How far apart the clocks of a writer and a reader may be for a part to count as recent.
_CLOCK_SKEW_SECONDS = 120
# How much of a library's error message is quoted.
_REASON_CHARS = 120


class DamagedError(StoreError):
    """A file in the store is not as it was written."""

    def __init__(self, folder: Folder, key: str, reason: str) -> None:
        super().__init__(
            f"{folder.location}/{key} is damaged ({reason}). Restore it from a backup, or see "
            "`evalcluster store verify`."
        )
        self.reason = reason

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles as a plain StoreError, since the message alone cannot rebuild this class."""
        return StoreError, self.args


class Part(NamedTuple):
    """A Parquet file that is ready to be written."""

    key: str
    data: bytes


class Where:
    """A filter for the rows in which `column` has one of `values`."""

    def __init__(self, column: str, values: pl.Series) -> None:
        self.column = column
        self._values = Lookup(keys_of(values))

    def matches(self, table: pa.Table) -> Flags:
        """Returns whether each row of the table passes the filter."""
        return self._values.find(keys_of(pl.DataFrame(table)[self.column])) >= 0


def content_digest(data: bytes) -> str:
    """Returns the checksum that goes in a part's name and in a JSON record's seal."""
    return hashlib.sha256(data).hexdigest()[:24]


def format_time(seconds: float) -> str:
    """Returns a time in UTC for a file's name. Such names sort by time."""
    return time.strftime("%Y%m%dT%H%M%S", time.gmtime(seconds))


def encode(
    area: str,
    table: pa.Table | pl.DataFrame,
    stem: str = "part",
    *,
    suffix: str = "",
    metadata: dict[str, str] | None = None,
    **writer_options: Any,
) -> Part:
    """Returns a table as a Parquet file with the key AREA/STEM-TIMESUFFIX-DIGEST.parquet.

    The key is fixed here, before any write. So if a write may or may not have succeeded, repeating
    it cannot double the rows.
    """
    slices = _arrow_slices(table)
    first_slice = next(slices)
    schema = first_slice.schema.with_metadata(metadata) if metadata else first_slice.schema
    writer_options |= {"compression": "zstd", "write_page_checksum": True}
    sink = io.BytesIO()
    with pq.ParquetWriter(sink, schema, **writer_options) as writer:
        writer.write_table(first_slice)
        for rows in slices:
            writer.write_table(rows)
    data = sink.getvalue()
    name = f"{stem}-{format_time(time.time())}{suffix}-{content_digest(data)}.parquet"
    return Part(f"{area}/{name}", data)


def _arrow_slices(table: pa.Table | pl.DataFrame) -> Iterator[pa.Table]:
    """Yields the table as Arrow, in one slice or more.

    A data frame's texts take twice the memory as Arrow, so it is converted a slice at a time.
    """
    for start in range(0, max(len(table), 1), _ROWS_PER_WRITE):
        rows = table.slice(start, _ROWS_PER_WRITE)
        yield rows.to_arrow() if isinstance(rows, pl.DataFrame) else rows


def read_part(
    folder: Folder,
    key: str,
    columns: Sequence[str] | None = None,
    size: int = 0,
    where: Where | None = None,
) -> pa.Table:
    """Returns a part's rows, or raises DamagedError. `size` is the file's, if it is known.

    A file that is fetched whole is checked against the digest in its name. Of a large file, only
    the `columns` are fetched, and they are checked against Parquet's page checksums.
    """
    if columns is None or size <= _READ_WHOLE_BYTES:
        data = folder.read(key)
        named_digest = _DIGEST_IN_NAME.search(key)
        if named_digest and named_digest[1] != content_digest(data):
            raise DamagedError(folder, key, "its content does not match its name")
        source = pa.BufferReader(data)
    else:
        source = folder.open(key)
    try:
        with source, pq.ParquetFile(source, page_checksum_verification=True) as file:
            if absent := set(columns or ()) - set(file.schema_arrow.names):
                raise DamagedError(folder, key, f"it has no column {min(absent)}")
            if where is None:
                return file.read(columns, use_threads=False)
            is_kept = where.matches(file.read([where.column], use_threads=False))
            if not is_kept.any():  # so the other columns, such as texts, need no decompressing
                return pa.Table.from_batches([], file.schema_arrow).select(columns)
            return file.read(columns, use_threads=False).filter(pl.Series(is_kept).to_arrow())
    except FileNotFoundError:  # an OSError, but not damage
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise DamagedError(folder, key, str(error).strip()[:_REASON_CHARS]) from None


def list_parts(folder: Folder, area: str, after: str = "") -> list[Entry]:
    """Returns the Parquet files of an area, sorted by key. `after` is as for `Folder.list`."""
    return [entry for entry in folder.list(area, after) if entry.key.endswith(".parquet")]


class PartReader:
    """Reads some columns of an area's parts, and remembers which parts it has read.

    It reads each part once, but a row can come again when compaction moves it to a new part.
    """

    def __init__(
        self, folder: Folder, area: str, schema: pa.Schema, columns: Sequence[str]
    ) -> None:
        self._folder = folder
        self._area = area
        self._schema = pa.schema([schema.field(name) for name in columns])
        self._empty = pa.Table.from_batches([], self._schema)  # empty_table() would import pandas
        self._read_keys: set[str] = set()
        self._listed_at = 0.0
        # The keys of the parts that were read, minus those that are known to be gone.
        self.current_parts: set[str] = set()

    def list_unread(self, *, recent_only: bool = False) -> list[Entry]:
        """Returns the parts that have not been read yet.

        `recent_only` starts the listing shortly before the time of the last one, because a job that
        asks every few seconds must not list thousands of old parts each time.
        """
        since = self._listed_at - _CLOCK_SKEW_SECONDS
        self._listed_at = time.time()
        if recent_only:
            listed = list_parts(self._folder, self._area, after=f"part-{format_time(since)}")
        else:
            listed = list_parts(self._folder, self._area)
            self.current_parts.intersection_update(entry.key for entry in listed)
        return [entry for entry in listed if entry.key not in self._read_keys]

    def mark_read(self, keys: Collection[str]) -> None:
        """Records that the caller has the rows of these parts, so that they are not read again."""
        self._read_keys.update(keys)
        self.current_parts.update(keys)

    def new_rows(
        self,
        where: Where | None = None,
        listed: list[Entry] | None = None,
        transform: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows,
    ) -> pl.DataFrame:
        """Returns the rows of the parts that have not been read yet.

        `listed` is a result of `list_unread`, if the caller has one. `transform` is applied to
        a few parts at a time, so that it can shrink them before the next parts are read.
        """

        def transformed(tables: Iterable[pa.Table]) -> pl.DataFrame:
            return transform(pl.DataFrame(pa.concat_tables([self._empty, *tables])))

        read_one = partial(self._read, where=where)
        entries = self.list_unread() if listed is None else listed
        frames = [transformed([])]  # gives the result its columns if there are no parts
        newly_read: set[str] = set()
        while True:
            unread = [
                entry
                for entry in entries
                if entry.key not in self._read_keys and entry.key not in newly_read
            ]
            if not unread:
                break
            with ThreadPoolExecutor(IO_THREADS) as threads:
                for group in _read_groups(unread):
                    frames.append(transformed(threads.map(read_one, group)))
            newly_read.update(entry.key for entry in unread)
            # Compaction may have moved rows to a file that the listing had already passed.
            entries = list_parts(self._folder, self._area, after=MERGED_STEM)
        self.mark_read(newly_read)  # only now, so that an error above loses no rows
        return pl.concat(frames, rechunk=True)

    def _read(self, entry: Entry, where: Where | None) -> pa.Table:
        """Returns one part's rows in the reader's schema, or no rows if the part is gone."""
        try:
            table = read_part(self._folder, entry.key, self._schema.names, entry.size, where)
            return table if table.schema == self._schema else table.cast(self._schema)
        except FileNotFoundError:  # compacted since the listing
            return self._empty
        except pa.ArrowException as error:
            raise DamagedError(self._folder, entry.key, str(error)[:_REASON_CHARS]) from None


def _read_groups(entries: list[Entry]) -> list[list[Entry]]:
    """Splits the parts into consecutive groups of about `_READ_GROUP_BYTES` each."""
    groups: dict[int, list[Entry]] = {}
    total_size = 0
    for entry in entries:
        total_size += entry.size
        groups.setdefault(total_size // _READ_GROUP_BYTES, []).append(entry)
    return list(groups.values())
