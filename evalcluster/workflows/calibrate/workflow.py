"""Correct a judge's scores with a few queries' labels from people."""

from pathlib import Path

from evalcluster.errors import SetupError, examples
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.session import JudgingSession
from evalcluster.inputs.files import exists, locate
from evalcluster.inputs.formats.sheet import is_sheet, write_sheet
from evalcluster.inputs.sources import shown
from evalcluster.workflows.calibrate.correction import corrected, draw, sample_for, shared_pool
from evalcluster.workflows.calibrate.result import Correction, Sheet
from evalcluster.workspace.workspace import Workspace

DEFAULT_QUERIES = 20


def calibrate(
    session: JudgingSession,
    judge: str | None,
    against: str | None,
    queries: int | None,
    sheet: str | None,
    seed: int,
) -> Correction | Sheet:
    workspace, count = session.workspace, DEFAULT_QUERIES if queries is None else queries
    other = workspace.judge(against) if against else None
    labels = workspace.locate(other.settings.path) if other and other.settings.path else None
    if sheet:
        target = locate(Path.cwd(), sheet)
        if not target.lower().endswith(".csv"):
            raise SetupError(f"{sheet}: a sheet is CSV, so its name must end in .csv.")
        if not exists(target):
            return _new_sheet(workspace, other.name if other else judge, target, count, seed)
        if not labels or Path(labels.location).resolve() != Path(target).resolve():
            raise SetupError(f"{shown(target)} exists, and may hold grades. {_HOW_TO_READ}")
    if other is None:
        raise SetupError(
            "Give --against JUDGE, or --sheet FILE to write pairs for people to grade."
        )

    known, people = JudgeGrades(workspace, workspace.judge(judge)), JudgeGrades(workspace, other)
    pool = shared_pool(known, people)
    if labels and is_sheet(labels):  # it fixes the sample
        count = len(people.labelled_queries)
        if unknown := sorted(people.labelled_queries - set(pool.answered)):
            raise SetupError(
                f"{labels.shown} has queries that the pool lacks: {examples(unknown)}."
            )
    sample = sample_for(people, pool, count, seed)
    return corrected(session, known, people, pool, sample, f"calibrate --against {other.name}")[0]


_HOW_TO_READ = (
    'To read it, give a judge with provider = "labels" this file as its path, and run '
    "`evalcluster calibrate --against` that judge."
)


def _new_sheet(
    workspace: Workspace, judge: str | None, target: str, count: int, seed: int
) -> Sheet:
    rubric, texts = workspace.judge(judge).rubric, workspace.texts
    part = texts.pool.narrowed(queries=draw(texts.pool, count, seed))
    # In the order of their hashes, which says nothing of how any system or judge rates them.
    rows = texts.beside(part.pairs).sort("query_id", "doc_hash", "doc_id")
    sheet = write_sheet(rows.select("query_id", "doc_id", "query", "title", "text"))
    workspace.write_output(target, sheet, is_new=True)
    meanings = (f"{n}: {text}" for n, text in enumerate(rubric.grades))
    return Sheet(
        output=shown(target),
        sample=rows["query_id"].unique().sort().to_list(),
        pairs=rows.height,
        notes=[f"Fill in the grade column. {' '.join(meanings)}", _HOW_TO_READ],
    )
