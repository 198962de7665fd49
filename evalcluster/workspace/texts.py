"""A pool's texts. A pool can have gigabytes of them, so documents wait in a temporary file."""

import os
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from tempfile import SpooledTemporaryFile

import numpy as np
import polars as pl

from evalcluster.judges.estimate import SIZES, estimate_calls, tokens
from evalcluster.judges.judge import Judge
from evalcluster.matching import Lookup, Rows, keys_of, repeats, take_rows
from evalcluster.pool import Pool

_FIELDS = ("title", "text")
# Where each field lies in the spool: its offset and its length.
_LOCATIONS = ["title_at", "title_bytes", "text_at", "text_bytes"]
# Of Arrow's layouts for strings, the oldest has all of a column's bytes in one buffer.
_ONE_BUFFER = pl.CompatLevel.oldest()
_MOST_BYTES_IN_MEMORY = 32 << 20
_DOCUMENTS_PER_CHUNK = 50_000


class TextSpool:
    """Holds documents' titles and texts: in memory at first, then in an unnamed temporary file."""

    def __init__(self, *, keep_texts: bool) -> None:
        """Without `keep_texts`, `put` only measures the documents, and `get` cannot be used."""
        self._kept_fields = _FIELDS if keep_texts else ()
        self._file = SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115 (closed below)
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def put(self, documents: pl.DataFrame) -> pl.DataFrame:
        """Stores the titles and texts, and returns the rows with locations and sizes instead."""
        locations = {}
        for field in self._kept_fields:
            column = documents[field].cast(pl.Binary).to_arrow(compat_level=_ONE_BUFFER)
            _, offsets_buffer, data = column.buffers()
            offsets = np.frombuffer(offsets_buffer, np.int64)[: documents.height + 1]
            with self._lock:
                start = self._file.seek(0, os.SEEK_END)
                self._file.write(data or b"")
            locations[f"{field}_at"] = pl.Series(start + offsets[:-1])
            locations[f"{field}_bytes"] = pl.Series(np.diff(offsets).astype(np.uint32))
        return documents.with_columns(**locations, **SIZES).drop(_FIELDS)

    def get(self, documents: pl.DataFrame) -> pl.DataFrame:
        """Returns the title and text of rows that `put` returned."""
        columns = {}
        with self._lock:
            for field in _FIELDS:
                locations = documents[f"{field}_at", f"{field}_bytes"].rows()
                columns[field] = [self._read(at, size) if size else "" for at, size in locations]
        return pl.DataFrame(columns, dict.fromkeys(_FIELDS, pl.String))

    def _read(self, start: int, size: int) -> str:
        self._file.seek(start)
        return self._file.read(size).decode()


@dataclass(frozen=True)
class Texts:
    """The queries and documents of a pool's pairs, which are found by their hashes."""

    pool: Pool  # with its hashes
    queries: pl.DataFrame  # hash, title and text
    documents: pl.DataFrame  # hash, and what the spool returned for each; a hash may come twice
    spool: TextSpool
    # If known, each of the pool's pairs' row in `queries` and in `documents`. It saves a look-up.
    pool_rows: tuple[Rows, Rows] | None = None

    def call_sizes(self, pairs: pl.DataFrame, judge: Judge) -> pl.DataFrame:
        """Returns the `calls` and `input_tokens` that each pair is expected to take."""
        query_tokens = tokens(pl.col("text")).cast(pl.Float32).alias("query_tokens")
        return estimate_calls(self._columns_of(pairs, query_tokens, list(SIZES)), judge)

    def with_texts(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Adds each pair's query, title and text, and drops the pairs that have none."""
        located = self._columns_of(pairs, pl.col("text").alias("query"), _LOCATIONS)
        rows = pairs.with_columns(located).drop_nulls(["query", "text_at"])
        return rows.drop(_LOCATIONS).with_columns(self.spool.get(rows))

    def absent_from(self, hashes: pl.Series) -> Iterator[pl.DataFrame]:
        """Yields, in chunks, the hash, title and text of each text that is not among `hashes`."""
        known = Lookup(keys_of(hashes))

        def absent(texts: pl.DataFrame) -> pl.DataFrame:
            new = texts.filter(known.find(keys_of(texts["hash"])) < 0)
            return new.filter(~repeats(keys_of(new["hash"])))

        queries = absent(self.queries)
        documents = absent(self.documents)
        for start in range(0, max(documents.height, 1), _DOCUMENTS_PER_CHUNK):
            chunk = documents[start : start + _DOCUMENTS_PER_CHUNK]
            yield pl.concat([queries, chunk.select("hash").with_columns(self.spool.get(chunk))])
            queries = queries.clear()  # they go with the first chunk only

    def _columns_of(
        self, pairs: pl.DataFrame, query_column: pl.Expr, document_columns: list[str]
    ) -> pl.DataFrame:
        """Returns, for each pair, a column of its query and some columns of its document."""
        query_rows, document_rows = self._rows_of(pairs)
        of_queries = take_rows(self.queries.select(query_column), query_rows)
        of_documents = take_rows(self.documents.select(document_columns), document_rows)
        return pl.DataFrame([*of_queries, *of_documents])

    def _rows_of(self, pairs: pl.DataFrame) -> tuple[Rows, Rows]:
        if self.pool_rows and pairs is self.pool.pairs:
            return self.pool_rows
        return (
            self._query_lookup.find(keys_of(pairs["query_hash"])),
            self._document_lookup.find(keys_of(pairs["doc_hash"])),
        )

    @cached_property
    def _query_lookup(self) -> Lookup:
        return Lookup(keys_of(self.queries["hash"]))

    @cached_property
    def _document_lookup(self) -> Lookup:
        return Lookup(keys_of(self.documents["hash"]))
