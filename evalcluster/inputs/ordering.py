"""Decides what orders a table's results: its scores, its ranks, or the order of its rows."""

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs.cells import require_filled
from evalcluster.inputs.notes import NoteKind, Remark
from evalcluster.inputs.sources import Source

# Scores that rise this many times down the lists, and never fall, do not do so by chance.
_SUSPICIOUS_RISES = 10


def with_sort_key(
    rows: pl.DataFrame, source: Source, *, is_log: bool
) -> tuple[pl.DataFrame, list[Remark]]:
    """Adds the `key` to sort by, highest first, and a `score` that agrees with it or is null."""
    order = source.settings.get("order")
    remarks: list[Remark] = []
    if "number" in rows.columns:
        rows, remarks = _name_third_column(rows, source)
    if "score" not in rows.columns and "distance" in rows.columns:
        rows = rows.rename({"distance": "score"})
        order = order or "lowest"
    if order == "lowest" and "score" in rows.columns:
        rows = rows.with_columns(score=0.0 - pl.col("score"))
    rank_column = next((name for name in ("rank", "position") if name in rows.columns), None)

    # A log shows what its pipeline delivered, perhaps reranked since the scores were given.
    keeps_listed_order = order == "listed" or (not order and is_log and rank_column is not None)
    if "score" in rows.columns and not keeps_listed_order:
        require_filled(rows, "score", source)
        if not order and rank_column:
            _refuse_distances(rows, rank_column, source)
        return rows.with_columns(key="score"), remarks
    if not rank_column and not is_log and order != "listed":
        remedy = source.how_to_set('score = "COLUMN" or rank = "COLUMN"')
        raise SetupError(
            f"{source.shown}: has no column named score or rank. Rename one, or {remedy}. "
            'If the best results come first, set order = "listed".'
        )
    return _with_key_from_rank(rows, rank_column or "line", source), remarks


def _name_third_column(rows: pl.DataFrame, source: Source) -> tuple[pl.DataFrame, list[Remark]]:
    """Renames the `number` of a run with three columns and no header to `rank` or `score`."""
    require_filled(rows, "number", source)
    if source.settings.get("order") or not _are_ranks(rows, source):
        return rows.rename({"number": "score"}), []
    rows = rows.rename({"number": "rank"})
    if _trend(rows, "rank", along="line") >= 0:
        return rows, []
    remedy = source.how_to_set('order = "highest"')
    return rows, [Remark(NoteKind.RANKS_LISTED_BACKWARDS, f"if they are scores, {remedy}")]


def _are_ranks(rows: pl.DataFrame, source: Source) -> bool:
    """Returns whether the third of three columns is a rank, as in MS MARCO's runs.

    Fractions and negative numbers are scores. Whole numbers that make poor ranks are refused.
    """
    number = pl.col("number")
    if rows.select(((number % 1 != 0) | (number < 0)).any()).item():
        return False
    has_repeats = rows.select("query_id", "number").hash_rows().n_unique() < rows.height
    if rows.select(number.min() > 1).item() or has_repeats:
        remedy = source.how_to_set('header = ["query_id", "doc_id", "rank"] or [..., "score"]')
        raise SetupError(
            f"{source.shown}: the third column could be ranks or scores. Add a header, or {remedy}."
        )
    return True


def _refuse_distances(rows: pl.DataFrame, rank_column: str, source: Source) -> None:
    """Refuses scores that contradict the ranks throughout, as distances would."""
    if _trend(rows, "score", along=rank_column) >= _SUSPICIOUS_RISES:
        remedy = source.how_to_set('order = "lowest"')
        raise SetupError(
            f"{source.shown}: scores rise down every list, as distances do. If low is "
            f'best, {remedy}; if not, set order = "highest".'
        )


def _with_key_from_rank(rows: pl.DataFrame, rank_column: str, source: Source) -> pl.DataFrame:
    """Orders by a column that is lowest for the best. Scores are kept only if they all agree."""
    require_filled(rows, rank_column, source)
    has_scores = "score" in rows.columns and not rows["score"].has_nulls()
    if not has_scores or (_steps(rows, "score", along=rank_column) > 0).any():
        rows = rows.with_columns(score=pl.lit(None, pl.Float64))
    return rows.with_columns(key=0.0 - pl.col(rank_column).cast(pl.Float64))


def _steps(rows: pl.DataFrame, column: str, *, along: str) -> pl.Series:
    """Returns how a column changes from each of a query's results to the next, in some order."""
    is_same_query = pl.col("query_id") == pl.col("query_id").shift()
    is_further = pl.col(along).diff() != 0
    steps = pl.col(column).diff().filter(is_same_query & is_further)
    return rows.sort("query_id", along).select(steps).to_series()


def _trend(rows: pl.DataFrame, column: str, *, along: str) -> int:
    """Returns how often a column rises, or minus how often it falls; 0 if it does both."""
    steps = _steps(rows, column, along=along)
    rises = int((steps > 0).sum())
    falls = int((steps < 0).sum())
    return 0 if rises and falls else rises - falls
