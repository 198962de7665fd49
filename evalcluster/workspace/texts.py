"""A pool's texts. Documents are put aside as they are read, since a pool can have gigabytes."""

import os
import threading
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from tempfile import SpooledTemporaryFile

import numpy as np
import polars as pl

from evalcluster.judges.estimate import SIZES, estimates, tokens
from evalcluster.judges.judge import Judge
from evalcluster.matching import Lookup, Rows, gathered, keys_of, repeats
from evalcluster.pool import Pool
from evalcluster.store.schema import HASHES

_FIELDS = ("title", "text")
_PLACES = [f"{name}_{part}" for name in _FIELDS for part in ("at", "bytes")]
_OLDEST = pl.CompatLevel.oldest()  # of Arrow's layouts: the one with all bytes in one buffer
_IN_MEMORY_BYTES = 32 << 20
_AT_ONCE = 50_000


class Spool:
    """In memory, or past some size in a temporary file that has no name."""

    def __init__(self, keeps: bool) -> None:
        self._fields = _FIELDS if keeps else ()
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def put(self, documents: pl.DataFrame) -> pl.DataFrame:
        """Swaps their title and text for where those lie, and for their sizes."""
        places = {}
        for name in self._fields:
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
    documents: pl.DataFrame  # hash, and what the spool gave for each; a hash may come twice
    spool: Spool
    rows: tuple[Rows, Rows] | None = None  # in those two, for each of the pool's pairs

    @cached_property
    def _lookups(self) -> tuple[Lookup, Lookup]:
        return Lookup(keys_of(self.queries["hash"])), Lookup(keys_of(self.documents["hash"]))

    def _rows(self, pairs: pl.DataFrame) -> Sequence[Rows]:
        if self.rows and pairs is self.pool.pairs:
            return self.rows
        return [
            own.find(keys_of(pairs[side])) for own, side in zip(self._lookups, HASHES, strict=True)
        ]

    def _of(self, pairs: pl.DataFrame, query: pl.Expr, *document: str) -> pl.DataFrame:
        tables = self.queries.select(query), self.documents.select(document)
        found = map(gathered, tables, self._rows(pairs))
        return pl.DataFrame([column for table in found for column in table])

    def estimates(self, pairs: pl.DataFrame, judge: Judge) -> pl.DataFrame:
        """Each pair's `calls` and `input_tokens`."""
        query = tokens(pl.col("text")).cast(pl.Float32).alias("query_tokens")
        return estimates(self._of(pairs, query, *SIZES), judge)

    def beside(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Adds each pair's query, title and text, and drops those that have none."""
        places = self._of(pairs, pl.col("text").alias("query"), *_PLACES)
        rows = pairs.with_columns(places).drop_nulls(["query", "text_at"])
        return rows.drop(_PLACES).with_columns(self.spool.get(rows))

    def absent_from(self, hashes: pl.Series) -> Iterator[pl.DataFrame]:
        """The other texts, some at a time: hash, title and text."""
        known = Lookup(keys_of(hashes))

        def absent(texts: pl.DataFrame) -> pl.DataFrame:
            new = texts.filter(known.find(keys_of(texts["hash"])) < 0)
            return new.filter(~repeats(keys_of(new["hash"])))

        queries, documents = absent(self.queries), absent(self.documents)
        for start in range(0, max(documents.height, 1), _AT_ONCE):
            some = documents[start : start + _AT_ONCE]
            yield pl.concat([queries, some.select("hash").with_columns(self.spool.get(some))])
            queries = queries.clear()
