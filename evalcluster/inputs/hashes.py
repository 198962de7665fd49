"""Queries and documents, keyed by their content."""

import hashlib
import unicodedata

import polars as pl

from evalcluster.inputs.sources import refuse

TEXTS = dict.fromkeys(("id", "hash", "title", "text"), pl.String)


def normalised(text: str) -> str:
    if "\r" in text:  # far quicker to learn than that there is no "\r\n"
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text)


def content_hash(title: str, text: str) -> str:
    """Part of the store's format: changing it would orphan every paid pool."""
    return hashlib.sha256(f"{len(title)}:{title}{text}".encode()).hexdigest()[:32]


def hashed(rows: pl.DataFrame) -> pl.DataFrame:
    """Normalises `title` and `text`, either of which may be blank, and adds their `hash`."""
    if "title" not in rows.columns:
        rows = rows.with_columns(title=pl.lit(""))
    done = []
    for batch in rows.iter_slices(20_000) if rows.height else [rows]:
        titles, texts = (
            [normalised(t or "") for t in batch[c].to_list()] for c in ("title", "text")
        )
        cells = {"title": titles, "text": texts, "hash": list(map(content_hash, titles, texts))}
        done.append(batch.with_columns(pl.Series(k, v, pl.String) for k, v in cells.items()))
    return pl.concat(done)


def one_text_each(texts: pl.DataFrame, location: str, remedy: str = "Keep one.") -> pl.DataFrame:
    """Drops exact repeats. `texts` has line, id and hash."""
    if texts["id"].n_unique() == texts.height:
        return texts
    texts = texts.unique(["id", "hash"], keep="first", maintain_order=True)
    refuse(
        texts.with_columns(first=pl.col("line").first().over("id")),
        ~pl.col("id").is_first_distinct(),
        location,
        lambda row: f"the id {row['id']} has another text on line {row['first']}. {remedy}",
    )
    return texts
