"""Queries and documents, keyed by their content."""

import hashlib
import unicodedata
from collections.abc import Container, Iterator
from itertools import islice

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs.files import at, shown
from evalcluster.inputs.records import DOCUMENTS, QUERIES, Names, records

_SCHEMA = {"line": pl.UInt32, **dict.fromkeys(("id", "hash", "title", "text"), pl.String)}


def normalised(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))


def content_hash(title: str, text: str) -> str:
    """Part of the store's format: changing it would orphan every paid pool."""
    return hashlib.sha256(f"{len(title)}:{title}{text}".encode()).hexdigest()[:32]


def read_queries(location: str) -> pl.DataFrame:
    """Columns id, hash, title (always empty) and text."""
    queries = _read(location, QUERIES, None)
    if queries.is_empty():
        raise SetupError(f"{shown(location)}: holds no queries. Expected lines of id<TAB>text.")
    for line, key, *_ in queries.filter(pl.col("text").str.strip_chars() == "").head(1).iter_rows():
        raise SetupError(
            f"{at(location, line)}: query {key} has no text. Add it, or drop the line."
        )
    return queries.drop("line")


def read_tags(location: str) -> dict[str, dict[str, str]]:
    """The other columns of a queries file: by tag, then query id. Blank cells are left out."""
    tags: dict[str, dict[str, str]] = {}
    for _, key, _, _, others in records(location, QUERIES):
        for name, value in others.items():
            if isinstance(value, str | int | float) and str(value).strip():
                tags.setdefault(name, {})[key] = str(value).strip()
    return tags


def read_documents(location: str, wanted: Container[str]) -> pl.DataFrame:
    """Columns id, hash, title and text of the wanted documents. The rest are never held."""
    return _read(location, DOCUMENTS, wanted).drop("line")


def _read(location: str, names: Names, wanted: Container[str] | None) -> pl.DataFrame:
    def rows() -> Iterator[tuple[int, str, str, str, str]]:
        for line, key, title, text, _ in records(location, names):
            if wanted is None or key in wanted:
                title, text = normalised(title), normalised(text)
                yield line, key, content_hash(title, text), title, text

    stream, frames = rows(), [pl.DataFrame(schema=_SCHEMA)]
    while batch := list(islice(stream, 20_000)):
        frames.append(pl.DataFrame(batch, schema=_SCHEMA, orient="row"))
    texts = pl.concat(frames)
    if texts["id"].n_unique() < texts.height:
        texts = texts.unique(["id", "hash"], keep="first", maintain_order=True)
        for line, key, *_ in texts.filter(~pl.col("id").is_first_distinct()).head(1).iter_rows():
            first = texts.filter(pl.col("id") == key)["line"][0]
            raise SetupError(
                f"{at(location, line)}: the id {key} has another text on line {first}. Keep one."
            )
    return texts
