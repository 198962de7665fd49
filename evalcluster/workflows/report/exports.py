"""Writes the leaderboard as Markdown and as CSV."""

import csv
import io

from evalcluster.display import markdown
from evalcluster.display.text import escape_controls
from evalcluster.errors import counted
from evalcluster.inputs.formats.sheet import escape_formula
from evalcluster.scoring import wording
from evalcluster.scoring.results import Comparison


def as_markdown(board: Comparison, prefer: list[str], concerns: list[str]) -> str:
    """Returns the verdict, the table, its legend, and a list of the concerns and notes."""
    judge = f"{board.judge} ({board.checkpoint})" if board.checkpoint else board.judge
    basis = f"Judged by {judge} on {counted(board.queries, 'query', 'queries')}, seed {board.seed}."
    verdict = wording.verdict(board, prefer)
    blocks = [
        f"**{markdown.escaped(verdict.headline)}.** {markdown.escaped(verdict.detail)}",
        markdown.table(*wording.table(board), left=2),
        markdown.escaped(f"{basis} {wording.legend(board)}"),
    ]
    if remarks := [*concerns, *board.notes]:
        blocks.append("\n".join(f"- {markdown.escaped(remark)}" for remark in remarks))
    return "\n\n".join(blocks) + "\n"


def as_csv(board: Comparison) -> bytes:
    """Returns a row for each system, in a file that is safe to open in a spreadsheet."""
    attributes = wording.attribute_names(board)
    header = ["system", "group", "best", "recommended", "rank low", "rank high", "swap probability"]
    for metric in board.metrics:
        header += [metric, f"{metric} low", f"{metric} high", f"{metric} least", f"{metric} most"]
    rows: list[list[object]] = [[*header, *attributes]]
    for system in board.systems:
        row: list[object] = [system.name, system.group]
        row += [system.name in board.best, system.name == board.recommended]
        row += [*system.rank_interval, system.swap_probability]
        for metric in board.metrics:
            row += [system.scores[metric], *system.intervals[metric]]
            row += system.ranges.get(metric, (None, None))
        rows.append(row + [system.attributes.get(name) for name in attributes])

    file = io.StringIO()
    # All quoted, so that a spreadsheet that splits at semicolons finds no formula within a name.
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerows([_as_plain_cell(cell) for cell in row] for row in rows)
    return file.getvalue().encode("utf-8-sig")  # the byte-order mark tells Excel the encoding


def _as_plain_cell(cell: object) -> object:
    return escape_formula(escape_controls(cell)) if isinstance(cell, str) else cell
