"""A pool's texts. Documents are put aside as they are read, since a pool can have gigabytes."""

import os
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from tempfile import SpooledTemporaryFile

import numpy as np
import polars as pl

from evalcluster.judges.estimate import SIZES, tokens
from evalcluster.matching import Lookup, gathered, keys_of
from evalcluster.pool import Pool

_FIELDS = ("title", "text")
_PLACES = [f"{name}_{part}" for name in _FIELDS for part in ("at", "bytes")]
_OLDEST = pl.CompatLevel.oldest()  # of Arrow's layouts: the one with all bytes in one buffer
_IN_MEMORY_BYTES = 32 << 20
_AT_ONCE = 50_000


class Spool:
    """In memory, or past some size in a temporary file that has no name."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def put(self, documents: pl.DataFrame) -> pl.DataFrame:
        """Swaps their title and text for where those lie, and for their sizes."""
        places = {}
        for name in _FIELDS:
            _, ends, data = documents[name].cast(pl.Binary).to_arrow(compat_level=_OLDEST).buffers()
            offsets = np.frombuffer(ends, np.int64)[: documents.height + 1]
            with self._lock:
                start = self._file.seek(0, os.SEEK_END)
                self._file.write(data or b"")
            places[f"{name}_at"] = pl.Series(start + offsets[:-1])
            places[f"{name}_bytes"] = pl.Series(np.diff(offsets).astype(np.uint32))
        return documents.with_columns(**places, **SIZES).drop(_FIELDS)

    def get(self, documents: pl.DataFrame) -> pl.DataFrame:
        def read(start: int, size: int) -> str:
            self._file.seek(start)
            return self._file.read(size).decode()

        with self._lock:
            columns = {
                name: [
                    read(*at) if at[1] else ""
                    for at in documents[f"{name}_at", f"{name}_bytes"].rows()
                ]
                for name in _FIELDS
            }
        return pl.DataFrame(columns, dict.fromkeys(_FIELDS, pl.String))


@dataclass(frozen=True)
class Texts:
    pool: Pool  # with its hashes
    queries: pl.DataFrame  # hash, title and text
    documents: pl.DataFrame  # hash, and what the spool gave for each
    spool: Spool

    @cached_property
    def _lookups(self) -> tuple[Lookup, Lookup]:
        return Lookup(keys_of(self.queries["hash"])), Lookup(keys_of(self.documents["hash"]))

    def _of(self, pairs: pl.DataFrame, query: pl.Expr, *document: str) -> pl.DataFrame:
        tables = self.queries.select(query), self.documents.select(document)
        sides = zip(tables, self._lookups, ("query_hash", "doc_hash"), strict=True)
        found = (gathered(table, rows.find(keys_of(pairs[side]))) for table, rows, side in sides)
        return pairs.with_columns(column for table in found for column in table)

    def sized(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Adds what an estimate needs to know of each pair, unless it is there."""
        if "query_tokens" in pairs.columns:
            return pairs
        return self._of(
            pairs, tokens(pl.col("text")).cast(pl.Float32).alias("query_tokens"), *SIZES
        )

    @cached_property
    def sized_pairs(self) -> pl.DataFrame:
        return self.sized(self.pool.pairs)

    def beside(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Adds each pair's query, title and text, and drops those that have none."""
        rows = self._of(pairs, pl.col("text").alias("query"), *_PLACES).drop_nulls(
            ["query", "text_at"]
        )
        return rows.drop(_PLACES).with_columns(self.spool.get(rows))

    def absent_from(self, hashes: pl.Series) -> Iterator[pl.DataFrame]:
        """The other texts, some at a time: hash, title and text."""
        known = Lookup(keys_of(hashes))
        queries, documents = (
            texts.filter(known.find(keys_of(texts["hash"])) < 0)
            for texts in (self.queries, self.documents)
        )
        for start in range(0, max(documents.height, 1), _AT_ONCE):
            some = documents[start : start + _AT_ONCE]
            yield pl.concat([queries, some.select("hash").with_columns(self.spool.get(some))])
            queries = queries.clear()
