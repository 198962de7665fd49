"""The spreadsheet in which people grade a sample of queries: CSV, written and read back.

Spreadsheets rewrite ids that look like numbers or dates, so the `pair` column names each row in a
form that they leave alone. It also says how many queries the sample has.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from urllib.parse import quote, unquote

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs import columns
from evalcluster.inputs.files import blocks, read_text
from evalcluster.inputs.sources import Source

_CELL_CHARACTERS = 30_000  # Excel cuts a cell at 32,767
_PAIR = re.compile(r"of(\d+)/([^/]+)/([^/]+)")
_SCHEMA = {"line": pl.UInt32, "query_id": pl.String, "doc_id": pl.String, "grade": pl.Float64}


def is_sheet(source: Source) -> bool:
    """Whether a file of labels is one of these sheets, and not any other table."""
    if source.ending != "csv":
        return False
    _, head = next(blocks(source), (1, b""))
    lines = head.decode().lower().split("\n", columns.HEADER_WITHIN)[: columns.HEADER_WITHIN]
    headers = (set(re.findall(r"\w+", line)) for line in lines)
    return any(
        {"grade", "pair"} <= h or {"title", "text", "query_id", "doc_id"} <= h for h in headers
    )


def escape_formula(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_sheet(rows: pl.DataFrame) -> bytes:
    """`rows` has query_id, doc_id, query, title and text."""
    size, longest = rows["query_id"].n_unique(), max(rows["text"].str.len_chars())
    starts = range(0, max(longest, 1), _CELL_CHARACTERS)
    file = io.StringIO()
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    more = [f"text_{number}" for number in range(2, len(starts) + 1)]
    writer.writerow(["grade", "query", "title", "text", *more, "query_id", "doc_id", "pair"])
    for query_id, doc_id, query, title, text in rows.iter_rows():
        pair = f"of{size}/{quote(query_id, safe='')}/{quote(doc_id, safe='')}"
        pieces = (text[start : start + _CELL_CHARACTERS] for start in starts)
        writer.writerow(["", *map(escape_formula, (query, title, *pieces, query_id, doc_id)), pair])
    return file.getvalue().encode("utf-8-sig")  # the mark tells Excel the encoding


def read_sheet(source: Source) -> pl.DataFrame:
    """Columns line, query_id, doc_id and grade, which is null where the cell is blank."""
    found, sizes = [], set()
    for line, pair, grade in _cells(source):
        if not (match := _PAIR.fullmatch(pair)):
            raise SetupError(f"{source.at(line)}: the pair column was changed. Restore it.")
        if grade and not re.fullmatch(r"\d+([.,]0*)?", grade):
            raise SetupError(f"{source.at(line)}: the grade is {grade[:40]!r}, not 0, 1, 2, ...")
        sizes.add(int(match[1]))
        number = float(grade.replace(",", ".")) if grade else None
        found.append((line, unquote(match[2]), unquote(match[3]), number))
    sheet = pl.DataFrame(found, _SCHEMA, orient="row")
    if sizes != {sheet["query_id"].n_unique()}:
        raise SetupError(
            f"{source.shown}: has {sheet['query_id'].n_unique()} queries, not those of one "
            "whole sample. Restore its rows: leaving queries out would bias the result."
        )
    return sheet.sort(pl.col("grade").is_null(), maintain_order=True)  # a copied row may be blank


def _cells(source: Source) -> Iterator[tuple[int, str, str]]:
    text = read_text(source)
    try:
        for separator in ",;\t":  # spreadsheets save by the user's region
            reader = csv.reader(io.StringIO(text), delimiter=separator)
            for header in islice(reader, columns.HEADER_WITHIN):
                places = [columns.position(header, [name]) for name in ("pair", "grade")]
                if places[0] is not None and places[1] is not None:
                    for row in reader:
                        cells = [cell.strip() for cell in row] + [""] * len(header)
                        if any(cells):
                            yield reader.line_num, cells[places[0]], cells[places[1]]
                    return
    except csv.Error as error:
        raise SetupError(f"{source.at(reader.line_num)}: not valid CSV ({error}).") from None
    raise SetupError(
        f"{source.shown}: has no columns named pair and grade. Restore them, as "
        "`evalcluster calibrate --sheet` wrote them."
    )
