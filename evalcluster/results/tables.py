"""Flattens any result into tables, going by the declared types of its fields.

Each field that is a list of records (dataclasses) becomes a table, named after the field. The other
fields make the one row of the table `summary`. A record, dict or interval within a row is spread
over columns with dotted names, such as `pool.judged` or `intervals.P@10.low`.
"""

from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

SUMMARY = "summary"
# The fields that identify a record. They are repeated in the rows of the tables nested within it.
_KEY_FIELDS = ("name", "judge", "tag", "value", "query_id")

Row = dict[str, Any]


@dataclass
class ResultTable:
    record_type: Any
    rows: list[Row] = field(default_factory=list)

    def columns(self) -> dict[str, list[Any]]:
        """Returns the table by column. An empty table has the columns that its type declares."""
        rows = self.rows or [_flatten(self.record_type, None, "", {}, {})]
        names = dict.fromkeys(name for row in rows for name in row)
        return {name: [row.get(name) for row in self.rows] for name in names}


Tables = dict[str, ResultTable]


def tables(result: Any) -> Tables:
    """Returns all of a result's tables by name, with `summary` last."""
    nested: Tables = {}
    summary = _flatten(type(result), result, "", {}, nested)
    return nested | {SUMMARY: ResultTable(type(result), [summary])}


def _flatten(record_type: Any, record: Any, prefix: str, keys: Row, nested: Tables) -> Row:
    """Returns a record as one row, and adds the lists of records within it to `nested`.

    Those tables' names start with `prefix`, and their rows with `keys`. `record` may be None.
    """
    row: Row = {}
    for name, declared in _field_types(record_type).items():
        value = getattr(record, name, None)
        container = get_origin(declared)
        if container is list and is_dataclass(get_args(declared)[0]):
            nested.setdefault(prefix + name, ResultTable(get_args(declared)[0]))
            _add_rows(value or [], prefix + name, keys, nested)
        elif is_dataclass(declared):
            inner = _flatten(declared, value, f"{prefix}{name}.", keys, nested)
            row |= {f"{name}.{column}": cell for column, cell in inner.items()}
        elif name == "per_query" and container is dict:
            _add_per_query_rows(value or {}, keys, nested)
        elif name == "scores" and isinstance(value, dict):
            row |= value  # a score's column is named for its metric alone
        elif value is None and container is tuple:
            row |= _spread(name, (None, None))
        elif value is not None or container is not dict:
            row |= _spread(name, value)
    return row


@cache
def _field_types(record_type: type) -> dict[str, Any]:
    """Returns each field's declared type, with `X | None` taken as X."""
    hints = get_type_hints(record_type)
    types = {}
    for record_field in fields(record_type):
        declared = hints[record_field.name]
        if isinstance(declared, UnionType):
            declared = next(option for option in get_args(declared) if option is not NoneType)
        types[record_field.name] = declared
    return types


def _add_rows(records: list[Any], table: str, keys: Row, nested: Tables) -> None:
    """Adds a row for each record. A key that clashes with a record's field gets `of.` before it."""
    for record in records:
        values = vars(record)
        outer_keys = {f"of.{key}" if key in values else key: cell for key, cell in keys.items()}
        record_keys = {key: values[key] for key in _KEY_FIELDS if isinstance(values.get(key), str)}
        row = _flatten(type(record), record, f"{table}.", outer_keys | record_keys, nested)
        nested[table].rows.append(outer_keys | row)


def _add_per_query_rows(by_metric: dict[str, dict[str, float]], keys: Row, nested: Tables) -> None:
    """Adds one system's scores to the table `per_query`: a row a query, and a column a metric."""
    for query in next(iter(by_metric.values()), ()):
        scores = {metric: by_query[query] for metric, by_query in by_metric.items()}
        table = nested.setdefault("per_query", ResultTable(dict))
        table.rows.append(keys | {"query_id": query} | scores)


def _spread(column: str, value: Any) -> Row:
    """Returns a value as columns: one for a plain value, and one for each part of any other."""
    if isinstance(value, tuple) and len(value) == 2:
        value = {"low": value[0], "high": value[1]}
    elif is_dataclass(value):
        value = vars(value)
    if not isinstance(value, dict):
        return {column: value}
    row: Row = {}
    for key, part in value.items():
        row |= _spread(f"{column}.{key}", part)
    return row
