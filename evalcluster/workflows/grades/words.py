"""The texts and the reasoning of a few pairs, for people to read."""

from contextlib import suppress

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs.hashes import TEXT_COLUMNS
from evalcluster.store.upkeep import forgotten_hashes
from evalcluster.workflows.grades.gradebook import Gradebook

WORDS = ["query", "title", "text", "reasoning"]


def with_words(book: Gradebook, pairs: pl.DataFrame) -> pl.DataFrame:
    """From the store, or else from the files. Labels need no text, so there may be none."""
    study, forgotten = book.study, list(forgotten_hashes(book.study.store))
    queries = documents = pl.DataFrame(schema=TEXT_COLUMNS)
    if not book.is_labels:
        stored = study.stored_texts({*pairs["query_hash"], *pairs["doc_hash"]})
        queries, documents = (
            pairs.select(id=f"{side}_id", hash=f"{side}_hash").unique().join(stored, on="hash")
            for side in ("query", "doc")
        )
    kept = pairs if book.is_labels else pairs.filter(~pl.col("doc_hash").is_in(forgotten))
    with suppress(SetupError):
        if set(pairs["query_id"]) - set(queries["id"]) and study.queries is not None:
            queries = study.queries
        if lacking := set(kept["doc_id"]) - set(documents["id"]):
            documents = pl.concat([documents, study.documents(lacking)])
    # A file still has what the store was told to forget.
    documents = documents.filter(~pl.col("hash").is_in(forgotten))
    return (
        pairs.with_columns(reasoning=pl.Series(book.reasonings(pairs), dtype=pl.String))
        .join(
            queries.select(query_id="id", query="text"), "query_id", "left", maintain_order="left"
        )
        .join(
            documents.select("title", "text", doc_id="id"), "doc_id", "left", maintain_order="left"
        )
    )
