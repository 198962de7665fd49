"""Converts dictionaries and lists of records, from a caller or from JSON, into frames."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.inputs import roles
from evalcluster.inputs.columns import NUMBER_ROLES, QUERIES, RESULT, Shape
from evalcluster.inputs.roles import RoleColumns
from evalcluster.inputs.sources import Source
from evalcluster.inputs.values import RESULT_LIST_TYPE, cell_text, is_list, result_list, tag_cells

_MTEB_KEY = "mteb_model_meta"  # marks a file of MTEB's predictions
_TOO_MANY_FOR_COLUMNS = 500  # a dictionary with this many keys is one by id


def from_value(data: Any, source: Source, shape: Shape) -> pl.DataFrame:
    """Returns a frame with `line` and a column for each role.

    `data` is a list of records, a dictionary of columns, or a dictionary by id.
    """
    if isinstance(data, Mapping):
        if _MTEB_KEY in data:
            data = _choose_mteb_split(data, source)
        if not _are_column_names(data, source, shape):
            return _from_dictionary_by_id(data, source, shape)
        data = columns_to_records(data, source)
    elif not is_list(data):
        raise SetupError(f"{source.shown}: expected a table, a list or a dictionary by id.")
    elif shape is QUERIES:
        name = source.settings.get("query", "query")
        data = [{name: item} if isinstance(item, str) else item for item in data]
    return from_records(enumerate(data, 1), source, shape)


def has_columns(data: Mapping[Any, Any], shape: Shape) -> bool:
    """Returns whether a dictionary with no settings holds a table's columns, by their names."""
    return _are_column_names(data, Source(""), shape)


def _are_column_names(data: Mapping[Any, Any], source: Source, shape: Shape) -> bool:
    if len(data) >= _TOO_MANY_FOR_COLUMNS:
        return False
    role_columns = roles.find_columns([str(key) for key in data], shape, source.settings)
    return len(role_columns) > 1 and not roles.missing_role(role_columns, shape)


def columns_to_records(table: Mapping[Any, Any], source: Source) -> list[Any]:
    """Returns the rows of a dictionary of columns. A column is a list, or a dictionary by row."""
    columns = [
        list(column.values()) if isinstance(column, Mapping) else column
        for column in table.values()
    ]
    if not all(map(is_list, columns)):
        return [table]  # it is one record
    try:
        return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]
    except ValueError:
        raise SetupError(f"{source.shown}: its columns differ in length.") from None


def _choose_mteb_split(data: Mapping[str, Any], source: Source) -> Mapping[str, Any]:
    """Returns the only run in MTEB's predictions, or the one that the `split` setting names."""
    runs = {
        f"{subset}/{split}": run
        for subset, by_split in data.items()
        if subset != _MTEB_KEY and isinstance(by_split, Mapping)
        for split, run in by_split.items()
        if isinstance(run, Mapping)
    }
    wanted = source.settings.get("split")
    chosen = [name for name in runs if wanted in (None, name, *name.split("/"))]
    if len(chosen) != 1:
        remedy = source.how_to_set(f'split = "{next(iter(runs), "SUBSET/SPLIT")}" or another')
        raise SetupError(
            f"{source.shown}: has predictions for {examples(runs, 6) or 'nothing'}. "
            f"To choose one, {remedy}."
        )
    return runs[chosen[0]]


def _from_dictionary_by_id(data: Mapping[Any, Any], source: Source, shape: Shape) -> pl.DataFrame:
    """Reads {id: text}, {id: record}, {query: {document: number}} or {query: results}."""
    key_role, value_role, *number_role = shape.nesting
    values = list(data.values())
    if number_role:  # runs and labels
        if all(isinstance(value, Mapping) for value in values):
            return _from_nested_numbers(data, source, shape)
        if not shape.list_roles or any(isinstance(value, float) for value in values):
            raise SetupError(f"{source.shown}: expected {{query: {{document: {number_role[0]}}}}}.")
    elif not any(isinstance(value, Mapping) for value in values):
        lines = pl.Series("line", range(1, len(data) + 1), pl.UInt32)
        keys = _column(key_role, list(data), lines, source)
        return pl.DataFrame([lines, keys, _column(value_role, values, lines, source)])

    key_name = source.settings.get(key_role) or key_role
    value_name = source.settings.get(value_role) or value_role

    def record(key: Any, value: Any) -> dict[Any, Any]:
        if isinstance(value, Mapping) and not number_role:
            return {key_name: key, **value}
        return {key_name: key, value_name: value}

    return from_records(enumerate(map(record, data, values), 1), source, shape)


def _from_nested_numbers(data: Mapping[Any, Any], source: Source, shape: Shape) -> pl.DataFrame:
    """Reads {query: {document: number}} a column at a time, since it may hold millions."""
    query_role, document_role, number_role = shape.nesting
    # A query with no results keeps one blank row.
    by_document = [numbers or {None: None} for numbers in data.values()]
    lines = pl.Series("line", range(1, len(data) + 1), pl.UInt32)
    queries = pl.DataFrame([lines, _column(query_role, list(data), lines, source)])
    queries = queries.select(pl.all().repeat_by(pl.Series(map(len, by_document))).explode())
    lines = queries["line"]
    documents = list(chain.from_iterable(by_document))
    numbers = list(chain.from_iterable(numbers.values() for numbers in by_document))
    return pl.DataFrame(
        [
            lines,
            _column(document_role, documents, lines, source),
            _column(number_role, numbers, lines, source),
            queries[query_role],
        ]
    )


def _column(role: str, values: Sequence[Any], lines: pl.Series, source: Source) -> pl.Series:
    """Returns a role's column. Values of the expected type go at once, and others one by one."""
    types = set(map(type, values)) - {type(None)}
    with suppress(TypeError, OverflowError):
        if role in NUMBER_ROLES and types <= {int, float}:
            return pl.Series(role, values, pl.Float64)
        if types <= {str}:
            return pl.Series(role, values, pl.String)
    cells = zip(lines, values, strict=True)
    return pl.Series(role, [cell_text(cell, role, source, line) for line, cell in cells], pl.String)


def from_records(records: Iterable[tuple[int, Any]], source: Source, shape: Shape) -> pl.DataFrame:
    """Returns a frame from records and their lines. Each may name its keys in a way of its own."""
    columns_by_keys: dict[tuple[str, ...], RoleColumns] = {}
    result_keys: dict[str, int] = {}  # each key that results were read from, and where first
    rows = []
    for line, record in records:
        if isinstance(record, tuple | list) and len(record) in shape.default_headers:
            record = dict(zip(shape.default_headers[len(record)], record, strict=True))
        if not isinstance(record, Mapping):
            raise SetupError(f"{source.at(line)}: expected one object with named fields.")
        fields = {str(key): value for key, value in record.items()}
        keys = tuple(fields)
        if keys not in columns_by_keys:
            columns_by_keys[keys] = roles.require_columns(keys, shape, source, source.at(line))
            for role in shape.list_roles:
                for name in columns_by_keys[keys].get(role, []):
                    result_keys.setdefault(name, line)
        row = _take_roles(fields, columns_by_keys[keys], source, line, shape)
        rows.append(row | tag_cells(fields) if shape.has_tags else row)
    if shape.list_roles and not roles.names_its_results(source):
        _refuse_answers_read_as_results(columns_by_keys, result_keys, source)
    return _rows_to_frame(rows)


def _take_roles(
    fields: dict[str, Any], role_columns: RoleColumns, source: Source, line: int, shape: Shape
) -> dict[str, Any]:
    """Returns a record's line and cells by their roles, and removes those from `fields`."""
    row: dict[str, Any] = {"line": line}
    number_lists = {}  # scores or ranks, in a list of their own beside the results
    for role, names in role_columns.items():
        if len(names) > 1:
            values = [fields.pop(name, None) for name in names]
            if role in shape.list_roles:
                row[role] = result_list(values, role, source, line)
            else:
                paragraphs = (cell_text(value, role, source, line) for value in values)
                row[role] = "\n\n".join(filter(None, paragraphs))
            continue
        value = fields.pop(names[0], None)
        if role in shape.list_roles and (is_list(value) or isinstance(value, Mapping)):
            row[role] = result_list(value, role, source, line)
        elif shape.list_roles and role in RESULT.roles and role in NUMBER_ROLES and is_list(value):
            number_lists[role] = [cell_text(number, role, source, line) for number in value]
        else:
            row[role] = cell_text(value, role, source, line)
    for role, numbers in number_lists.items():
        results = next((cell for cell in row.values() if isinstance(cell, list)), [])
        if len(results) != len(numbers):
            raise SetupError(f"{source.at(line)}: give one {role} for each result.")
        for result, number in zip(results, numbers, strict=True):
            result[role] = number
    return row


def _refuse_answers_read_as_results(
    key_sets: Iterable[tuple[str, ...]], result_keys: Mapping[str, int], source: Source
) -> None:
    """Refuses a log in which one record's results are under a key that others have answers in."""
    for keys in key_sets:
        if names := roles.ignored_columns(keys) & result_keys.keys():
            name = min(names)
            raise SetupError(
                f"{source.at(result_keys[name])}: has {name}, but not what was retrieved, which "
                "other records have beside it. Give an empty list if nothing was."
            )


def _rows_to_frame(rows: list[dict[str, Any]]) -> pl.DataFrame:
    """Returns a frame of strings. In a column with any list, a single result becomes a list too."""
    columns = [pl.Series("line", [row["line"] for row in rows], pl.UInt32)]
    for role in dict.fromkeys(key for row in rows for key in row if key != "line"):
        cells = [row.get(role) for row in rows]
        if any(isinstance(cell, list) for cell in cells):
            lists = [[{role: cell}] if isinstance(cell, str) else cell or [] for cell in cells]
            columns.append(pl.Series(role, lists, RESULT_LIST_TYPE))
        else:
            columns.append(pl.Series(role, cells, pl.String))
    return pl.DataFrame(columns)
