"""The `export` command: write the pool's judgments to a file, under the study's own ids."""

import gzip
import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from evalcluster.display.terminal import Terminal
from evalcluster.errors import SetupError, counted, examples
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.model_grades import ModelGrades
from evalcluster.grading.open_grades import open_grades
from evalcluster.grading.pair_status import IS_UNGRADED
from evalcluster.grading.results import Coverage
from evalcluster.inputs.columns import IDS
from evalcluster.inputs.files import MissingFileError, locate
from evalcluster.inputs.formats.sheet import escape_formula
from evalcluster.inputs.sources import COMPRESSIONS, ending, shown
from evalcluster.results.base import fields_of
from evalcluster.store.schema import HASHES, JUDGMENTS
from evalcluster.workspace.workspace import Workspace

_FORMAT_BY_ENDING = {"parquet": "parquet", "pq": "parquet", "json": "ranx", "csv": "quepid"}
_GRADE_AS_TEXT = pl.col("grade").cast(pl.String).str.strip_suffix(".0")
_LOOKS_LIKE_A_FORMULA = r"^\s*(?:[=@]|[-+].*[(|!])"


@dataclass(frozen=True, kw_only=True)
class Export(Coverage):
    """A file of judgments that was written."""

    main_tables = ("summary",)

    output: str
    format: str
    rows: int

    def show_body(self, out: Terminal) -> None:
        out.say(f"Wrote {counted(self.rows, 'judgment')} to {self.output}.")


def export(workspace: Workspace, judge: str | None, output: str, format: str | None) -> Export:
    """Writes each graded pair of the pool. With no `format`, the file's ending decides it."""
    grades = open_grades(workspace, judge)
    target = locate(Path.cwd(), output)
    format = format or _format_of(target)
    if format not in _WRITERS:
        raise SetupError(f"Cannot export as {format}. Choose from {', '.join(_WRITERS)}.")
    if target.lower().endswith(tuple(f".{packing}" for packing in COMPRESSIONS if packing != "gz")):
        raise SetupError(f"{shown(target)}: an export is plain or gzipped. End its name in .gz.")

    pair_status = grades.pair_status(grades.pool().pairs)
    grades.require_grades(pair_status)
    graded = pair_status.filter(~IS_UNGRADED)
    data = _WRITERS[format](grades, graded)
    if output.lower().endswith(".gz"):
        data = gzip.compress(data)
    workspace.write_output(output, data)
    return Export(
        **fields_of(grades.coverage(pair_status)),
        output=shown(target),
        format=format,
        rows=graded.height,
        incomplete=grades.why_incomplete(pair_status),
    )


def _format_of(target: str) -> str:
    if ending(target) in ("jsonl", "xlsx"):
        raise SetupError(
            f"Cannot export as .{ending(target)}. End the name in .qrels, .json, .csv or .parquet."
        )
    return _FORMAT_BY_ENDING.get(ending(target), "trec")


def _as_trec(grades: JudgeGrades, graded: pl.DataFrame) -> bytes:
    for column, forbidden in (("query_id", r"\s|^#"), ("doc_id", r"\s")):
        bad_ids = graded.filter(pl.col(column).str.contains(forbidden))[column].unique().sort()
        if len(bad_ids):
            raise SetupError(
                f"TREC qrels cannot hold ids with spaces, or a query's that starts with # "
                f"({examples(bad_ids)}). End the name in .json, .csv or .parquet."
            )
    text = graded.select(pl.format("{} 0 {} {}\n", *IDS, _GRADE_AS_TEXT).str.join()).item()
    return str(text).encode()


def _as_beir(grades: JudgeGrades, graded: pl.DataFrame) -> bytes:
    # Such ids cannot be escaped: with a quote before it, BEIR would read another id.
    ids = pl.concat([graded[column] for column in IDS]).unique().sort()
    formulas = ids.filter(ids.str.contains(_LOOKS_LIKE_A_FORMULA))
    if len(formulas):
        raise SetupError(
            f"A spreadsheet would run these ids as formulas ({examples(formulas)}). Export as "
            ".qrels, .json, .csv or .parquet."
        )
    rows = graded.select(*IDS, _GRADE_AS_TEXT)
    rows.columns = ["query-id", "corpus-id", "score"]
    return rows.write_csv(separator="\t").encode()


def _as_ranx(grades: JudgeGrades, graded: pl.DataFrame) -> bytes:
    are_whole_numbers = (graded["grade"] % 1 == 0).all()
    grade = pl.col("grade").cast(pl.Int64 if are_whole_numbers else pl.Float64)
    by_query = graded.group_by("query_id", maintain_order=True).agg("doc_id", grade)
    labels = {
        query_id: dict(zip(doc_ids, doc_grades, strict=True))
        for query_id, doc_ids, doc_grades in by_query.iter_rows()
    }
    return json.dumps(labels, ensure_ascii=False, indent=1).encode()


def _as_quepid(grades: JudgeGrades, graded: pl.DataFrame) -> bytes:
    """Returns the CSV of Quepid and OpenSearch, which know a query by its text."""
    queries = _query_texts(grades, graded)
    rows = graded.join(queries, left_on="query_id", right_on="id", maintain_order="left")
    rows = rows.select(query="text", docid="doc_id", rating=_GRADE_AS_TEXT)
    rows = rows.unique(maintain_order=True)
    for column in ("query", "docid"):  # people open this file in spreadsheets
        cells = rows[column].unique()
        escaped = [escape_formula(cell) for cell in cells]
        rows = rows.with_columns(pl.col(column).replace(cells, escaped))
    return rows.write_csv().encode()


def _query_texts(grades: JudgeGrades, graded: pl.DataFrame) -> pl.DataFrame:
    """Returns each query's id and text: from the study's file, else the store, else the id."""
    try:
        queries = grades.workspace.queries
    except MissingFileError:
        if not isinstance(grades, ModelGrades):
            raise
        queries = graded.select(id="query_id", hash="query_hash").unique()
        stored = grades.workspace.stored_texts(set(queries["hash"]))
        queries = queries.join(stored, on="hash", how="left")
        if queries["text"].has_nulls():
            raise
    if queries is None:
        return graded.select(id="query_id", text="query_id").unique()
    return queries


def _as_parquet(grades: JudgeGrades, graded: pl.DataFrame) -> bytes:
    """Returns ids and grades; for a model, with every other column that the store has."""
    rows = graded.select(*IDS, "grade")
    if isinstance(grades, ModelGrades):
        stored = grades.stored_judgments
        columns = [name for name in JUDGMENTS.names if name not in IDS]
        rows = (
            stored.rows(columns, graded.select(*IDS, *HASHES))
            .with_columns(checkpoint=pl.lit(stored.checkpoint))
            .select(*IDS, "grade", pl.exclude(*IDS, "grade"))
        )
    file = io.BytesIO()
    rows.write_parquet(file)
    return file.getvalue()


_WRITERS: dict[str, Callable[[JudgeGrades, pl.DataFrame], bytes]] = {
    "trec": _as_trec,
    "beir": _as_beir,
    "ranx": _as_ranx,
    "quepid": _as_quepid,
    "parquet": _as_parquet,
}
