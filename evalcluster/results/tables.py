"""Any result as flat tables, from the declared types of its fields.

A list of records is a table, named after its field, and the other fields make the one row of
`summary`. A record, dict or interval within a row spreads over columns with dotted names.
"""

from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

SUMMARY = "summary"
_NAMING = ("name", "judge", "tag", "value", "query_id")  # fields that say which record this is

Row = dict[str, Any]


@dataclass
class Table:
    kind: Any  # of its records
    rows: list[Row] = field(default_factory=list)

    def columns(self) -> dict[str, list[Any]]:
        """An empty table has those that its kind declares."""
        rows = self.rows or [_columns(self.kind, None, "", {}, {})]
        names = dict.fromkeys(name for row in rows for name in row)
        return {name: [row.get(name) for row in self.rows] for name in names}


Tables = dict[str, Table]


def tables(result: Any) -> Tables:
    found: Tables = {}
    summary = _columns(type(result), result, "", {}, found)
    return found | {SUMMARY: Table(type(result), [summary])}


@cache
def _fields(kind: type) -> dict[str, Any]:
    """Each field's type, less the None that it may also be."""
    hints = get_type_hints(kind)
    declared = {each.name: hints[each.name] for each in fields(kind)}
    return {
        name: next(each for each in get_args(hint) if each is not NoneType)
        if isinstance(hint, UnionType)
        else hint
        for name, hint in declared.items()
    }


def _columns(kind: Any, record: Any, path: str, keys: Row, found: Tables) -> Row:
    """The lists of records within `record` go to `found`, each row led by `keys`."""
    row: Row = {}
    for name, hint in _fields(kind).items():
        value, inner = getattr(record, name, None), next(iter(get_args(hint)), None)
        if get_origin(hint) is list and is_dataclass(inner):
            found.setdefault(path + name, Table(inner))
            _add_rows(value or [], path + name, keys, found)
        elif is_dataclass(hint):
            own = _columns(hint, value, f"{path}{name}.", keys, found)
            row |= {f"{name}.{column}": cell for column, cell in own.items()}
        elif name == "per_query" and get_origin(hint) is dict:
            by_metric = value or {}
            for query in next(iter(by_metric.values()), ()):
                scores = {metric: by_query[query] for metric, by_query in by_metric.items()}
                found.setdefault(name, Table(dict)).rows.append(keys | {"query_id": query} | scores)
        elif name == "scores" and isinstance(value, dict):
            row |= value
        elif value is not None or get_origin(hint) is not dict:
            is_interval = get_origin(hint) is tuple and value is None
            row |= _spread(name, (None, None) if is_interval else value)
    return row


def _add_rows(records: list[Any], table: str, keys: Row, found: Tables) -> None:
    rows = found[table].rows
    for record in records:
        own = vars(record)
        outer = {f"of.{key}" if key in own else key: cell for key, cell in keys.items()}
        named = outer | {key: own[key] for key in _NAMING if isinstance(own.get(key), str)}
        rows.append(outer | _columns(type(record), record, f"{table}.", named, found))


def _spread(column: str, value: Any) -> Row:
    if isinstance(value, tuple) and len(value) == 2:
        value = dict(zip(("low", "high"), value, strict=True))
    elif is_dataclass(value):
        value = vars(value)
    if not isinstance(value, dict):
        return {column: value}
    parts = (_spread(f"{column}.{key}", inner) for key, inner in value.items())
    return {name: cell for part in parts for name, cell in part.items()}
