"""Turns cells that hold a query's results as a list, as in RAG logs, into a row for each result."""

import ast
import re
from contextlib import suppress
from typing import Any

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.inputs import roles
from evalcluster.inputs.cells import convert_cells
from evalcluster.inputs.columns import RESULT, RUNS
from evalcluster.inputs.formats import json_files
from evalcluster.inputs.sources import Source
from evalcluster.inputs.values import RESULT_LIST_TYPE, result_list

_SAMPLE_CELLS = 2_000  # how many cells decide whether a column of text spells out lists
_PYTHON_STRING = r"""(?:'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")"""
# A bracket and then a string or a container, or a whole list of numbers. Not "[1] Smith, 2020".
_LIST_START = r"""^\s*\[\s*(?:["'{(\[]|(?:[\d\s,]|\.\.\.)*\]\s*$)"""
_FIRST_ITEM_IS_NOT_A_JSON_STRING = r"""^\s*\[\s*[^"\s\]]"""


def one_row_per_result(rows: pl.DataFrame, source: Source) -> pl.DataFrame:
    """Returns a row for each result, with its `position` in its list.

    A query with an empty list keeps one blank row. A table with no lists is returned as it is.
    """
    parsed = (_parse_column(rows, role, source) for role in RUNS.list_roles if role in rows.columns)
    lists = {cells.name: cells for cells in parsed if cells.dtype.is_nested()}
    if not lists:
        return rows
    rows = rows.with_columns(**lists)
    list_roles = _choose_lists(rows, list(lists), source)
    # Beside a list, a score or a title describes the whole row, and not any one result.
    # So does `number`, the third of three columns with no header.
    rows = rows.drop({*RESULT.roles, "number"} - set(list_roles), strict=False)
    rows = rows.with_columns(
        pl.col(list_roles).fill_null([]),
        position=pl.int_ranges(pl.col(list_roles[0]).list.len().fill_null(0)),
    ).explode(*list_roles, "position", empty_as_null=True)

    fields: dict[str, pl.Series] = {}
    for role in list_roles:
        items = rows[role]
        by_role = _struct_fields(items, source) if items.dtype == pl.Struct else {role: items}
        fields |= {name: field for name, field in by_role.items() if field.count()}
    if not fields:  # every list is empty
        fields = {list_roles[0]: pl.repeat(None, rows.height, dtype=pl.String, eager=True)}
    results = convert_cells(rows.drop(*list_roles, "position").with_columns(**fields), source)
    return results.with_columns(rows["position"])


def _choose_lists(rows: pl.DataFrame, list_roles: list[str], source: Source) -> list[str]:
    """Returns the columns to read: all if their lists match in length, or the assigned one."""
    if len(list_roles) > 1:  # a list that is always empty says nothing
        list_roles = [role for role in list_roles if rows[role].list.len().sum()] or list_roles[:1]
    first, *others = rows.select(pl.col(list_roles).list.len().fill_null(0))
    if all(lengths.equals(first, check_names=False) for lengths in others):
        return list_roles
    assigned = [role for role in list_roles if source.settings.get(role)]
    if not assigned:
        raise roles.ambiguous_results_error(["lists of different lengths"], source, source.shown)
    return [assigned[-1]]


def _struct_fields(items: pl.Series, source: Source) -> dict[str, pl.Series]:
    """Returns the fields of results that are objects, by their roles."""
    role_columns = roles.find_columns(items.struct.fields, RESULT)
    if roles.missing_role(role_columns, RESULT):
        raise SetupError(
            f"{source.shown}: expected results with the key id or text, found "
            f"{examples(items.struct.fields, 6)}. Rename one."
        )
    return {role: items.struct.field(names[0]) for role, names in role_columns.items()}


def _parse_column(rows: pl.DataFrame, role: str, source: Source) -> pl.Series:
    """Returns a column as lists if it holds them or its text spells them out, or else as it is."""
    cells = rows[role]
    if cells.dtype != pl.String:
        return cells.arr.to_list() if cells.dtype == pl.Array else cells
    if separator := source.settings.get("between"):
        parts = pl.element().str.strip_chars()
        return cells.str.split(separator).list.eval(parts.filter(parts != ""))
    if not _spells_out_lists(cells):
        return cells
    cells = cells.replace("", None)
    if not cells.str.contains(_FIRST_ITEM_IS_NOT_A_JSON_STRING).any():
        with suppress(pl.exceptions.PolarsError):
            return cells.str.json_decode(pl.List(pl.String))
    lists = [
        result_list(_parse_list(cell or "[]", source, line), role, source, line)
        for line, cell in zip(rows["line"], cells, strict=True)
    ]
    return pl.Series(role, lists, RESULT_LIST_TYPE)


def _spells_out_lists(cells: pl.Series) -> bool:
    """Returns whether most of the cells that are not blank start as a list does."""
    # Ids have been stripped, so for the usual run this quick test is enough.
    if cells.name == "doc_id" and not cells.str.starts_with("[").any():
        return False
    sample = cells.gather_every(1 + len(cells) // _SAMPLE_CELLS)
    sample = sample.filter(sample != "")
    return 2 * sample.str.contains(_LIST_START).sum() > len(sample)


def _parse_list(cell: str, source: Source, line: int) -> list[Any]:
    """Returns the list that a cell spells out, as JSON or as Python prints it."""
    cell = cell.strip()
    value = None
    with suppress(ValueError):
        value = json_files.parse(cell)
    if value is None:
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            value = _parse_printed_list(cell)
    if not isinstance(value, list):
        raise SetupError(
            f'{source.at(line)}: expected a list such as ["one", "two"], found {cell[:40]!r}. '
            "Was it cut off? Excel keeps only 32,767 characters of a cell."
        )
    return value


def _parse_printed_list(cell: str) -> Any:
    """Parses what pandas writes for a list. For a NumPy array, it leaves out the commas."""
    if re.fullmatch(rf"\[\s*+(?:{_PYTHON_STRING}[,\s]*+)*+\]", cell, re.DOTALL):
        return [ast.literal_eval(text) for text in re.findall(_PYTHON_STRING, cell, re.DOTALL)]
    if re.fullmatch(r"\[[\d\s]*\]", cell):
        return cell[1:-1].split()
    return ast.literal_eval(cell)
