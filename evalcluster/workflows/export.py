"""The pool's judgments as a file, under the study's own ids."""

import gzip
import io
from pathlib import Path

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs.files import locate, shown
from evalcluster.pool import IDS, TEXTS
from evalcluster.results import Export
from evalcluster.store.schema import JUDGMENTS
from evalcluster.workflows.gradebook import Gradebook

FORMATS = ("trec", "parquet")


def export(book: Gradebook, output: str, format: str | None) -> Export:
    target = locate(Path.cwd(), output)
    format = format or _format_of(target)
    if format not in FORMATS:
        raise SetupError(f"Cannot export as {format}. Choose from {', '.join(FORMATS)}.")
    pool = book.pool()
    standing = book.standing(pool.pairs)
    book.require_grades(standing)
    graded = standing.filter(pl.col("grade").is_not_null())
    data = _trec(graded) if format == "trec" else _parquet(book, graded)
    book.study.write_output(output, gzip.compress(data) if output.lower().endswith(".gz") else data)
    return Export(
        **book.coverage(standing, pl.col("runs") > 0, None),
        output=shown(target),
        format=format,
        rows=graded.height,
        incomplete=book.unfinished(standing),
    )


def _format_of(target: str) -> str:
    ending = Path(target.lower().removesuffix(".gz")).suffix
    if ending in (".csv", ".json", ".jsonl", ".xlsx"):
        raise SetupError(f"Cannot export as {ending}. End the name in .qrels or .parquet.")
    return "parquet" if ending in (".parquet", ".pq") else "trec"


def _trec(graded: pl.DataFrame) -> bytes:
    grade = pl.col("grade").cast(pl.String).str.strip_suffix(".0")
    lines = graded.select(pl.format("{} 0 {} {}\n", *IDS, grade).str.join())
    return str(lines.item()).encode()


def _parquet(book: Gradebook, graded: pl.DataFrame) -> bytes:
    rows = graded.select(*IDS, "grade")
    if not book.is_labels:
        stored = [name for name in JUDGMENTS.names if name not in IDS]
        rows = (
            book.ledger.rows(stored, graded.select(*IDS, *TEXTS))
            .with_columns(checkpoint=pl.lit(book.ledger.checkpoint))
            .select(*IDS, "grade", pl.exclude(*IDS, "grade"))
        )
    file = io.BytesIO()
    rows.write_parquet(file)
    return file.getvalue()
