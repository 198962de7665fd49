"""Writes and reads back the spreadsheet, in CSV, in which people grade a sample of queries.

Spreadsheets rewrite ids that look like numbers or dates, so the `pair` column names each row in a
form that they leave alone. It also says how many queries the sample has: `of20/QUERY/DOCUMENT`.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from urllib.parse import quote, unquote

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs.columns import HEADER_WITHIN
from evalcluster.inputs.files import line_blocks, read_chunks, read_text
from evalcluster.inputs.formats.csv_rows import stripped_rows
from evalcluster.inputs.roles import column_index
from evalcluster.inputs.sources import Source

_CELL_CHARACTERS = 30_000  # Excel cuts a cell at 32,767
_PAIR = re.compile(r"of(\d+)/([^/]+)/([^/]+)")
_SCHEMA = {"line": pl.UInt32, "query_id": pl.String, "doc_id": pl.String, "grade": pl.Float64}


def is_sheet(source: Source) -> bool:
    """Returns whether a file of labels is one of these sheets, even one with columns deleted."""
    if source.ending != "csv":
        return False
    _, block = next(line_blocks(read_chunks(source), source), (1, b""))
    for line in block.decode().lower().split("\n", HEADER_WITHIN)[:HEADER_WITHIN]:
        words = set(re.findall(r"\w+", line))
        if {"grade", "pair"} <= words or {"title", "text", "query_id", "doc_id"} <= words:
            return True
    return False


def escape_formula(text: str) -> str:
    """Returns a cell's text in a form that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def unescape_formulas(cells: pl.Expr) -> pl.Expr:
    """Undoes `escape_formula`."""
    return cells.str.replace(r"^'(\s*[-=+@])", "$1")


def write_sheet(rows: pl.DataFrame) -> bytes:
    """Returns a sheet with no grades, from the columns query_id, doc_id, query, title and text.

    A text that is too long for one cell goes on in the columns text_2, text_3 and so on.
    """
    sample_size = rows["query_id"].n_unique()
    longest = max(rows["text"].str.len_chars())
    starts = range(0, max(longest, 1), _CELL_CHARACTERS)
    more_text = [f"text_{number}" for number in range(2, len(starts) + 1)]
    file = io.StringIO()
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow(["grade", "query", "title", "text", *more_text, "query_id", "doc_id", "pair"])
    for query_id, doc_id, query, title, text in rows.iter_rows():
        pair = f"of{sample_size}/{quote(query_id, safe='')}/{quote(doc_id, safe='')}"
        pieces = (text[start : start + _CELL_CHARACTERS] for start in starts)
        writer.writerow(["", *map(escape_formula, (query, title, *pieces, query_id, doc_id)), pair])
    return file.getvalue().encode("utf-8-sig")  # the byte-order mark tells Excel the encoding


def read_sheet(source: Source) -> pl.DataFrame:
    """Returns the columns line, query_id, doc_id and grade, which is null for a blank cell."""
    rows = []
    sample_sizes = set()
    for line, pair, grade in _pairs_and_grades(source):
        match = _PAIR.fullmatch(pair)
        if not match:
            raise SetupError(f"{source.at(line)}: the pair column was changed. Restore it.")
        if grade and not re.fullmatch(r"\d+([.,]0*)?", grade):
            raise SetupError(f"{source.at(line)}: the grade is {grade[:40]!r}, not 0, 1, 2, ...")
        sample_size, query_id, doc_id = match.groups()
        sample_sizes.add(int(sample_size))
        number = float(grade.replace(",", ".")) if grade else None
        rows.append((line, unquote(query_id), unquote(doc_id), number))
    sheet = pl.DataFrame(rows, _SCHEMA, orient="row")
    query_count = sheet["query_id"].n_unique()
    if sample_sizes != {query_count}:
        raise SetupError(
            f"{source.shown}: has {query_count} queries, not those of one "
            "whole sample. Restore its rows: leaving queries out would bias the result."
        )
    # Blank grades go last, so that of a row that was copied, the graded one counts.
    return sheet.sort(pl.col("grade").is_null(), maintain_order=True)


def _pairs_and_grades(source: Source) -> Iterator[tuple[int, str, str]]:
    """Yields the line, the pair and the grade of each row below the header that is not blank."""
    text = read_text(source)
    for separator in ",;\t":  # which one a spreadsheet saves with depends on the user's region
        rows = stripped_rows(text, separator)
        for _, header in islice(rows, HEADER_WITHIN):
            pair_index = column_index(header, ["pair"])
            grade_index = column_index(header, ["grade"])
            if pair_index is None or grade_index is None:
                continue
            for line, cells in rows:
                if any(cells):
                    cells += [""] * len(header)  # a row may end early
                    yield line, cells[pair_index], cells[grade_index]
            return
    raise SetupError(
        f"{source.shown}: has no columns named pair and grade. Restore them, as "
        "`evalcluster calibrate --sheet` wrote them."
    )
