"""Matching millions of rows on 64-bit keys, which is several times quicker than a join.

Keys are hashes. Among ten million rows, two are taken for one about once in 300,000 studies.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from numpy.typing import NDArray

Keys = NDArray[np.uint64]
Rows = NDArray[np.integer]
Flags = NDArray[np.bool_]

_ODD = np.uint64(0x9E3779B97F4A7C15)
_AT_ONCE = 1 << 16  # so that what a look-up makes on the way stays in the processor's cache


def keys_of(first: pl.Series, second: pl.Series | None = None) -> Keys:
    """The same for the same values, but only under one build of Polars."""
    keys: Keys = first.hash(0).to_numpy()
    return keys if second is None else joined(keys, second.hash(1).to_numpy())


def joined(first: Keys, second: Keys) -> Keys:
    keys: Keys = first * _ODD
    keys += second
    return keys


def numbered_keys(keys: Keys, numbers: Rows, sizes: Rows | int = 1) -> Keys:
    """The key of a value together with a number, which holds for a stretch of `sizes` rows."""
    return joined(np.repeat(numbers.astype(np.uint64), sizes), keys)


def stretches(ids: pl.Series) -> tuple[pl.Series, Rows]:
    """The id of each stretch of equal ones, and its length."""
    found = ids.rle().struct
    return found.field("value"), found.field("len").to_numpy().astype(np.int64)


def distinct(ids: pl.Series) -> pl.Series:
    """In the order in which they come. Quick where equal ids lie together."""
    return stretches(ids)[0].unique(maintain_order=True)


def places_among(ids: pl.Series, known: Sequence[str]) -> Rows:
    """Quick where equal ids lie together."""
    each, sizes = stretches(ids)
    return np.repeat(each.cast(pl.Enum(known)).to_physical().to_numpy().astype(np.int32), sizes)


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


def _are_first(rising: Keys) -> Flags:
    is_first = np.ones(len(rising), bool)
    is_first[1:] = rising[1:] != rising[:-1]
    return is_first


def numbered(keys: Keys) -> tuple[Rows, Rows]:
    """The first row of each distinct key, in the keys' order; and each row's place among those."""
    rows, rising = in_order(keys)
    is_first = _are_first(rising)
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
    """The keys are sorted, and their leading bits say where to start looking."""

    def __init__(self, keys: Keys) -> None:
        rows, rising = in_order(keys)
        is_first = _are_first(rising)
        self.repeated = rising[~is_first]
        # After the last comes a key that none is above.
        self._rows = np.append(rows[is_first], np.int32(-1))
        self._keys = np.append(rising[is_first], ~np.uint64(0))
        del rows, rising
        bits = len(self._keys).bit_length()
        self._shift = np.uint64(64 - bits)
        self._starts = np.zeros((1 << bits) + 1, np.int32)
        leading = (self._keys >> self._shift).view(np.int64)
        self._starts[leading + 1] = np.arange(1, len(leading) + 1, dtype=np.int32)
        np.maximum.accumulate(self._starts, out=self._starts)

    def find(self, keys: Keys) -> Rows:
        """For each key, the first row that has it, or -1."""
        if len(self._keys) == 1:
            return np.full(len(keys), -1, np.int32)
        if len(keys) < 2 * _AT_ONCE:
            return self._find(keys)
        with ThreadPoolExecutor(4) as threads:
            parts = np.array_split(keys, len(keys) // _AT_ONCE)
            return np.concatenate(list(threads.map(self._find, parts)))

    def _find(self, keys: Keys) -> Rows:
        places = self._starts.take((keys >> self._shift).view(np.int64)).astype(np.int64)
        behind = np.flatnonzero(self._keys.take(places) < keys)
        while len(behind):
            places[behind] = further = places[behind] + 1
            behind = behind[self._keys.take(further) < keys.take(behind)]
        return self._rows.take(np.where(self._keys.take(places) == keys, places, -1))


def gathered(table: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    """With nulls for -1."""
    if table.is_empty():
        return table.clear(len(rows))
    return table[pl.Series(rows).cast(pl.UInt32, strict=False)]
