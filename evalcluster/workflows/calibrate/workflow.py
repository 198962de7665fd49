"""Corrects a judge's scores with people's labels for a few queries, or writes a sheet for them."""

from pathlib import Path

from evalcluster.errors import SetupError, examples
from evalcluster.grading.label_grades import LabelGrades
from evalcluster.grading.open_grades import grades_of_judge, open_grades
from evalcluster.grading.session import JudgingSession
from evalcluster.inputs.files import exists, locate
from evalcluster.inputs.formats.sheet import write_sheet
from evalcluster.inputs.sources import shown
from evalcluster.judges.judge import Judge
from evalcluster.workflows.calibrate.correction import (
    draw_queries,
    judge_and_correct,
    sample_for,
    shared_pool,
)
from evalcluster.workflows.calibrate.result import Correction, Sheet
from evalcluster.workspace.workspace import Workspace

DEFAULT_QUERIES = 20
_HOW_TO_READ = (
    'To read it, give a judge with provider = "labels" this file as its path, and run '
    "`evalcluster calibrate --against` that judge."
)


def calibrate(
    session: JudgingSession,
    judge: str | None,
    against: str | None,
    queries: int | None,
    sheet: str | None,
    seed: int,
) -> Correction | Sheet:
    """Writes `sheet` if it does not exist yet, and otherwise corrects the scores by `against`."""
    workspace = session.workspace
    count = DEFAULT_QUERIES if queries is None else queries
    other_judge = workspace.judge(against) if against else None
    if sheet:
        target = locate(Path.cwd(), sheet)
        if not target.lower().endswith(".csv"):
            raise SetupError(f"{sheet}: a sheet is CSV, so its name must end in .csv.")
        if not exists(target):
            return _write_sheet(workspace, against or judge, target, count, seed)
        if not _reads_file(workspace, other_judge, target):
            raise SetupError(f"{shown(target)} exists, and may hold grades. {_HOW_TO_READ}")
    if other_judge is None:
        raise SetupError(
            "Give --against JUDGE, or --sheet FILE to write pairs for people to grade."
        )

    known = open_grades(workspace, judge)
    other = grades_of_judge(workspace, other_judge)
    pool = shared_pool(known, other)
    if isinstance(other, LabelGrades) and other.is_sheet:  # its queries are the sample
        count = len(other.labelled_queries)
        if unknown := sorted(other.labelled_queries - set(pool.answered_queries)):
            raise SetupError(
                f"{other.source.shown} has queries that the pool lacks: {examples(unknown)}."
            )
    sample = sample_for(other, pool, count, seed)
    command = f"calibrate --against {other.judge.name}"
    return judge_and_correct(session, known, other, pool, sample, command).correction


def _reads_file(workspace: Workspace, judge: Judge | None, location: str) -> bool:
    """Returns whether the judge is a `labels` judge with this very file."""
    if judge is None or not judge.settings.path:
        return False
    return (
        Path(workspace.locate(judge.settings.path).location).resolve() == Path(location).resolve()
    )


def _write_sheet(
    workspace: Workspace, judge: str | None, target: str, count: int, seed: int
) -> Sheet:
    """Writes the pairs of `count` queries for people to grade, by that judge's rubric."""
    rubric = workspace.judge(judge).rubric
    texts = workspace.pool_source.texts()
    sample_pool = texts.pool.narrowed(queries=draw_queries(texts.pool, count, seed))
    # In the order of their hashes, which says nothing of how any system or judge rates them.
    rows = texts.with_texts(sample_pool.pairs).sort("query_id", "doc_hash", "doc_id")
    data = write_sheet(rows.select("query_id", "doc_id", "query", "title", "text"))
    workspace.write_output(target, data, is_new=True)
    scale = " ".join(f"{grade}: {meaning}" for grade, meaning in enumerate(rubric.grades))
    return Sheet(
        output=shown(target),
        sample=rows["query_id"].unique().sort().to_list(),
        pairs=rows.height,
        notes=[f"Fill in the grade column. {scale}", _HOW_TO_READ],
    )
