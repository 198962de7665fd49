"""Python values, from a caller or from JSON, as frames whose columns are named for their roles."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.inputs import columns
from evalcluster.inputs.cells import IDS, NUMBERS
from evalcluster.inputs.columns import RESULT, TAG, Places, Shape
from evalcluster.inputs.sources import Source

RESULTS = pl.List(pl.Struct(dict.fromkeys(RESULT.roles, pl.String)))
_ATTRIBUTES = (
    "doc_id",
    "docno",
    "docid",
    "id",
    "page_content",
    "text",
    "content",
    "title",
    "score",
)
_MTEB = "mteb_model_meta"


def from_value(data: Any, source: Source, shape: Shape) -> pl.DataFrame:
    """A list of records, a dictionary of columns, or a dictionary by id."""
    if isinstance(data, Mapping):
        data = _mteb_split(data, source) if _MTEB in data else data
        if not _has_columns(data, source, shape):
            return _from_mapping(data, source, shape)
        data = transposed(data, source)
    elif not is_list(data):
        raise SetupError(f"{source.shown}: expected a table, a list or a dictionary by id.")
    elif shape is columns.QUERIES:
        name = source.settings.get("query", "query")
        data = [{name: item} if isinstance(item, str) else item for item in data]
    return from_records(enumerate(data, 1), source, shape)


def has_columns(data: Mapping[Any, Any], name: str, shape: Shape) -> bool:
    """The same, for a dictionary that has no settings."""
    return _has_columns(data, Source(name), shape)


def _has_columns(data: Mapping[Any, Any], source: Source, shape: Shape) -> bool:
    """Whether a dictionary's keys are the names of columns, rather than ids."""
    places = (
        columns.place([str(key) for key in data], shape, source.settings) if len(data) < 500 else {}
    )
    return len(places) > 1 and not columns.lacking(places, shape)


def is_list(value: Any) -> bool:
    is_array = getattr(value, "ndim", 1) > 0 and isinstance(value, Iterable)
    return is_array and not isinstance(value, str | bytes | Mapping | set | frozenset)


def transposed(table: Mapping[Any, Any], source: Source) -> list[Any]:
    cells = [list(v.values()) if isinstance(v, Mapping) else v for v in table.values()]
    if not all(map(is_list, cells)):
        return [table]  # one record
    try:
        return [dict(zip(table, row, strict=True)) for row in zip(*cells, strict=True)]
    except ValueError:
        raise SetupError(f"{source.shown}: its columns differ in length.") from None


def _mteb_split(data: Mapping[str, Any], source: Source) -> Mapping[str, Any]:
    splits = {
        f"{subset}/{split}": run
        for subset, inner in data.items()
        if subset != _MTEB and isinstance(inner, Mapping)
        for split, run in inner.items()
        if isinstance(run, Mapping)
    }
    wanted = source.settings.get("split")
    chosen = [name for name in splits if wanted in (None, name, *name.split("/"))]
    if len(chosen) != 1:
        remedy = source.how_to_set(f'split = "{next(iter(splits), "SUBSET/SPLIT")}" or another')
        raise SetupError(
            f"{source.shown}: has predictions for {examples(splits, 6) or 'nothing'}. "
            f"To choose one, {remedy}."
        )
    return splits[chosen[0]]


def _from_mapping(data: Mapping[Any, Any], source: Source, shape: Shape) -> pl.DataFrame:
    key, inner, *last = shape.nesting
    values = list(data.values())
    if not last and not any(isinstance(value, Mapping) for value in values):
        lines = range(1, len(values) + 1)
        return _frame({"line": lines, key: list(data), inner: values}, source)
    if last and all(isinstance(value, Mapping) for value in values):
        values = [value or {None: None} for value in values]  # a query with no results
        queries = _frame({"line": range(1, len(values) + 1), key: list(data)}, source)
        queries = queries.select(pl.all().repeat_by(pl.Series(map(len, values))).explode())
        cells: dict[str, Any] = {
            "line": queries["line"],
            inner: list(chain.from_iterable(values)),
            last[0]: list(chain.from_iterable(value.values() for value in values)),
        }
        return _frame(cells, source).with_columns(queries[key])
    if last and (not shape.lists or any(isinstance(value, float) for value in values)):
        raise SetupError(f"{source.shown}: expected {{query: {{document: {last[0]}}}}}.")
    key, inner = (source.settings.get(role) or role for role in (key, inner))
    records = (
        {key: name, **value}
        if isinstance(value, Mapping) and not last
        else {key: name, inner: value}
        for name, value in data.items()
    )
    return from_records(enumerate(records, 1), source, shape)


def _frame(cells: Mapping[str, Sequence[Any] | pl.Series], source: Source) -> pl.DataFrame:
    """Polars takes a column of the expected type at once; any other is looked at cell by cell."""
    frame = [pl.Series("line", cells["line"], pl.UInt32)]
    for role, values in cells.items():
        if role == "line":
            continue
        kinds = set(map(type, values)) - {type(None)}
        is_number = role in NUMBERS and kinds <= {int, float}
        try:
            if not is_number and not kinds <= {str}:
                raise TypeError
            frame.append(pl.Series(role, values, pl.Float64 if is_number else pl.String))
        except (TypeError, OverflowError):
            texts = [_cell(v, role, source, n) for n, v in zip(frame[0], values, strict=True)]
            frame.append(pl.Series(role, texts, pl.String))
    return pl.DataFrame(frame)


def from_records(records: Iterable[tuple[int, Any]], source: Source, shape: Shape) -> pl.DataFrame:
    """Each record may name its keys in a way of its own."""
    known: dict[tuple[str, ...], Places] = {}
    rows = []
    used: dict[str, int] = {}  # each key with results, and where it first is
    for line, record in records:
        if isinstance(record, tuple | list) and len(record) in shape.bare:
            record = dict(zip(shape.bare[len(record)], record, strict=True))
        if not isinstance(record, Mapping):
            raise SetupError(f"{source.at(line)}: expected one object with named fields.")
        record = {str(key): value for key, value in record.items()}
        if (keys := tuple(record)) not in known:
            known[keys] = columns.require(keys, shape, source, source.at(line))
            used = {n: line for role in shape.lists for n in known[keys].get(role, [])} | used
        row: dict[str, Any] = {"line": line}
        beside = {}
        for role, names in known[keys].items():
            values = [record.pop(name, None) for name in names]
            are_many = len(values) > 1 or is_list(values[0]) or isinstance(values[0], Mapping)
            if role in shape.lists and are_many:
                row[role] = results(values if len(values) > 1 else values[0], role, source, line)
            elif shape.lists and role in RESULT.roles and role in NUMBERS and is_list(values[0]):
                beside[role] = [_cell(value, role, source, line) for value in values[0]]
            elif len(values) > 1:
                row[role] = "\n\n".join(
                    filter(None, (_cell(v, role, source, line) for v in values))
                )
            else:
                row[role] = _cell(values[0], role, source, line)
        for role, given in beside.items():
            items = next((cell for cell in row.values() if isinstance(cell, list)), [])
            if len(items) != len(given):
                raise SetupError(f"{source.at(line)}: give one {role} for each result.")
            for item, value in zip(items, given, strict=True):
                item[role] = value
        rows.append(row | tags(record) if shape.has_tags else row)
    if shape.lists and not (source.settings.get("doc_id") or source.settings.get("text")):
        for name in (name for keys in known for name in columns.passed_over(keys) & used.keys()):
            raise SetupError(
                f"{source.at(used[name])}: has {name}, but not what was retrieved, which other "
                "records have beside it. Give an empty list if nothing was."
            )

    frame = [pl.Series("line", [row["line"] for row in rows], pl.UInt32)]
    for role in dict.fromkeys(key for row in rows for key in row if key != "line"):
        cells = [row.get(role) for row in rows]
        if any(isinstance(cell, list) for cell in cells):
            cells = [[{role: cell}] if isinstance(cell, str) else cell or [] for cell in cells]
            frame.append(pl.Series(role, cells, RESULTS))
        else:
            frame.append(pl.Series(role, cells, pl.String))
    return pl.DataFrame(frame)


def tags(record: Mapping[str, Any]) -> dict[str, str]:
    """The fields of a `metadata` object are tags too, and a list is one value."""
    # The keys of any other object may be data, such as the ids of relevant documents.
    nested = [v for k, v in record.items() if isinstance(v, Mapping) and k.lower() == "metadata"]
    found = {}
    for name, value in chain(*(inner.items() for inner in nested), record.items()):
        values = list(value) if is_list(value) else [value]
        if not any(isinstance(v, Mapping) or is_list(v) for v in values):
            said = (str(v).lower() if isinstance(v, bool) else str(v) for v in values if _is_set(v))
            found[f"{TAG}{name}"] = ", ".join(said)
    return found


def results(given: Any, role: str, source: Source, line: int) -> list[dict[str, str | None]]:
    """A list of ids, texts, pairs with scores, objects or dictionaries; or {id: score}."""
    items = given.items() if isinstance(given, Mapping) else given
    items = list(filter(_is_set, items))
    found = [_fields(item, role, source, line) for item in items]
    if len({"rerank_score" in item for item in items if isinstance(item, dict)}) > 1:
        found = [fields | {"score": None} for fields in found]  # they are on two scales
    return [{key: _cell(value, key, source, line) for key, value in f.items()} for f in found]


def _fields(item: Any, role: str, source: Source, line: int) -> dict[str, Any]:
    if isinstance(item, str | numbers.Number):
        return {role: item}
    if isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[1], numbers.Real):
        return _fields(item[0], role, source, line) | {"score": item[1]}
    if not isinstance(item, Mapping):
        kind = type(item).__name__
        item = {name: getattr(item, name) for name in _ATTRIBUTES if hasattr(item, name)}
        if not item:
            raise SetupError(
                f"{source.at(line)}: a result is a {kind}. Give an id or a text, alone or in a "
                "pair with its score, or a dictionary."
            )
    for inner in ("_source", "payload"):  # Elasticsearch's and Qdrant's
        item = {**item[inner], **item} if isinstance(item.get(inner), Mapping) else item
    item = {str(key): value for key, value in item.items()}
    places = columns.place(list(item), RESULT, {})
    if columns.lacking(places, RESULT):
        raise SetupError(
            f"{source.at(line)}: expected a result with the key id or text, found "
            f"{examples(item, 6) or 'none'}. Rename one."
        )
    return {role: item[names[0]] for role, names in places.items()}


def _is_set(value: Any) -> bool:
    return value is not None and not (isinstance(value, float) and math.isnan(value))


def _cell(value: Any, role: str, source: Source, line: int) -> str | None:
    if isinstance(value, str):
        return str(value)
    if value is None or (role != "score" and not _is_set(value)):  # pandas has NaN for a blank
        return None
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if role in NUMBERS:
        return repr(float(value)) if isinstance(value, float | bool) else str(value)[:400]
    if role in IDS[:2] or role == "results":
        is_exact = isinstance(value, numbers.Integral) or (is_number and abs(value) < 2**53)
        if is_number and is_exact and value % 1 == 0:
            return str(int(value))
        if type(value).__name__ == "UUID":
            return str(value)
        raise SetupError(
            f"{source.at(line)}: the id is {repr(value)[:40]}. Give a string or a whole number."
        )
    if is_number or role == "variant":
        return str(value)
    raise SetupError(f"{source.at(line)}: the {role} is {repr(value)[:40]}. Give a string.")
