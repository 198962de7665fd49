"""The two operations that rewrite parts: compaction, and forgetting documents.

Both write the new file before they delete the old ones. So a killed process can leave a row twice
but never lose it, and readers count a row once.
"""

import uuid
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from evalcluster.folders import Entry, is_s3
from evalcluster.store.parts import (
    IO_THREADS,
    MERGED_STEM,
    DamagedError,
    encode,
    list_parts,
    read_part,
)
from evalcluster.store.schema import TABLES
from evalcluster.store.store import RESCORES, Store, table_of, unique_name

# Compaction merges the parts under the first size, into parts of about the second.
_SMALL_PART_BYTES = 16 << 20
_MERGED_PART_BYTES = 48 << 20
# The top-level folders that hold the parts of tables.
_TABLE_FOLDERS = (*TABLES, RESCORES)


class _ColumnRoles(NamedTuple):
    """The columns of a table that upkeep needs to know."""

    row_id: str  # identifies a row
    document: str  # holds the hash of the row's document
    free_text: tuple[str, ...]  # may quote that document


_COLUMN_ROLES = {
    "judgments": _ColumnRoles("id", "doc_hash", ("reasoning",)),
    "failures": _ColumnRoles("id", "doc_hash", ("message", "raw")),
    "texts": _ColumnRoles("hash", "hash", ("title", "text")),
}


class CompactionCounts(NamedTuple):
    """How many parts were merged, and into how many."""

    merged: int
    written: int


class ScrubOutcome(NamedTuple):
    """What removing the text of forgotten documents achieved."""

    rows: int  # how many rows lost text
    unreadable: list[str]  # the keys of damaged files, which may still hold the text


def areas(store: Store) -> dict[str, list[Entry]]:
    """Returns the parts of all tables, including those of re-scores, by area."""
    parts_by_area = defaultdict(list)
    for folder in _TABLE_FOLDERS:
        for entry in list_parts(store.folder, folder):
            parts_by_area[_area_of(entry)].append(entry)
    return parts_by_area


def compact(store: Store) -> CompactionCounts:
    """Merges the small parts of each area into larger ones."""
    forgotten = forgotten_hashes(store)
    merged = written = 0
    for area, entries in areas(store).items():
        for group in _groups_to_merge(entries):
            tables = _read_all(store, group)
            if len(tables) > 1:
                combined = pa.concat_tables(tables.values(), promote_options="permissive")
                scrubbed, _ = _scrub_table(_without_duplicates(combined, area), area, forgotten)
                _replace_parts(store, list(tables), scrubbed)
                merged += len(tables)
                written += 1
    if forgotten_hashes(store) != forgotten:  # we may have copied text while it was being forgotten
        _scrub_store(store)
    return CompactionCounts(merged, written)


def forgotten_hashes(store: Store) -> set[str]:
    """Returns the hashes of all documents that the store was ever asked to forget."""
    hashes: set[str] = set()
    for entry in store.folder.list("forgotten"):
        if request := store.read_json(entry.key):
            hashes.update(request["hashes"])
    return hashes


def forget(store: Store, hashes: set[str]) -> ScrubOutcome:
    """Removes the text of these documents, and all text that may quote them. Grades stay.

    The request is recorded first, so that a compaction running at the same time honours it too.
    """
    store.write_json(f"forgotten/{unique_name()}.json", {"hashes": sorted(hashes)})
    if not is_s3(store.location):
        # Killed writers leave temporary files, which may hold the text. A live writer that loses
        # its file writes it again.
        for folder in _TABLE_FOLDERS:
            for temporary in Path(store.location, folder).rglob(".*.tmp"):
                temporary.unlink(missing_ok=True)
    return _scrub_store(store)


def _scrub_store(store: Store) -> ScrubOutcome:
    """Rewrites every part that has text of a forgotten document."""
    hashes = forgotten_hashes(store)
    rows = 0
    unreadable = [entry.key for entry in store.folder.list("damaged")]
    checked: set[str] = set()
    while True:
        listed = [entry for entries in areas(store).values() for entry in entries]
        unchecked = [entry for entry in listed if entry.key not in checked]
        # A compaction may have moved text to a new part during the last pass, so another pass is
        # needed as long as new merged parts appear.
        has_new_merged_part = any(f"/{MERGED_STEM}-" in entry.key for entry in unchecked)
        if not unchecked or (checked and not has_new_merged_part):
            return ScrubOutcome(rows, unreadable)
        for entry in unchecked:
            checked.add(entry.key)
            try:
                table = _read_if_present(store, entry)
            except DamagedError:
                unreadable.append(entry.key)
                continue
            if table is None:
                continue
            scrubbed, changed_rows = _scrub_table(table, _area_of(entry), hashes)
            if changed_rows:
                checked.add(_replace_parts(store, [entry], scrubbed))
                rows += changed_rows


def _scrub_table(table: pa.Table, area: str, hashes: set[str]) -> tuple[pa.Table, int]:
    """Returns the table with no free text for these documents, and how many rows had any."""
    roles = _COLUMN_ROLES[table_of(area)]
    documents = table[roles.document]
    is_forgotten = pc.is_in(documents, pa.array(hashes, documents.type))
    had_text = pc.and_(is_forgotten, False)  # all false
    for name in set(roles.free_text) & set(table.column_names):
        had_text = pc.or_(had_text, pc.and_(is_forgotten, pc.is_valid(table[name])))
        scrubbed = pc.if_else(is_forgotten, None, table[name])
        table = table.set_column(table.column_names.index(name), name, scrubbed)
    return table, pc.sum(had_text).as_py() or 0


def _area_of(entry: Entry) -> str:
    return entry.key.rpartition("/")[0]


def _groups_to_merge(entries: list[Entry]) -> Iterator[list[Entry]]:
    """Yields groups of small parts, each of which is to become one part."""
    group: list[Entry] = []
    group_size = 0
    for entry in entries:
        if entry.size < _SMALL_PART_BYTES:
            group.append(entry)
            group_size += entry.size
        if group_size >= _MERGED_PART_BYTES:
            yield group
            group = []
            group_size = 0
    if len(group) > 1:
        yield group


def _read_all(store: Store, entries: list[Entry]) -> dict[Entry, pa.Table]:
    """Returns the rows of each of these parts that is still there."""
    with ThreadPoolExecutor(IO_THREADS) as threads:
        tables = list(threads.map(partial(_read_if_present, store), entries))
    return {entry: table for entry, table in zip(entries, tables, strict=True) if table is not None}


def _read_if_present(store: Store, entry: Entry) -> pa.Table | None:
    with suppress(FileNotFoundError):  # another compaction has merged it
        return read_part(store.folder, entry.key)
    return None


def _without_duplicates(table: pa.Table, area: str) -> pa.Table:
    """Returns the first of each row id's rows. A killed compaction leaves such copies."""
    row_ids = table[_COLUMN_ROLES[table_of(area)].row_id]
    return table.take(pc.index_in(pc.unique(row_ids), value_set=row_ids))


def _replace_parts(store: Store, old: list[Entry], table: pa.Table) -> str:
    """Writes the table as a new part, then deletes the old parts. Returns the new part's key."""
    # The random suffix ensures that the new key differs from every old one, even for the same rows.
    part = encode(_area_of(old[0]), table, stem=MERGED_STEM, suffix=uuid.uuid4().hex[:8])
    store.folder.write(part.key, part.data)
    with ThreadPoolExecutor(IO_THREADS) as threads:
        list(threads.map(store.folder.delete, (entry.key for entry in old)))
    return part.key
