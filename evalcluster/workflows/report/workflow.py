"""`report`: one file, in the form that its name asks for."""

from pathlib import Path

from evalcluster.errors import SetupError
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.inputs.files import locate
from evalcluster.inputs.sources import shown
from evalcluster.workflows.drift.history import series_of
from evalcluster.workflows.report.exports import as_csv, as_markdown
from evalcluster.workflows.report.findings.ranking import answer, concerns
from evalcluster.workflows.report.result import Report

_FORMATS = {".html": "html", ".htm": "html", ".md": "markdown", ".csv": "csv"}


def write_report(
    judge_grades: JudgeGrades, output: str | None, seed: int, text: bool, drift: bool
) -> Report:
    from evalcluster.workflows.report.page.pages import drift_page, study_page

    output = f"evalcluster-{'drift' if drift else 'report'}.html" if output is None else output
    format = _FORMATS.get(Path(output).suffix.lower())
    if format is None:
        raise SetupError(f"Cannot write a report as {output!r}. End it in .html, .md or .csv.")
    if drift and format != "html":
        raise SetupError("The drift report is a page, so its name must end in .html.")
    checks = series_of(judge_grades.workspace, judge_grades.workspace.records.checks())
    if drift:
        (page, said), notes, incomplete = drift_page(judge_grades, checks, seed, text), [], None
        data = page.encode()
    else:
        found = answer(judge_grades, seed, text)
        said, notes, incomplete = concerns(found, checks), found.board.notes, found.board.incomplete
        if format == "html":
            data = study_page(found, checks, said, text).encode()
        elif format == "markdown":
            data = as_markdown(found.board, judge_grades.workspace.settings.prefer, said).encode()
        else:
            data = as_csv(found.board)
    judge_grades.workspace.write_output(output, data)
    return Report(
        output=shown(locate(Path.cwd(), output)),
        format=format,
        bytes=len(data),
        concerns=said,
        notes=notes,
        incomplete=incomplete,
    )
