"""Matches millions of rows on 64-bit keys, which is several times quicker than a join.

Keys are hashes, so they can collide. Among ten million rows, two are taken for one about once in
300,000 studies.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from numpy.typing import NDArray

Keys = NDArray[np.uint64]
Rows = NDArray[np.integer]  # row numbers, or other whole numbers with one for each row
Flags = NDArray[np.bool_]

# 2^64 over the golden ratio. It is odd, so multiplying by it mixes a key's bits and loses none.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_LARGEST_KEY = ~np.uint64(0)
# Keys are looked up in chunks, so that the temporary arrays stay in the processor's cache.
_KEYS_PER_CHUNK = 1 << 16
_THREADS = 4


def keys_of(first: pl.Series, second: pl.Series | None = None) -> Keys:
    """Returns a key for each row of one or two columns.

    Equal values get equal keys, but only under the same build of Polars.
    """
    keys: Keys = first.hash(0).to_numpy()
    return keys if second is None else combine_keys(keys, second.hash(1).to_numpy())


def combine_keys(first: Keys, second: Keys) -> Keys:
    """Returns one key for each row's two keys. Their order matters."""
    keys: Keys = first * _MULTIPLIER
    keys += second
    return keys


def numbered_keys(keys: Keys, numbers: Rows, sizes: Rows | int = 1) -> Keys:
    """Returns each key combined with a number. Each number covers `sizes` consecutive rows."""
    return combine_keys(np.repeat(numbers.astype(np.uint64), sizes), keys)


def run_lengths(ids: pl.Series) -> tuple[pl.Series, Rows]:
    """Returns the run-length encoding of `ids`: a, a, b gives (a, b) and (2, 1)."""
    encoded = ids.rle().struct
    return encoded.field("value"), encoded.field("len").to_numpy().astype(np.int64)


def distinct(ids: pl.Series) -> pl.Series:
    """Returns the distinct ids in order of appearance. It is quick if equal ids are adjacent."""
    values, _ = run_lengths(ids)
    return values.unique(maintain_order=True)


def indices_in(ids: pl.Series, known: Sequence[str]) -> Rows:
    """Returns each id's index in `known`. It is quick if equal ids are adjacent."""
    values, lengths = run_lengths(ids)
    indices = values.cast(pl.Enum(known)).to_physical().to_numpy().astype(np.int32)
    return np.repeat(indices, lengths)


def _stable_sort(keys: Keys) -> tuple[Rows, Keys]:
    """Returns a stable argsort of the keys, and the sorted keys."""
    # A plain sort is much quicker than an argsort, so each row's number is packed into the low bits
    # of its key.
    row_mask = np.uint64((1 << len(keys).bit_length()) - 1)
    packed = keys & ~row_mask
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    packed &= row_mask
    rows = packed.astype(np.int32)
    sorted_keys = keys.take(rows, out=packed, mode="clip")
    if (sorted_keys[1:] < sorted_keys[:-1]).any():  # a few keys differ only in those low bits
        order = np.argsort(sorted_keys, kind="stable")
        return rows[order], sorted_keys[order]
    return rows, sorted_keys


def _are_first(sorted_keys: Keys) -> Flags:
    """Returns whether each key differs from the one before it."""
    is_first = np.ones(len(sorted_keys), bool)
    is_first[1:] = sorted_keys[1:] != sorted_keys[:-1]
    return is_first


def number_distinct(keys: Keys) -> tuple[Rows, Rows]:
    """Numbers the distinct keys in ascending order.

    Returns the first row of each distinct key, and the number of each row's key: what `np.unique`
    gives for `return_index` and `return_inverse`.
    """
    rows, sorted_keys = _stable_sort(keys)
    is_first = _are_first(sorted_keys)
    del sorted_keys  # lowers the peak of memory
    numbers = np.empty(len(keys), np.int32)
    numbers[rows] = np.cumsum(is_first, dtype=np.int32) - 1
    return rows[is_first], numbers


def are_distinct(keys: Keys) -> bool:
    """Returns whether no key occurs twice."""
    sorted_keys = np.sort(keys)
    return not (sorted_keys[1:] == sorted_keys[:-1]).any()


def repeats(keys: Keys) -> Flags:
    """Returns, for each row, whether an earlier row has the same key."""
    is_repeat = np.zeros(len(keys), bool)
    if not are_distinct(keys):
        rows, sorted_keys = _stable_sort(keys)
        is_repeat[rows[1:][sorted_keys[1:] == sorted_keys[:-1]]] = True
    return is_repeat


class Lookup:
    """Finds the rows that have given keys.

    The keys are sorted, and put in buckets by their leading bits. A search starts at its key's
    bucket and scans forward, which is short, because hashes are spread evenly.
    """

    def __init__(self, keys: Keys) -> None:
        rows, sorted_keys = _stable_sort(keys)
        is_first = _are_first(sorted_keys)
        self.repeated = sorted_keys[~is_first]  # the keys that more than one row has
        # A sentinel comes last. It ends every scan, and its row of -1 means "not found".
        self._rows = np.append(rows[is_first], np.int32(-1))
        self._keys = np.append(sorted_keys[is_first], _LARGEST_KEY)
        del rows, sorted_keys  # lowers the peak of memory
        bucket_bits = len(self._keys).bit_length()
        self._other_bits = np.uint64(64 - bucket_bits)
        self._bucket_starts = np.zeros((1 << bucket_bits) + 1, np.int32)
        buckets = self._buckets_of(self._keys)
        self._bucket_starts[buckets + 1] = np.arange(1, len(buckets) + 1, dtype=np.int32)
        np.maximum.accumulate(self._bucket_starts, out=self._bucket_starts)

    def find(self, keys: Keys) -> Rows:
        """Returns, for each key, the first row that has it, or -1."""
        if len(self._keys) == 1:  # only the sentinel
            return np.full(len(keys), -1, np.int32)
        if len(keys) < 2 * _KEYS_PER_CHUNK:
            return self._find_chunk(keys)
        with ThreadPoolExecutor(_THREADS) as threads:
            chunks = np.array_split(keys, len(keys) // _KEYS_PER_CHUNK)
            return np.concatenate(list(threads.map(self._find_chunk, chunks)))

    def _buckets_of(self, keys: Keys) -> Rows:
        return (keys >> self._other_bits).view(np.int64)

    def _find_chunk(self, keys: Keys) -> Rows:
        positions = self._bucket_starts.take(self._buckets_of(keys)).astype(np.int64)
        scanning = np.flatnonzero(self._keys.take(positions) < keys)
        while len(scanning):
            next_positions = positions[scanning] + 1
            positions[scanning] = next_positions
            scanning = scanning[self._keys.take(next_positions) < keys.take(scanning)]
        return self._rows.take(np.where(self._keys.take(positions) == keys, positions, -1))


def take_rows(table: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    """Returns these rows of the table. A row of -1, as from `Lookup.find`, gives nulls."""
    if table.is_empty():
        return table.clear(len(rows))
    return table[pl.Series(rows).cast(pl.UInt32, strict=False)]
