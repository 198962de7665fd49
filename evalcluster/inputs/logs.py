"""RAG logs: runs that hold their queries' and results' texts, which are named by their content."""

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.inputs.cells import filled
from evalcluster.inputs.hashes import TEXT_COLUMNS, hashed
from evalcluster.inputs.queries import as_queries
from evalcluster.inputs.sources import Source

PREFIX = "text-"  # of the ids that are made from hashes
REWRITTEN = 'If a system rewrote it, set queries = "FILE" in the study, with the originals.'


def logged_documents(rows: pl.DataFrame, source: Source) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows with a `doc_id` in place of their text, and the distinct texts."""
    title = pl.col("title").fill_null("") if "title" in rows.columns else pl.lit("")
    rows = rows.with_columns(title=title)
    if "position" not in rows.columns:  # an empty passage in a list takes up a place
        rows = rows.with_columns(pl.col("text").replace("", None))
        filled(rows.drop_nulls("rank") if "rank" in rows.columns else rows.clear(), "text", source)
    texts = rows.select("title", "text").drop_nulls().unique(maintain_order=True)
    if texts.height and "text" not in source.settings:
        _require_passages(rows, texts["text"], source)
    documents = hashed(texts).with_columns(id=PREFIX + pl.col("hash").str.head(16))
    ids = texts.with_columns(doc_id=documents["id"])
    rows = rows.join(ids, on=["title", "text"], how="left", maintain_order="left")
    return rows.drop("title", "text"), documents.select(*TEXT_COLUMNS).unique(
        "id", maintain_order=True
    )


def _require_passages(rows: pl.DataFrame, texts: pl.Series, source: Source) -> None:
    """Judging ids, or a whole list as one passage, would cost money and mean nothing."""
    if texts.str.contains(
        r"^(?:[!-~]+|\S{0,100}[\d_]\S{0,20}|[^\n]{1,120}\.(?:pdf|docx?|txt|md|html))$"
    ).all():
        remedy = source.how_to_set('text = "COLUMN"')
        raise SetupError(
            f'{source.shown}: its results look like ids ({examples(texts)}). Set corpus = "FILE"'
            f" in the study. If they are the texts themselves, {remedy}."
        )
    if {"position", "rank"} & set(rows.columns):
        return
    by_query = rows.group_by("query_id" if "query_id" in rows.columns else "query")
    single = by_query.agg(pl.col("text").n_unique() == 1)["text"]
    # A query that was asked again may have a second cell.
    if 2 * single.sum() + texts.str.contains("\n", literal=True).all() > len(single):
        remedy = source.how_to_set(r'between = "\n\n" or whatever parts them')
        raise SetupError(
            f"{source.shown}: has one cell of results for each query, and it is not a list. "
            f'If it joins several, {remedy}. If it is one, set text = "COLUMN".'
        )


def logged_queries(rows: pl.DataFrame, source: Source) -> pl.DataFrame:
    """The queries of a study that has no file of them: id, hash, title and text."""
    names = [name for name in ("query_id", "query") if name in rows.columns]
    asked = rows.select("line", *names).unique(names, keep="first", maintain_order=True)
    if "query" not in source.settings and asked["query"].str.contains(r"^[A-Za-z_-]*\d+$").all():
        raise SetupError(
            f"{source.shown}: its queries look like ids ({examples(asked['query'])}). "
            'Set queries = "FILE" in the study: a model judges text, not ids.'
        )
    return as_queries(asked, source, REWRITTEN).select(*TEXT_COLUMNS)
