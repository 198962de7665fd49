"""What orders a table's results: its scores, its ranks, or its own order."""

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs.cells import filled
from evalcluster.inputs.notes import NoteKind, Remark
from evalcluster.inputs.sources import Source

_TOO_MANY_FOR_CHANCE = 10  # steps, all one way


def with_keys(
    rows: pl.DataFrame, source: Source, is_log: bool
) -> tuple[pl.DataFrame, list[Remark]]:
    """Adds the `key` to sort by, highest first, and a `score` that agrees with it or is null."""
    order, remarks = source.settings.get("order"), []
    if "number" in rows.columns:
        filled(rows, "number", source)
        is_rank = not order and _are_ranks(rows, source)
        rows = rows.rename({"number": "rank" if is_rank else "score"})
        if is_rank and _direction(rows, "line", "rank") < 0:
            remarks.append(
                Remark(
                    NoteKind.RANKS_LISTED_BACKWARDS,
                    f"if they are scores, {_order(source, 'highest')}",
                )
            )
    if "score" not in rows.columns and "distance" in rows.columns:
        rows, order = rows.rename({"distance": "score"}), order or "lowest"
    if order == "lowest" and "score" in rows.columns:
        rows = rows.with_columns(score=0.0 - pl.col("score"))
    listed: str | None = next((name for name in ("rank", "position") if name in rows.columns), None)

    # A log shows what its pipeline delivered, perhaps reranked since the scores were given.
    if "score" in rows.columns and order != "listed" and (order or not (is_log and listed)):
        filled(rows, "score", source)
        if not order and listed and _direction(rows, listed, "score") >= _TOO_MANY_FOR_CHANCE:
            raise SetupError(
                f"{source.shown}: scores rise down every list, as distances do. If low is "
                f'best, {_order(source, "lowest")}; if not, set order = "highest".'
            )
        return rows.with_columns(key="score"), remarks
    if not listed and not is_log and order != "listed":
        remedy = source.how_to_set('score = "COLUMN" or rank = "COLUMN"')
        raise SetupError(
            f"{source.shown}: has no column named score or rank. Rename one, or {remedy}. "
            'If the best results come first, set order = "listed".'
        )
    listed = listed or "line"
    filled(rows, listed, source)
    if "score" not in rows.columns or rows["score"].has_nulls() or not _agrees(rows, listed):
        rows = rows.with_columns(score=pl.lit(None, pl.Float64))
    return rows.with_columns(key=0.0 - pl.col(listed).cast(pl.Float64)), remarks


def _order(source: Source, order: str) -> str:
    return source.how_to_set(f'order = "{order}"')


def _steps(rows: pl.DataFrame, along: str, of: str) -> pl.Series:
    steps = (
        pl.col(of)
        .diff()
        .filter((pl.col("query_id") == pl.col("query_id").shift()) & (pl.col(along).diff() != 0))
    )
    return rows.sort("query_id", along).select(steps).to_series()


def _agrees(rows: pl.DataFrame, listed: str) -> bool:
    return not (_steps(rows, listed, "score") > 0).any()


def _direction(rows: pl.DataFrame, along: str, of: str) -> int:
    """How often a column rises within queries, or minus how often it falls; 0 if it does both."""
    steps = _steps(rows, along, of)
    up, down = int((steps > 0).sum()), int((steps < 0).sum())
    return 0 if up and down else up - down


def _are_ranks(rows: pl.DataFrame, source: Source) -> bool:
    """Whether the third of three columns is MS MARCO's rank. Fractions are scores."""
    number = pl.col("number")
    if rows.select(((number % 1 != 0) | (number < 0)).any()).item():
        return False
    repeats = rows.select("query_id", "number").hash_rows().n_unique() < rows.height
    if rows.select(number.min() > 1).item() or repeats:
        remedy = source.how_to_set('header = ["query_id", "doc_id", "rank"] or [..., "score"]')
        raise SetupError(
            f"{source.shown}: the third column could be ranks or scores. Add a header, or {remedy}."
        )
    return True
