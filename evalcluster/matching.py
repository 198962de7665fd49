"""Matching millions of rows by sorting 64-bit keys, which is several times quicker than a join.

Keys are hashes. Among ten million rows, two are taken for one about once in 300,000 studies.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

Keys = NDArray[np.uint64]
Rows = NDArray[np.integer]
Flags = NDArray[np.bool_]


def keys_of(*columns: pl.Series, seed: int = 0) -> Keys:
    """The same for the same values, but only under one build of Polars."""
    keys = np.zeros(len(columns[0]), np.uint64)
    for number, column in enumerate(columns):
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys += column.hash(seed + number).to_numpy()
    return keys


def in_order(keys: Keys) -> tuple[Rows, Keys]:
    """A stable argsort, and the sorted keys."""
    low = np.uint64((1 << len(keys).bit_length()) - 1)
    packed = keys & ~low  # with the row in the low bits, a plain sort will do
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    packed &= low
    rows = packed.astype(np.int32)
    rising = keys.take(rows, out=packed, mode="clip")
    if (rising[1:] < rising[:-1]).any():  # a few differ only in those bits
        mended = np.argsort(rising, kind="stable")
        rows, rising = rows[mended], rising[mended]
    return rows, rising


def numbered(keys: Keys) -> tuple[Rows, Rows]:
    """The first row of each distinct key, in the keys' order; and each row's place among those."""
    rows, rising = in_order(keys)
    is_first = np.ones(len(keys), bool)
    is_first[1:] = rising[1:] != rising[:-1]
    del rising
    numbers = np.empty(len(keys), np.int32)
    numbers[rows] = np.cumsum(is_first, dtype=np.int32) - 1
    return rows[is_first], numbers


def are_distinct(keys: Keys) -> bool:
    rising = np.sort(keys)
    return not (rising[1:] == rising[:-1]).any()


def repeats(keys: Keys) -> Flags:
    """The rows whose key came before."""
    is_repeat = np.zeros(len(keys), bool)
    if not are_distinct(keys):
        rows, rising = in_order(keys)
        is_repeat[rows[1:][rising[1:] == rising[:-1]]] = True
    return is_repeat


class Lookup:
    def __init__(self, keys: Keys) -> None:
        self._rows, self._keys = in_order(keys)

    def find(self, keys: Keys) -> Rows:
        """For each key, the first row that has it, or -1."""
        found = np.full(len(keys), -1, np.int32)
        if len(self._keys):
            rows, rising = in_order(keys)
            places = np.searchsorted(self._keys, rising).clip(max=len(self._keys) - 1)
            found[rows] = np.where(self._keys[places] == rising, self._rows[places], -1)
        return found


def gathered(table: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    """With nulls for -1."""
    return table[pl.Series(rows).cast(pl.UInt32, strict=False)]
