"""Rewriting parts: compaction, and forgetting documents.

Both write the new file before they delete the old ones, so a kill can leave a row twice but never
lose it, and readers count a row once.
"""

import uuid
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from evalcluster.folders import Entry, is_s3
from evalcluster.store.parts import MERGED, DamagedError, encode, list_parts, read_part
from evalcluster.store.schema import TABLES
from evalcluster.store.store import RESCORES, Store, table_of, unique_name

_SMALL_BYTES = 16 << 20
_MERGED_BYTES = 48 << 20
# For each table: the column that names a row, the one that names its document, and its free text.
_COLUMNS = {
    "judgments": ("id", "doc_hash", ("reasoning",)),
    "failures": ("id", "doc_hash", ("message", "raw")),
    "texts": ("hash", "hash", ("title", "text")),
}


def areas(store: Store) -> dict[str, list[Entry]]:
    found = defaultdict(list)
    for table in (*TABLES, RESCORES):
        for entry in list_parts(store.folder, table):
            found[entry.key.rpartition("/")[0]].append(entry)
    return found


def compact(store: Store) -> tuple[int, int]:
    """Returns how many parts were merged, and into how many."""
    forgotten, merged, written = forgotten_hashes(store), 0, 0
    for area, entries in areas(store).items():
        for group in _groups(entries):
            with ThreadPoolExecutor(16) as threads:
                tables = dict(
                    zip(group, threads.map(lambda e: _read(store, e), group), strict=True)
                )
            read = {entry: table for entry, table in tables.items() if table is not None}
            if len(read) > 1:
                whole = pa.concat_tables(read.values(), promote_options="permissive")
                _replace(store, list(read), scrubbed(_distinct(whole, area), area, forgotten)[0])
                merged, written = merged + len(read), written + 1
    if forgotten_hashes(store) != forgotten:  # we may have copied what was being forgotten
        scrub(store)
    return merged, written


def _groups(entries: list[Entry]) -> Iterator[list[Entry]]:
    group: list[Entry] = []
    size = 0
    for entry in entries:
        if entry.size < _SMALL_BYTES:
            group.append(entry)
            size += entry.size
        if size >= _MERGED_BYTES:
            yield group
            group, size = [], 0
    if len(group) > 1:
        yield group


def _read(store: Store, entry: Entry) -> pa.Table | None:
    with suppress(FileNotFoundError):  # another compaction has it
        return read_part(store.folder, entry.key)
    return None


def _columns(area: str) -> tuple[str, str, tuple[str, ...]]:
    return _COLUMNS[table_of(area)]


def _distinct(table: pa.Table, area: str) -> pa.Table:
    """Drops the copies that a killed compaction leaves."""
    names = table[_columns(area)[0]]
    return table.take(pc.index_in(pc.unique(names), value_set=names))


def _replace(store: Store, old: list[Entry], table: pa.Table) -> str:
    part = encode(old[0].key.rpartition("/")[0], table, MERGED, uuid.uuid4().hex[:8])
    store.folder.write(*part)
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(store.folder.delete, (entry.key for entry in old)))
    return part.key


def forgotten_hashes(store: Store) -> set[str]:
    requests = (store.read_json(entry.key) for entry in store.folder.list("forgotten"))
    return {digest for request in requests if request for digest in request["hashes"]}


def forget(store: Store, hashes: set[str]) -> tuple[int, list[str]]:
    """The request is recorded first, so that a compaction running beside it honours it too."""
    store.write_json(f"forgotten/{unique_name()}.json", {"hashes": sorted(hashes)})
    if not is_s3(store.location):
        # What killed writers left. A live writer that loses its file writes it again.
        for table in (*TABLES, RESCORES):
            for partial in Path(store.location, table).rglob(".*.tmp"):
                partial.unlink(missing_ok=True)
    return scrub(store)


def scrub(store: Store) -> tuple[int, list[str]]:
    """Returns how many rows lost text, and the files that could not be read."""
    hashes, rows = forgotten_hashes(store), 0
    seen: set[str] = set()
    unreadable = [entry.key for entry in store.folder.list("damaged")]
    while True:
        listed = [
            (a, e) for a, entries in areas(store).items() for e in entries if e.key not in seen
        ]
        if not listed or (seen and not any(f"/{MERGED}-" in entry.key for _, entry in listed)):
            return rows, unreadable
        for area, entry in listed:
            seen.add(entry.key)
            try:
                table = _read(store, entry)
            except DamagedError:
                unreadable.append(entry.key)
                continue
            if table is not None and (clean := scrubbed(table, area, hashes))[1]:
                seen.add(_replace(store, [entry], clean[0]))
                rows += clean[1]


def scrubbed(table: pa.Table, area: str, hashes: set[str]) -> tuple[pa.Table, int]:
    """The table without free text on the given documents, and how many rows had any."""
    _, document, texts = _columns(area)
    named = pc.is_in(table[document], pa.array(hashes, table[document].type))
    had = pc.and_(named, False)
    for name in set(texts) & set(table.column_names):
        had = pc.or_(had, pc.and_(named, pc.is_valid(table[name])))
        kept = pc.if_else(named, None, table[name])
        table = table.set_column(table.column_names.index(name), name, kept)
    return table, pc.sum(had).as_py() or 0
