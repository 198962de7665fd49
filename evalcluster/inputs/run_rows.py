"""Turns one system's rows, with whatever columns its file had, into a `Run`."""

from dataclasses import replace

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.inputs import logs
from evalcluster.inputs.cells import convert_ids, require_filled
from evalcluster.inputs.columns import IDS
from evalcluster.inputs.notes import NoteKind, Remark, count_remark
from evalcluster.inputs.ordering import with_sort_key
from evalcluster.inputs.queries import with_query_ids
from evalcluster.inputs.ranking import Run, rank_results
from evalcluster.inputs.sources import Source

# If more than this share of the rows repeat a query's rank, they are of several systems.
_MOST_REPEATED_RANKS = 0.9


def build_run(
    rows: pl.DataFrame, source: Source, queries: pl.DataFrame | None, *, by_id: bool
) -> Run:
    """Returns a system's run. `queries` and `by_id` are as for `runs.read_systems`."""
    is_like_trec = rows.columns == ["line", *IDS, "score"] and not source.settings
    if is_like_trec and not any(rows.null_count().row(0)):  # the usual run needs no more checks
        return rank_results(source.location, with_query_ids(rows, queries))

    rows = _keep_ids_or_texts(rows, source, by_id=by_id)
    is_log = "text" in rows.columns
    logged_queries = documents = None
    if is_log:
        rows, documents = logs.extract_documents(rows, source)
        if queries is None and "query" in rows.columns:
            queries = logged_queries = logs.extract_queries(rows, source)
    rows = with_query_ids(rows, queries)
    require_filled(rows, "query_id", source)
    _require_one_system(rows, source)

    query_remarks: list[Remark] = []
    if "position" in rows.columns:
        rows, query_remarks = _keep_first_lists(rows)
    elif is_log:
        rows, query_remarks = logs.drop_repeated_queries(rows)
    rows = _drop_rows_with_no_result(rows, source)
    rows, order_remarks = with_sort_key(rows, source, is_log=is_log)
    run = rank_results(source.location, rows, "key")
    remarks = run.remarks + query_remarks + order_remarks
    return replace(run, remarks=remarks, queries=logged_queries, documents=documents)


def _keep_ids_or_texts(rows: pl.DataFrame, source: Source, *, by_id: bool) -> pl.DataFrame:
    """Returns the rows with just one column of results, which is `doc_id` or `text`."""
    if not by_id or source.settings.get("text"):
        wanted, unwanted = "text", "doc_id"
    else:
        wanted, unwanted = "doc_id", "text"
    if "results" in rows.columns:
        has_other_results = "doc_id" in rows.columns or "text" in rows.columns
        # A blank column comes from a part of the file in which every list is empty.
        if rows["results"].count() or not has_other_results:
            merged = pl.coalesce(name for name in (wanted, "results") if name in rows.columns)
            rows = rows.with_columns(merged.alias(wanted))
        rows = rows.drop("results")
    if wanted in rows.columns and unwanted in rows.columns:
        require_filled(rows.filter(pl.col(unwanted) != ""), wanted, source)
        rows = rows.drop(unwanted)
    return convert_ids(rows, "doc_id", source) if "doc_id" in rows.columns else rows


def _keep_first_lists(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[Remark]]:
    """Keeps only the first list of a query that has one on several lines."""
    is_first = pl.col("line") == pl.col("line").min().over("query_id")
    repeats = rows.filter(~is_first)["line"].n_unique()
    if repeats:
        rows = rows.filter(is_first)
    return rows, count_remark(NoteKind.REPEATED_QUERIES, repeats)


def _drop_rows_with_no_result(rows: pl.DataFrame, source: Source) -> pl.DataFrame:
    """Drops the rows that stand for a query with no results. Refuses a score with no document."""
    numbers = pl.selectors.by_name("score", "distance", "number", require_all=False)
    rows = rows.filter(pl.any_horizontal(pl.col("doc_id").is_not_null(), numbers.is_not_null()))
    require_filled(rows, "doc_id", source)
    if rows.is_empty():
        raise SetupError(f"{source.shown}: is empty: no query has a result.")
    return rows


def _require_one_system(rows: pl.DataFrame, source: Source) -> None:
    """Refuses rows that seem to be of several systems, which as one would outscore each of them."""
    if "system" in source.settings:
        return
    if evidence := _evidence_of_several_systems(rows):
        remedy = source.how_to_set('system = "COLUMN"')
        raise SetupError(
            f"{source.shown}: seems to hold several systems: {evidence}. "
            f'Name their column system, or {remedy}. If the file is one system, set system = "".'
        )


def _evidence_of_several_systems(rows: pl.DataFrame) -> str | None:
    if "variant" in rows.columns:
        has_several = rows.group_by("query_id").agg(pl.col("variant").n_unique() > 1)["variant"]
        variants = rows["variant"].drop_nulls().unique(maintain_order=True)
        if has_several.any() and 2 * len(variants) <= rows.height:  # ids of traces would be more
            return f"a column has {examples(variants)}"
    if "rank" in rows.columns and "position" not in rows.columns and rows["rank"].n_unique() > 1:
        repeated = rows.select("query_id", "rank").hash_rows().is_duplicated().sum()
        if repeated > _MOST_REPEATED_RANKS * rows.height:
            return "each rank comes several times for a query"
    return None
