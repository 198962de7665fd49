"""Reads RAG logs: runs that hold the texts of their results, and perhaps of their queries.

A passage with no id is given one that is made from its hash.
"""

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.inputs.cells import require_filled
from evalcluster.inputs.hashes import TEXT_COLUMNS, with_hashes
from evalcluster.inputs.notes import NoteKind, Remark, count_remark
from evalcluster.inputs.queries import build_queries
from evalcluster.inputs.sources import Source

PASSAGE_ID_PREFIX = "text-"  # of the ids that are made from hashes
REWRITTEN_QUERY_REMEDY = (
    'If a system rewrote it, set queries = "FILE" in the study, with the originals.'
)
_ID_DIGITS = 16
# One word of ASCII, one word with a digit or an underscore, or the name of a file.
_LIKE_A_DOCUMENT_ID = r"^(?:[!-~]+|\S{0,100}[\d_]\S{0,20}|[^\n]{1,120}\.(?:pdf|docx?|txt|md|html))$"
_LIKE_A_QUERY_ID = r"^[A-Za-z_-]*\d+$"


def extract_documents(rows: pl.DataFrame, source: Source) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the rows with a `doc_id` in place of their text, and the distinct documents."""
    title = pl.col("title").fill_null("") if "title" in rows.columns else pl.lit("")
    rows = rows.with_columns(title=title)
    # An empty passage in a list takes up a place. In a row of its own it is no result, and so it
    # cannot have a rank.
    if "position" not in rows.columns:
        rows = rows.with_columns(pl.col("text").replace("", None))
        if "rank" in rows.columns:
            require_filled(rows.drop_nulls("rank"), "text", source)
    texts = rows.select("title", "text").drop_nulls().unique(maintain_order=True)
    if texts.height and "text" not in source.settings:
        _refuse_ids(texts["text"], source)
        _refuse_joined_passages(rows, texts["text"], source)
    documents = with_hashes(texts).with_columns(
        id=PASSAGE_ID_PREFIX + pl.col("hash").str.head(_ID_DIGITS)
    )
    ids = texts.with_columns(doc_id=documents["id"])
    rows = rows.join(ids, on=["title", "text"], how="left", maintain_order="left")
    documents = documents.select(*TEXT_COLUMNS).unique("id", maintain_order=True)
    return rows.drop("title", "text"), documents


def _refuse_ids(texts: pl.Series, source: Source) -> None:
    """Refuses texts that all look like ids. Judging those would cost money and mean nothing."""
    if texts.str.contains(_LIKE_A_DOCUMENT_ID).all():
        remedy = source.how_to_set('text = "COLUMN"')
        raise SetupError(
            f'{source.shown}: its results look like ids ({examples(texts)}). Set corpus = "FILE"'
            f" in the study. If they are the texts themselves, {remedy}."
        )


def _refuse_joined_passages(rows: pl.DataFrame, texts: pl.Series, source: Source) -> None:
    """Refuses a log in which most queries have one text, which is probably a whole list joined."""
    if "position" in rows.columns or "rank" in rows.columns:
        return
    by_query = rows.group_by("query_id" if "query_id" in rows.columns else "query")
    has_one_text = by_query.agg(pl.col("text").n_unique() == 1)["text"]
    # A query that was asked again may have a second text, so not all need have one.
    twice_single = 2 * has_one_text.sum()
    is_half = twice_single == len(has_one_text)
    all_have_line_ends = texts.str.contains("\n", literal=True).all()
    if twice_single > len(has_one_text) or (is_half and all_have_line_ends):
        remedy = source.how_to_set(r'between = "\n\n" or whatever parts them')
        raise SetupError(
            f"{source.shown}: has one cell of results for each query, and it is not a list. "
            f'If it joins several, {remedy}. If it is one, set text = "COLUMN".'
        )


def extract_queries(rows: pl.DataFrame, source: Source) -> pl.DataFrame:
    """Returns a log's queries, for a study with no file of them: id, hash, title and text."""
    names = [name for name in ("query_id", "query") if name in rows.columns]
    queries = rows.select("line", *names).unique(names, keep="first", maintain_order=True)
    if "query" not in source.settings and queries["query"].str.contains(_LIKE_A_QUERY_ID).all():
        raise SetupError(
            f"{source.shown}: its queries look like ids ({examples(queries['query'])}). "
            'Set queries = "FILE" in the study: a model judges text, not ids.'
        )
    return build_queries(queries, source, REWRITTEN_QUERY_REMEDY).select(*TEXT_COLUMNS)


def drop_repeated_queries(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[Remark]]:
    """Keeps only the first results of each query, in a log with a row for each passage.

    A query was asked again where its first rank comes again or, with no ranks, where it comes
    again after other queries.
    """
    query = pl.col("query_id")
    starts_list = pl.col("starts_list")
    query_count = rows["query_id"].n_unique()
    rows = rows.with_columns(starts_list=query.ne_missing(query.shift()))
    has_scores = "score" in rows.columns or "distance" in rows.columns
    if "rank" in rows.columns:
        rank = pl.col("rank")
        is_first_rank = rank.eq_missing(rank.first())
        starts_again = (starts_list | rank.ne_missing(rank.shift())) & is_first_rank
        rows = rows.with_columns(starts_list=starts_again.over(query))
    elif has_scores or rows["starts_list"].sum() >= 2 * query_count:
        # The file may be sorted by something other than the query, so every row is kept.
        scattered = rows.filter(starts_list.sum().over(query) > 1)["query_id"].n_unique()
        return rows.drop("starts_list"), count_remark(NoteKind.SCATTERED_QUERIES, scattered)
    repeats = int(rows["starts_list"].sum()) - query_count
    rows = rows.filter(starts_list.cum_sum().over(query) == 1).drop("starts_list")
    return rows, count_remark(NoteKind.REPEATED_QUERIES, repeats)
