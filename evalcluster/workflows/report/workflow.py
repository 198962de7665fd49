"""Writes a report: a page, Markdown or CSV, as the file's name ends."""

from pathlib import Path

from evalcluster.errors import SetupError
from evalcluster.grading.open_grades import open_grades
from evalcluster.inputs.files import locate
from evalcluster.inputs.sources import shown
from evalcluster.workflows.drift.history import group_into_series
from evalcluster.workflows.drift.records import read_records
from evalcluster.workflows.report.exports import as_csv, as_markdown
from evalcluster.workflows.report.findings.concerns import judge_concerns, study_concerns
from evalcluster.workflows.report.findings.scored_study import score_study
from evalcluster.workflows.report.page.pages import drift_page, study_page
from evalcluster.workflows.report.result import Report, incomplete_concern
from evalcluster.workspace.workspace import Workspace

_FORMAT_BY_ENDING = {".html": "html", ".htm": "html", ".md": "markdown", ".csv": "csv"}


def report(
    workspace: Workspace,
    judge: str | None,
    output: str | None,
    seed: int,
    *,
    text: bool,
    drift: bool,
) -> Report:
    """Writes a study's report, or with `drift` a page about its judges alone.

    Without `text`, no query, document or reasoning is in it.
    """
    grades = open_grades(workspace, judge)
    if output is None:
        output = "evalcluster-drift.html" if drift else "evalcluster-report.html"
    format = _FORMAT_BY_ENDING.get(Path(output).suffix.lower())
    if format is None:
        raise SetupError(f"Cannot write a report as {output!r}. End it in .html, .md or .csv.")
    if drift and format != "html":
        raise SetupError("The drift report is a page, so its name must end in .html.")

    history = group_into_series(workspace, read_records(workspace))
    notes = []
    incomplete = None
    if drift:
        concerns = judge_concerns(grades, [series for series in history if series.is_current])
        data = drift_page(grades, history, concerns, seed, text=text).encode()
    else:
        study = score_study(grades, seed, text=text)
        notes = study.board.notes
        incomplete = study.board.incomplete
        concerns = study_concerns(study, history)
        if incomplete:
            concerns.insert(0, incomplete_concern(incomplete))
        if format == "html":
            data = study_page(study, history, concerns, text=text).encode()
        elif format == "markdown":
            data = as_markdown(study.board, workspace.settings.prefer, concerns).encode()
        else:
            data = as_csv(study.board)
    workspace.write_output(output, data)
    return Report(
        output=shown(locate(Path.cwd(), output)),
        format=format,
        bytes=len(data),
        concerns=concerns,
        notes=notes,
        incomplete=incomplete,
    )
