"""`report`: one file, in the form that its name asks for."""

from pathlib import Path

from evalcluster.errors import SetupError
from evalcluster.inputs.files import locate, shown
from evalcluster.report.exports import as_csv, as_markdown
from evalcluster.results.reporting import Report
from evalcluster.workflows.findings.answer import answer, concerns
from evalcluster.workflows.grades.gradebook import Gradebook
from evalcluster.workflows.watching.history import series_of

_FORMATS = {".html": "html", ".htm": "html", ".md": "markdown", ".csv": "csv"}


def write_report(book: Gradebook, output: str | None, seed: int, text: bool, drift: bool) -> Report:
    from evalcluster.report.page.pages import drift_page, study_page

    output = f"evalcluster-{'drift' if drift else 'report'}.html" if output is None else output
    format = _FORMATS.get(Path(output).suffix.lower())
    if format is None:
        raise SetupError(f"Cannot write a report as {output!r}. End it in .html, .md or .csv.")
    if drift and format != "html":
        raise SetupError("The drift report is a page, so its name must end in .html.")
    checks = series_of(book.study, book.study.records.checks())
    if drift:
        (page, said), notes, incomplete = drift_page(book, checks, seed, text), [], None
        data = page.encode()
    else:
        found = answer(book, seed, text)
        said, notes, incomplete = concerns(found, checks), found.board.notes, found.board.incomplete
        if format == "html":
            data = study_page(found, checks, said, text).encode()
        elif format == "markdown":
            data = as_markdown(found.board, book.study.settings.prefer, said).encode()
        else:
            data = as_csv(found.board)
    book.study.write_output(output, data)
    return Report(
        output=shown(locate(Path.cwd(), output)),
        format=format,
        bytes=len(data),
        concerns=said,
        notes=notes,
        incomplete=incomplete,
    )
