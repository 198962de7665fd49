"""The texts and the reasoning of a few pairs, for people to read."""

from contextlib import suppress

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.inputs.hashes import TEXT_COLUMNS
from evalcluster.store.upkeep import forgotten_hashes

WORDS = ["query", "title", "text", "reasoning"]


def with_texts_and_reasoning(judge_grades: JudgeGrades, pairs: pl.DataFrame) -> pl.DataFrame:
    """From the store, or else from the files. Labels need no text, so there may be none."""
    workspace, forgotten = (
        judge_grades.workspace,
        list(forgotten_hashes(judge_grades.workspace.store)),
    )
    queries = documents = pl.DataFrame(schema=TEXT_COLUMNS)
    if not judge_grades.is_labels:
        stored = workspace.stored_texts({*pairs["query_hash"], *pairs["doc_hash"]})
        queries, documents = (
            pairs.select(id=f"{side}_id", hash=f"{side}_hash").unique().join(stored, on="hash")
            for side in ("query", "doc")
        )
    kept = pairs if judge_grades.is_labels else pairs.filter(~pl.col("doc_hash").is_in(forgotten))
    with suppress(SetupError):
        if set(pairs["query_id"]) - set(queries["id"]) and workspace.queries is not None:
            queries = workspace.queries
        if lacking := set(kept["doc_id"]) - set(documents["id"]):
            documents = pl.concat([documents, workspace.documents(lacking)])
    # A file still has what the store was told to forget.
    documents = documents.filter(~pl.col("hash").is_in(forgotten))
    return (
        pairs.with_columns(reasoning=pl.Series(judge_grades.reasonings(pairs), dtype=pl.String))
        .join(
            queries.select(query_id="id", query="text"), "query_id", "left", maintain_order="left"
        )
        .join(
            documents.select("title", "text", doc_id="id"), "doc_id", "left", maintain_order="left"
        )
    )
