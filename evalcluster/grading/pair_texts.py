"""Fetches the texts and the judge's reasoning of a few pairs, for people to read."""

from contextlib import suppress

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.model_grades import ModelGrades
from evalcluster.inputs.hashes import TEXT_COLUMNS
from evalcluster.store.upkeep import forgotten_hashes

READABLE_COLUMNS = ["query", "title", "text", "reasoning"]


def with_texts_and_reasoning(grades: JudgeGrades, pairs: pl.DataFrame) -> pl.DataFrame:
    """Adds the `READABLE_COLUMNS` to the pairs, from the store or else from the study's files.

    They are null where there is nothing to show: a study of labels may have no texts at all, and a
    forgotten document's text is left out even if the files still have it.
    """
    workspace = grades.workspace
    forgotten = list(forgotten_hashes(workspace.store))
    queries = documents = pl.DataFrame(schema=TEXT_COLUMNS)
    wanted = pairs
    if isinstance(grades, ModelGrades):  # only a model's pairs have hashes, and stored texts
        stored = workspace.stored_texts({*pairs["query_hash"], *pairs["doc_hash"]})
        queries = pairs.select(id="query_id", hash="query_hash").unique().join(stored, on="hash")
        documents = pairs.select(id="doc_id", hash="doc_hash").unique().join(stored, on="hash")
        wanted = pairs.filter(~pl.col("doc_hash").is_in(forgotten))
    with suppress(SetupError):  # the files may be absent
        if set(pairs["query_id"]) - set(queries["id"]) and workspace.queries is not None:
            queries = workspace.queries
        if lacking := set(wanted["doc_id"]) - set(documents["id"]):
            documents = pl.concat([documents, workspace.documents(lacking)])
    documents = documents.filter(~pl.col("hash").is_in(forgotten))

    queries = queries.select(query_id="id", query="text")
    documents = documents.select("title", "text", doc_id="id")
    return (
        pairs.with_columns(reasoning=pl.Series(grades.reasonings(pairs), dtype=pl.String))
        .join(queries, on="query_id", how="left", maintain_order="left")
        .join(documents, on="doc_id", how="left", maintain_order="left")
    )
