"""Queries and documents, keyed by their content."""

import unicodedata

import polars as pl

from evalcluster.inputs.sources import Source, refuse
from evalcluster.matching import are_distinct, keys_of

TEXT_COLUMNS = dict.fromkeys(("id", "hash", "title", "text"), pl.String)


def normalised(text: str) -> str:
    if "\r" in text:  # far quicker to learn than that there is no "\r\n"
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text)


def is_ascii(texts: pl.Series) -> pl.Series:
    return texts.str.len_bytes() == texts.str.len_chars()


def _normalised(texts: pl.Series) -> pl.Series:
    texts = texts.fill_null("")
    rows = (~is_ascii(texts) | texts.str.contains("\r", literal=True)).arg_true()
    return texts.scatter(rows, [normalised(text) for text in texts[rows]]) if len(rows) else texts


def hashed(rows: pl.DataFrame) -> pl.DataFrame:
    """Normalises `title` and `text`, either of which may be blank, and adds their `hash`.

    The hash is part of the store's format: changing it would orphan every paid pool.
    """
    import polars_hash

    if "title" not in rows.columns:
        rows = rows.with_columns(title=pl.lit(""))
    rows = rows.with_columns(_normalised(rows[name].cast(pl.String)) for name in ("title", "text"))
    title = pl.col("title")
    whole = polars_hash.concat_str(title.str.len_chars(), pl.lit(":"), title, "text")
    return rows.with_columns(hash=whole.chash.sha2_256().str.head(32))


def one_text_each(texts: pl.DataFrame, source: Source, remedy: str = "Keep one.") -> pl.DataFrame:
    """Drops exact repeats. `texts` has line, id and hash."""
    if are_distinct(keys_of(texts["id"])):
        return texts
    texts = texts.unique(["id", "hash"], keep="first", maintain_order=True)
    refuse(
        texts.with_columns(first=pl.col("line").first().over("id")),
        ~pl.col("id").is_first_distinct(),
        source,
        lambda row: f"the id {row['id']} has another text on line {row['first']}. {remedy}",
    )
    return texts
