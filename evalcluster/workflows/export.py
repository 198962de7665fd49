"""The pool's judgments as a file, under the study's own ids."""

import gzip
import io
import json
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from evalcluster.display.terminal import Terminal
from evalcluster.errors import SetupError, counted, examples
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.results import Coverage
from evalcluster.inputs.files import MissingFileError, locate
from evalcluster.inputs.formats.sheet import escape_formula
from evalcluster.inputs.sources import PACKINGS, ending, shown
from evalcluster.pool import IDS
from evalcluster.store.schema import HASHES, JUDGMENTS

_BY_ENDING = {"parquet": "parquet", "pq": "parquet", "json": "ranx", "csv": "quepid"}
_GRADE = pl.col("grade").cast(pl.String).str.strip_suffix(".0")


@dataclass(frozen=True, kw_only=True)
class Export(Coverage):
    main_tables = ("summary",)

    output: str
    format: str
    rows: int

    def show_body(self, out: Terminal) -> None:
        out.say(f"Wrote {counted(self.rows, 'judgment')} to {self.output}.")


def export(judge_grades: JudgeGrades, output: str, format: str | None) -> Export:
    target = locate(Path.cwd(), output)
    format = format or _format_of(target)
    if format not in _WRITERS:
        raise SetupError(f"Cannot export as {format}. Choose from {', '.join(_WRITERS)}.")
    if target.lower().endswith(tuple(f".{packing}" for packing in PACKINGS[1:])):
        raise SetupError(f"{shown(target)}: an export is plain or gzipped. End its name in .gz.")
    pool = judge_grades.pool()
    pair_status = judge_grades.pair_status(pool.pairs)
    judge_grades.require_grades(pair_status)
    graded = pair_status.filter(pl.col("grade").is_not_null())
    data = _WRITERS[format](judge_grades, graded)
    judge_grades.workspace.write_output(
        output, gzip.compress(data) if output.lower().endswith(".gz") else data
    )
    return Export(
        **judge_grades.coverage(pair_status, pl.col("runs") > 0, None),
        output=shown(target),
        format=format,
        rows=graded.height,
        incomplete=judge_grades.unfinished(pair_status),
    )


def _format_of(target: str) -> str:
    if ending(target) in ("jsonl", "xlsx"):
        raise SetupError(
            f"Cannot export as .{ending(target)}. End the name in .qrels, .json, .csv or .parquet."
        )
    return _BY_ENDING.get(ending(target), "trec")


def _trec(judge_grades: JudgeGrades, graded: pl.DataFrame) -> bytes:
    for side, unfit in zip(IDS, (r"\s|^#", r"\s"), strict=True):
        if len(ids := graded.filter(pl.col(side).str.contains(unfit))[side].unique().sort()):
            raise SetupError(
                f"TREC qrels cannot hold ids with spaces, or a query's that starts with # "
                f"({examples(ids)}). End the name in .json, .csv or .parquet."
            )
    lines = graded.select(pl.format("{} 0 {} {}\n", *IDS, _GRADE).str.join())
    return str(lines.item()).encode()


def _beir(judge_grades: JudgeGrades, graded: pl.DataFrame) -> bytes:
    # A mark before such an id would make it another id to BEIR.
    ids = pl.concat([graded[side] for side in IDS]).unique().sort()
    if len(ids := ids.filter(ids.str.contains(r"^\s*(?:[=@]|[-+].*[(|!])"))):
        raise SetupError(
            f"A spreadsheet would run these ids as formulas ({examples(ids)}). Export as .qrels, "
            ".json, .csv or .parquet."
        )
    rows = graded.select(*IDS, _GRADE)
    rows.columns = ["query-id", "corpus-id", "score"]
    return rows.write_csv(separator="\t").encode()


def _ranx(judge_grades: JudgeGrades, graded: pl.DataFrame) -> bytes:
    is_whole = (graded["grade"] % 1 == 0).all()
    grades = pl.col("grade").cast(pl.Int64 if is_whole else pl.Float64)
    rows = graded.group_by("query_id", maintain_order=True).agg("doc_id", grades)
    labels = {query: dict(zip(*both, strict=True)) for query, *both in rows.iter_rows()}
    return json.dumps(labels, ensure_ascii=False, indent=1).encode()


def _quepid(judge_grades: JudgeGrades, graded: pl.DataFrame) -> bytes:
    """Quepid and OpenSearch know a query by its text. People open this in spreadsheets."""
    try:
        queries = judge_grades.workspace.queries
    except MissingFileError:
        if judge_grades.is_labels:
            raise
        queries = graded.select(id="query_id", hash="query_hash").unique()
        queries = queries.join(
            judge_grades.workspace.stored_texts(set(queries["hash"])), "hash", "left"
        )
        if queries["text"].has_nulls():
            raise
    if queries is None:
        queries = graded.select(id="query_id", text="query_id").unique()
    rows = graded.join(queries, left_on="query_id", right_on="id", maintain_order="left")
    rows = rows.select(query="text", docid="doc_id", rating=_GRADE).unique(maintain_order=True)
    for name in ("query", "docid"):
        texts = rows[name].unique()
        rows = rows.with_columns(pl.col(name).replace(texts, list(map(escape_formula, texts))))
    return rows.write_csv().encode()


def _parquet(judge_grades: JudgeGrades, graded: pl.DataFrame) -> bytes:
    rows = graded.select(*IDS, "grade")
    if not judge_grades.is_labels:
        stored = [name for name in JUDGMENTS.names if name not in IDS]
        rows = (
            judge_grades.stored_judgments.rows(stored, graded.select(*IDS, *HASHES))
            .with_columns(checkpoint=pl.lit(judge_grades.stored_judgments.checkpoint))
            .select(*IDS, "grade", pl.exclude(*IDS, "grade"))
        )
    file = io.BytesIO()
    rows.write_parquet(file)
    return file.getvalue()


_WRITERS = {"trec": _trec, "beir": _beir, "ranx": _ranx, "quepid": _quepid, "parquet": _parquet}
