"""The index: one file with the grades of many parts, so that a large store opens in a few requests.

It is only a cache. It is ignored unless every part that it covers is still there.
"""

import json
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from evalcluster.errors import StoreError
from evalcluster.matching import keys_of
from evalcluster.store.parts import encode, list_parts, read_part
from evalcluster.store.store import Store


class IndexedRows(NamedTuple):
    """What an index holds."""

    rows: pl.DataFrame
    parts: list[str]  # the keys of the parts that the rows come from


class Index:
    """The index of the parts in one area. A failure to read or write it is never an error."""

    def __init__(self, store: Store, parts_area: str) -> None:
        self._folder = store.folder
        # The rows hold hashes made by Polars, which are of use only to a build that hashes the same
        # way. So the area is named after the hash of a fixed value.
        (hash_version,) = keys_of(pl.Series(["0" * 32]), pl.Series(["1" * 32]))
        self._area = f"index/{parts_area}/{hash_version:016x}"

    def read(self, parts: Collection[str]) -> IndexedRows | None:
        """Returns the newest index, or None unless all that it covers is among `parts`."""
        with suppress(StoreError, FileNotFoundError):
            entries = list_parts(self._folder, self._area)
            if entries:
                table = read_part(self._folder, entries[-1].key)
                covered = json.loads(table.schema.metadata[b"parts"])
                if all(key in parts for key in covered):
                    return IndexedRows(pl.DataFrame(table), covered)
        return None

    def write(self, rows: pl.DataFrame, parts: Collection[str]) -> None:
        """Writes an index of the rows that come from `parts`, and deletes older indexes."""
        metadata = {"parts": json.dumps(list(parts))}
        with suppress(StoreError):
            older = list_parts(self._folder, self._area)
            new = encode(self._area, rows, stem="index", metadata=metadata, use_dictionary=False)
            self._folder.write(new.key, new.data)
            for entry in older:
                if entry.key != new.key:
                    self._folder.delete(entry.key)
