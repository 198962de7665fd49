"""The leaderboard as Markdown and as CSV."""

import csv
import io

from evalcluster.display import markdown
from evalcluster.display.text import escape_controls
from evalcluster.errors import counted
from evalcluster.inputs.formats.sheet import escape_formula
from evalcluster.scoring import wording
from evalcluster.scoring.results import Comparison


def as_markdown(board: Comparison, prefer: list[str], concerns: list[str]) -> str:
    judge = board.judge + (f" ({board.checkpoint})" if board.checkpoint else "")
    about = f"Judged by {judge} on {counted(board.queries, 'query', 'queries')}, seed {board.seed}."
    verdict = wording.verdict(board, prefer)
    blocks = [
        f"**{markdown.escaped(verdict.headline)}.** {markdown.escaped(verdict.detail)}",
        markdown.table(*wording.table(board), left=2),
        markdown.escaped(f"{about} {wording.legend(board)}"),
        "\n".join(f"- {markdown.escaped(said)}" for said in (*concerns, *board.notes)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def as_csv(board: Comparison) -> bytes:
    attributes = wording.attribute_names(board)
    ends = ("", " low", " high", " least", " most")
    rows: list[list[object]] = [
        [
            *("system", "group", "best", "recommended", "rank low", "rank high"),
            "swap probability",
            *(metric + end for metric in board.metrics for end in ends),
            *attributes,
        ]
    ]
    for system in board.systems:
        row: list[object] = [system.name, system.group, system.name in board.best]
        row += [system.name == board.recommended, *system.rank_interval, system.swap_probability]
        for metric in board.metrics:
            row += [system.scores[metric], *system.intervals[metric]]
            row += system.ranges.get(metric, (None, None))
        rows.append([*row, *map(system.attributes.get, attributes)])
    file = io.StringIO()
    # Quoted, so that a spreadsheet that splits at semicolons finds no formula within a name.
    csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
        [escape_formula(escape_controls(cell)) if isinstance(cell, str) else cell for cell in row]
        for row in rows
    )
    return file.getvalue().encode("utf-8-sig")  # the mark tells Excel the encoding
