"""A pool's texts. Documents are put aside as they are read, since a pool can have gigabytes."""

import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from tempfile import SpooledTemporaryFile

import polars as pl

from evalcluster.judges.estimate import SIZES, tokens
from evalcluster.matching import Lookup, gathered, keys_of
from evalcluster.pool import Pool

_IN_MEMORY_BYTES = 128 << 20
_AT_ONCE = 50_000


class Spool:
    """In memory, or past some size in a temporary file that has no name."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._size, self._lock = 0, threading.Lock()
        weakref.finalize(self, self._file.close)

    def put(self, documents: pl.DataFrame) -> pl.DataFrame:
        """Swaps their title and text for where those lie, and for their sizes."""
        title, text = pl.col("title"), pl.col("text")
        (data,) = documents.select((title + text).str.join().cast(pl.Binary)).row(0)
        with self._lock:
            start, self._size = self._size, self._size + len(data)
            self._file.seek(start)
            self._file.write(data)
        size = title.str.len_bytes() + text.str.len_bytes()
        return documents.with_columns(
            start=start + size.cast(pl.Int64).cum_sum() - size,
            title_bytes=title.str.len_bytes(),
            bytes=size,
            **SIZES,
        ).drop("title", "text")

    def get(self, documents: pl.DataFrame) -> pl.DataFrame:
        texts = []
        with self._lock:
            for start, title, size in documents["start", "title_bytes", "bytes"].iter_rows():
                self._file.seek(start)
                data = self._file.read(size)
                texts.append((data[:title].decode(), data[title:].decode()))
        return pl.DataFrame(texts, {"title": pl.String, "text": pl.String}, orient="row")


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
        places = ("start", "title_bytes", "bytes")
        rows = self._of(pairs, pl.col("text").alias("query"), *places).drop_nulls(
            ["query", "start"]
        )
        return rows.drop(places).with_columns(self.spool.get(rows))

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
