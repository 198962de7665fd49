"""Parquet parts: written once and whole, named by their content, and checked when read."""

import hashlib
import re
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from evalcluster.errors import StoreError
from evalcluster.folders import Entry, Folder

MERGED = "rollup"  # sorts after "part", so a listing reaches it after the parts it replaces
_NAME = re.compile(r"-([0-9a-f]{24})\.parquet$")
_READ_WHOLE_BYTES = 2 << 20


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


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


def encode(area: str, table: pa.Table, stem: str = "part", mark: str = "") -> Part:
    """Writing a part again after a doubtful attempt cannot double its rows."""
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", write_page_checksum=True)
    data = sink.getvalue().to_pybytes()
    when = time.strftime("%Y%m%dT%H%M%S", time.gmtime())
    return Part(f"{area}/{stem}-{when}{mark}-{_digest(data)}.parquet", data)


def read_part(folder: Folder, entry: Entry, columns: Sequence[str] | None = None) -> pa.Table:
    """A whole file is checked against its name; a few columns of a large one, page by page."""
    if columns is None or entry.size <= _READ_WHOLE_BYTES:
        data, named = folder.read(entry.key), _NAME.search(entry.key)
        if named and named[1] != _digest(data):
            raise DamagedError(folder, entry.key, "its content does not match its name")
        source = pa.BufferReader(data)
    else:
        source = folder.open(entry.key)
    try:
        with source, pq.ParquetFile(source, page_checksum_verification=True) as file:
            if absent := set(columns or ()) - set(file.schema_arrow.names):
                raise DamagedError(folder, entry.key, f"it has no column {min(absent)}")
            return file.read(columns, use_threads=False)
    except FileNotFoundError:
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise DamagedError(folder, entry.key, str(error).strip()[:120]) from None


def list_parts(folder: Folder, area: str) -> list[Entry]:
    return [entry for entry in folder.list(area) if entry.key.endswith(".parquet")]


class PartReader:
    """Reads the parts of an area, each once. After compaction, rows can come twice."""

    def __init__(self, folder: Folder, area: str, schema: pa.Schema, columns: Sequence[str]):
        self._folder, self._area = folder, area
        self._schema = pa.schema([schema.field(name) for name in columns])
        self._seen: set[str] = set()

    def new_rows(self, where: tuple[str, Collection[str]] | None = None) -> pl.DataFrame:
        """`where` is a column and its wanted values; other rows are dropped part by part."""
        wanted = pl.Series(list(where[1]) if where else [], dtype=pl.String)
        # Sorted once: `is_in` would build its set anew for each of thousands of parts.
        hashes = np.sort(wanted.hash().to_numpy())

        def read(entry: Entry) -> pa.Table:
            table = self._read(entry)
            if where is None:
                return table
            own = pl.Series(table[where[0]]).hash().to_numpy()
            return table.filter(hashes.searchsorted(own) < hashes.searchsorted(own, "right"))

        tables = {"": self._schema.empty_table()}
        entries = self._unseen(tables)
        while True:
            with ThreadPoolExecutor(16) as threads:
                keys = (entry.key for entry in entries)
                tables |= zip(keys, threads.map(read, entries), strict=True)
            # Compaction may have moved rows to a file that the listing had already passed.
            entries = self._unseen(tables)
            if not any(f"/{MERGED}-" in entry.key for entry in entries):
                break
        self._seen.update(tables)  # only now: an error above must lose no rows
        rows = pl.DataFrame(pa.concat_tables(tables.values())).rechunk()
        return rows.filter(pl.col(where[0]).is_in(wanted.implode())) if where else rows

    def _unseen(self, read: dict[str, pa.Table]) -> list[Entry]:
        listed = list_parts(self._folder, self._area)
        return [entry for entry in listed if entry.key not in self._seen and entry.key not in read]

    def _read(self, entry: Entry) -> pa.Table:
        try:
            table = read_part(self._folder, entry, self._schema.names)
            return table if table.schema == self._schema else table.cast(self._schema)
        except FileNotFoundError:  # compacted since the listing
            return self._schema.empty_table()
        except pa.ArrowException as error:
            raise DamagedError(self._folder, entry.key, str(error)[:120]) from None
