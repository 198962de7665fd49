"""Parquet parts: written once and whole, named by their content, and checked when read."""

import hashlib
import io
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate, chain, groupby
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from evalcluster.errors import StoreError
from evalcluster.folders import Entry, Folder
from evalcluster.matching import Flags, Lookup, keys_of

MERGED = "rollup"  # sorts after "part", so a listing reaches it after the parts it replaces
_NAME = re.compile(r"-([0-9a-f]{24})\.parquet$")
_READ_WHOLE_BYTES = 2 << 20
_AT_ONCE_BYTES = 16 << 20  # they unpack to ten times that
_ROWS_AT_ONCE = 1 << 20
_CLOCKS_WITHIN_SECONDS = 120


class DamagedError(StoreError):
    def __init__(self, folder: Folder, key: str, reason: str) -> None:
        super().__init__(
            f"{folder.location}/{key} is damaged ({reason}). Restore it from a backup, or see "
            "`evalcluster store verify`."
        )
        self.reason = reason

    def __reduce__(self) -> tuple[Any, ...]:
        return StoreError, self.args


class Part(NamedTuple):
    key: str
    data: bytes


class Where:
    """The rows in which a column has one of these values."""

    def __init__(self, column: str, values: pl.Series) -> None:
        self.column, self._values = column, Lookup(keys_of(values))

    def rows(self, table: pa.Table) -> Flags:
        return self._values.find(keys_of(pl.DataFrame(table)[self.column])) >= 0


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


def _when(seconds: float) -> str:
    return time.strftime("%Y%m%dT%H%M%S", time.gmtime(seconds))


def encode(
    area: str,
    table: pa.Table | pl.DataFrame,
    stem: str = "part",
    mark: str = "",
    about: dict[str, str] | None = None,
    **options: Any,
) -> Part:
    """Writing a part again after a doubtful attempt cannot double its rows."""
    # A frame's texts take twice the memory as Arrow's, so it is turned a little at a time.
    starts = range(0, max(len(table), 1), _ROWS_AT_ONCE)
    groups = (table.slice(start, _ROWS_AT_ONCE) for start in starts)
    tables = (own.to_arrow() if isinstance(own, pl.DataFrame) else own for own in groups)
    sink, first = io.BytesIO(), next(tables)
    schema = first.schema.with_metadata(about) if about else first.schema
    options |= {"compression": "zstd", "write_page_checksum": True}
    with pq.ParquetWriter(sink, schema, **options) as file:
        for own in chain([first], tables):
            file.write_table(own)
    data = sink.getvalue()
    return Part(f"{area}/{stem}-{_when(time.time())}{mark}-{_digest(data)}.parquet", data)


def read_part(
    folder: Folder,
    key: str,
    columns: Sequence[str] | None = None,
    size: int = 0,
    where: Where | None = None,
) -> pa.Table:
    """A whole file is checked against its name; a few columns of a large one, page by page."""
    if columns is None or size <= _READ_WHOLE_BYTES:
        data, named = folder.read(key), _NAME.search(key)
        if named and named[1] != _digest(data):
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
            kept = where.rows(file.read([where.column], use_threads=False))
            if not kept.any():  # which spares unpacking its texts
                return pa.Table.from_batches([], file.schema_arrow).select(columns)
            return file.read(columns, use_threads=False).filter(pl.Series(kept).to_arrow())
    except FileNotFoundError:
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise DamagedError(folder, key, str(error).strip()[:120]) from None


def list_parts(folder: Folder, area: str, after: str = "") -> list[Entry]:
    return [entry for entry in folder.list(area, after) if entry.key.endswith(".parquet")]


class PartReader:
    """Reads the parts of an area, each once. After compaction, rows can come twice."""

    def __init__(self, folder: Folder, area: str, schema: pa.Schema, columns: Sequence[str]):
        self._folder, self._area = folder, area
        self._schema = pa.schema([schema.field(name) for name in columns])
        self._nothing = pa.Table.from_batches([], self._schema)  # empty_table() imports pandas
        self._seen: set[str] = set()
        self._listed_at = 0.0
        self.present: set[str] = set()  # the parts that were read, less those known to be gone

    def unseen(self, recent_only: bool = False) -> list[Entry]:
        """A job that asks every few seconds must not list thousands of old parts each time."""
        since, self._listed_at = self._listed_at - _CLOCKS_WITHIN_SECONDS, time.time()
        listed = list_parts(self._folder, self._area, f"part-{_when(since)}" if recent_only else "")
        if not recent_only:
            self.present.intersection_update(entry.key for entry in listed)
        return [entry for entry in listed if entry.key not in self._seen]

    def skip(self, keys: Collection[str]) -> None:
        self._seen.update(keys)
        self.present.update(keys)

    def new_rows(
        self,
        where: Where | None = None,
        listed: list[Entry] | None = None,
        each: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows,
    ) -> pl.DataFrame:
        """`each` applies a few parts at a time."""

        def kept(tables: Iterable[pa.Table]) -> pl.DataFrame:
            return each(pl.DataFrame(pa.concat_tables([self._nothing, *tables])))

        read_one = partial(self._read, where)
        entries, frames, read = self.unseen() if listed is None else listed, [kept([])], set[str]()
        while entries := [e for e in entries if e.key not in self._seen and e.key not in read]:
            with ThreadPoolExecutor(16) as threads:
                frames += [kept(threads.map(read_one, group)) for group in _groups(entries)]
            read.update(entry.key for entry in entries)
            # Compaction may have moved rows to a file that the listing had already passed.
            entries = list_parts(self._folder, self._area, MERGED)
        self.skip(read)  # only now: an error above must lose no rows
        return pl.concat(frames, rechunk=True)

    def _read(self, where: Where | None, entry: Entry) -> pa.Table:
        try:
            table = read_part(self._folder, entry.key, self._schema.names, entry.size, where)
            return table if table.schema == self._schema else table.cast(self._schema)
        except FileNotFoundError:  # compacted since the listing
            return self._nothing
        except pa.ArrowException as error:
            raise DamagedError(self._folder, entry.key, str(error)[:120]) from None


def _groups(entries: list[Entry]) -> Iterator[list[Entry]]:
    sizes = accumulate(entry.size for entry in entries)
    for _, group in groupby(zip(entries, sizes, strict=True), lambda e: e[1] // _AT_ONCE_BYTES):
        yield [entry for entry, _ in group]
