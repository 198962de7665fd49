"""Cells that hold a query's results as a list, as in RAG logs, made into one row for each."""

import ast
import re
from contextlib import suppress
from typing import Any

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.inputs import columns
from evalcluster.inputs.cells import typed
from evalcluster.inputs.columns import RESULT, RUNS
from evalcluster.inputs.formats import json_files
from evalcluster.inputs.records import RESULTS, results
from evalcluster.inputs.sources import Source

_STRING = r"""(?:'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")"""
_SAMPLE = 2_000
_OPENS = r"""^\s*\[\s*(?:["'{(\[]|(?:[\d\s,]|\.\.\.)*\]\s*$)"""


def one_row_each(rows: pl.DataFrame, source: Source) -> pl.DataFrame:
    """With each result's `position` in its list. Rows with no lists are left as they are."""
    read = (_lists(rows, role, source) for role in RUNS.lists if role in rows.columns)
    lists = {cells.name: cells for cells in read if cells.dtype.is_nested()}
    if not lists:
        return rows
    rows, listed = rows.with_columns(**lists), list(lists)
    if len(listed) > 1:  # a list that is always empty says nothing
        listed = [role for role in listed if rows[role].list.len().sum()] or listed[:1]
    lengths = rows.select(pl.col(listed).list.len().fill_null(0))
    if any(not lengths[role].equals(lengths.to_series(), check_names=False) for role in listed):
        listed = [role for role in listed if source.settings.get(role)][-1:]
        if not listed:
            raise columns.two_lists(["lists of different lengths"], source, source.shown)
    # Beside a list, a score or a title is the whole row's.
    rows = rows.drop(set(RESULT.roles) - set(listed), strict=False)
    rows = rows.with_columns(
        pl.col(listed).fill_null([]),
        position=pl.int_ranges(pl.col(listed[0]).list.len().fill_null(0)),
    ).explode(*listed, "position", empty_as_null=True)
    found: dict[str, pl.Series] = {}
    for role in listed:
        cells = rows[role]
        fields = _fields(cells, source) if cells.dtype == pl.Struct else {role: cells}
        found |= {name: field for name, field in fields.items() if field.null_count() < len(field)}
    found = found or {listed[0]: pl.repeat(None, rows.height, dtype=pl.String, eager=True)}
    own = typed(rows.drop(*listed, "position").with_columns(**found), source)
    return own.with_columns(rows["position"])


def _fields(items: pl.Series, source: Source) -> dict[str, pl.Series]:
    places = columns.place(items.struct.fields, RESULT, {})
    if columns.lacking(places, RESULT):
        raise SetupError(
            f"{source.shown}: expected results with the key id or text, found "
            f"{examples(items.struct.fields, 6)}. Rename one."
        )
    return {role: items.struct.field(names[0]) for role, names in places.items()}


def _lists(rows: pl.DataFrame, role: str, source: Source) -> pl.Series:
    """A column, as lists if its text spells them out."""
    cells = rows[role]
    if cells.dtype != pl.String:
        return cells.arr.to_list() if cells.dtype == pl.Array else cells
    if between := source.settings.get("between"):
        parts = pl.element().str.strip_chars()
        return cells.str.split(between).list.eval(parts.filter(parts != ""))
    if role == "doc_id" and not cells.str.starts_with("[").any():  # ids come stripped
        return cells
    written = cells.gather_every(1 + len(cells) // _SAMPLE)
    written = written.filter(written != "")
    if 2 * written.str.contains(_OPENS).sum() <= len(written):
        return cells
    cells = cells.replace("", None)
    if not cells.str.contains(r"""^\s*\[\s*[^"\s\]]""").any():
        with suppress(pl.exceptions.PolarsError):
            return cells.str.json_decode(pl.List(pl.String))
    parsed = (
        results(_parsed(cell or "[]", source.at(line)), role, source, line)
        for line, cell in zip(rows["line"], cells, strict=True)
    )
    return pl.Series(role, list(parsed), RESULTS)


def _parsed(cell: str, where: str) -> list[Any]:
    """JSON, or a list as pandas prints it. NumPy leaves out the commas."""
    value, cell = None, cell.strip()
    with suppress(SetupError):
        value = json_files.parse(cell, "")
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        if value is None and re.fullmatch(rf"\[\s*+(?:{_STRING}[,\s]*+)*+\]", cell, re.DOTALL):
            value = [ast.literal_eval(text) for text in re.findall(_STRING, cell, re.DOTALL)]
        elif value is None and re.fullmatch(r"\[[\d\s]*\]", cell):
            value = cell[1:-1].split()
        elif value is None:
            value = ast.literal_eval(cell)
    if not isinstance(value, list):
        raise SetupError(
            f'{where}: expected a list such as ["one", "two"], found {cell[:40]!r}. '
            "Was it cut off? Excel keeps only 32,767 characters of a cell."
        )
    return value
