"""Caches the keys by which a pool's pairs are looked up in the store."""

import polars as pl

from evalcluster.matching import repeats
from evalcluster.store.judgments import keyed


class PairKeyCache:
    """Keeps the keys of the largest frame of pairs that it has seen, which is the whole pool.

    A command looks the same pool up several times, and for several judges.
    """

    def __init__(self) -> None:
        self._pairs = pl.DataFrame()
        self._keys = pl.DataFrame()

    def of(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Returns each pair's keys, and whether it is a `repeat` of an earlier pair's texts."""
        if pairs is self._pairs:
            return self._keys
        keys = keyed(pairs)
        keys = keys.with_columns(repeat=repeats(keys["key"].to_numpy()))
        if pairs.height >= self._pairs.height:
            self._pairs = pairs
            self._keys = keys
        return keys
