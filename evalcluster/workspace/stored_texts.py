"""Reads queries' and documents' texts back from the store."""

import polars as pl

from evalcluster.pool import Pool
from evalcluster.store.parts import PartReader, Where
from evalcluster.store.store import Store
from evalcluster.workspace.texts import Texts, TextSpool


def read_stored_texts(store: Store, hashes: set[str]) -> pl.DataFrame:
    """Returns the hash, title and text of those of the texts that the store has."""
    wanted = Where("hash", pl.Series(list(hashes), dtype=pl.String))
    # With nothing wanted, an empty listing gives the columns without asking the store.
    rows = _reader(store).new_rows(wanted, None if hashes else [])
    return rows.drop_nulls().unique("hash")


def load_pair_texts(
    store: Store, pool: Pool, pairs: pl.DataFrame, *, keep_texts: bool
) -> Texts | None:
    """Returns the texts of some of a pool's pairs, or None if the store lacks any of them."""
    query_hashes = pairs["query_hash"].unique()
    wanted = pl.concat([query_hashes, pairs["doc_hash"].unique()]).unique()
    spool = TextSpool(keep_texts=keep_texts)
    queries = []

    def spool_part(texts: pl.DataFrame) -> pl.DataFrame:
        texts = texts.drop_nulls()  # a forgotten document has no text
        queries.append(texts.filter(pl.col("hash").is_in(query_hashes.implode())))
        return spool.put(texts)

    spooled = _reader(store).new_rows(Where("hash", wanted), transform=spool_part).unique("hash")
    if spooled.height < len(wanted):
        return None
    return Texts(pool, pl.concat(queries).unique("hash"), spooled, spool)


def _reader(store: Store) -> PartReader:
    return store.reader("texts", None, ["hash", "title", "text"])
