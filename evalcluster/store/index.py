"""One file with the grades of many parts, so that a large store opens in a few requests.

It only saves time. It is ignored unless every part that it stands for is still there.
"""

import json
from collections.abc import Collection
from contextlib import suppress

import polars as pl

from evalcluster.errors import StoreError
from evalcluster.matching import keys_of
from evalcluster.store.parts import encode, list_parts, read_part
from evalcluster.store.store import Store

AREA = "index"


class Index:
    def __init__(self, store: Store, parts_area: str) -> None:
        # Its keys are of use only to a reader that hashes alike.
        hashing = keys_of(*pl.DataFrame({"a": ["0" * 32], "b": ["1" * 32]}))[0]
        self._folder, self._area = store.folder, f"{AREA}/{parts_area}/{hashing:016x}"

    def read(self, parts: Collection[str]) -> tuple[pl.DataFrame, list[str]] | None:
        """The rows, and the parts that they come from."""
        with suppress(StoreError, FileNotFoundError):
            for entry in list_parts(self._folder, self._area)[-1:]:
                table = read_part(self._folder, entry.key)
                covered = json.loads(table.schema.metadata[b"parts"])
                if all(key in parts for key in covered):
                    return pl.DataFrame(table), covered
        return None

    def write(self, rows: pl.DataFrame, parts: Collection[str]) -> None:
        about = {"parts": json.dumps([*parts])}
        with suppress(StoreError):
            older = list_parts(self._folder, self._area)
            new = encode(self._area, rows, "index", about=about, use_dictionary=False)
            self._folder.write(*new)
            for entry in older:
                if entry.key != new.key:
                    self._folder.delete(entry.key)
