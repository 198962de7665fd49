"""Hashes queries and documents, so that a judgment is keyed by content and not by id."""

import unicodedata

import polars as pl

from evalcluster.inputs.sources import Source, refuse_rows
from evalcluster.matching import are_distinct, keys_of

# The schema of a table of queries or documents.
TEXT_COLUMNS = dict.fromkeys(("id", "hash", "title", "text"), pl.String)
_HASH_DIGITS = 32


def normalised(text: str) -> str:
    """Returns a text in Unicode's composed form, with LF for every line end."""
    if "\r" in text:  # far quicker than searching for "\r\n" in vain
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text)


def is_ascii(texts: pl.Series) -> pl.Series:
    return texts.str.len_bytes() == texts.str.len_chars()


def _normalise_column(texts: pl.Series) -> pl.Series:
    """Normalises the few texts that could change, and makes empty strings of nulls."""
    texts = texts.fill_null("")
    rows = (~is_ascii(texts) | texts.str.contains("\r", literal=True)).arg_true()
    if rows.is_empty():
        return texts
    return texts.scatter(rows, [normalised(text) for text in texts[rows]])


def with_hashes(rows: pl.DataFrame) -> pl.DataFrame:
    """Normalises `title` and `text`, either of which may be blank, and adds their `hash`.

    The hash is part of the store's format: changing it would orphan every paid pool.
    """
    import polars_hash

    if "title" not in rows.columns:
        rows = rows.with_columns(title=pl.lit(""))
    rows = rows.with_columns(
        _normalise_column(rows[name].cast(pl.String)) for name in ("title", "text")
    )
    title = pl.col("title")
    # The title's length says where it ends, so that no two documents give one string.
    content = polars_hash.concat_str(title.str.len_chars(), pl.lit(":"), title, "text")
    return rows.with_columns(hash=content.chash.sha2_256().str.head(_HASH_DIGITS))


def one_text_per_id(texts: pl.DataFrame, source: Source, remedy: str = "Keep one.") -> pl.DataFrame:
    """Drops exact repeats, and refuses an id with two texts. `texts` has line, id and hash."""
    if are_distinct(keys_of(texts["id"])):
        return texts
    texts = texts.unique(["id", "hash"], keep="first", maintain_order=True)
    refuse_rows(
        texts.with_columns(first_line=pl.col("line").first().over("id")),
        ~pl.col("id").is_first_distinct(),
        source,
        lambda row: f"the id {row['id']} has another text on line {row['first_line']}. {remedy}",
    )
    return texts
