"""JSON, whole or one object a line."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import jiter
import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs import columns
from evalcluster.inputs.cells import IDS, NUMBERS, named
from evalcluster.inputs.columns import RESULT, Places, Shape
from evalcluster.inputs.files import Blocks, count_lines
from evalcluster.inputs.records import from_records
from evalcluster.inputs.sources import Source, shown

_SAMPLE = 50  # lines of a block that show its keys


def is_json(source: Source, start: str) -> bool:
    named_so = source.ending in ("json", "jsonl", "ndjson")
    return named_so or bool(re.match(r'\s*(\[\s*)?\{\s*"', start))


def has_lines(source: Source, start: str) -> bool:
    """Whether it is JSON Lines, whatever the file's name says."""
    first, _, rest = start.lstrip().partition("\n")
    if first.startswith("[") or first.strip() == "{":
        return False
    is_followed = first.rstrip().endswith("}") and rest.lstrip().startswith("{")
    return is_followed or source.ending in ("jsonl", "ndjson")


def parse(text: str, location: str) -> Any:
    try:
        return jiter.from_json(text.encode(), cache_mode="keys", catch_duplicate_keys=True)
    except ValueError as error:
        raise SetupError(f"{shown(location)}: not valid JSON ({_reason(error)}).") from None


def _reason(error: ValueError) -> str:
    return str(error)[:200].replace("recursion limit exceeded", "nested past the limit of 200")


def read_lines(source: Source, blocks: Blocks, shape: Shape) -> Iterator[pl.DataFrame]:
    for first, block in blocks:
        rows = None
        if not shape.has_tags:  # any line may bring a new tag
            with suppress(pl.exceptions.PolarsError, ValueError):
                rows = _at_once(source, first, block, shape)
        if rows is None:
            rows = from_records(_objects(source, first, block.decode()), source, shape)
        yield rows


def _objects(source: Source, first: int, block: str) -> Iterator[tuple[int, Any]]:
    for found in re.finditer(r"(\s*)([^\n]*)", block):
        first += found[1].count("\n")
        try:
            if found[2]:
                yield first, jiter.from_json(found[2].encode(), cache_mode="keys")
        except ValueError as error:
            reason = _reason(error).replace("line 1 ", "")
            raise SetupError(
                f"{source.at(first)}: not valid JSON ({reason}). Expected one object a line."
            ) from None


def _at_once(source: Source, first: int, block: bytes, shape: Shape) -> pl.DataFrame | None:
    """A block whose lines are all alike, read by Polars. None if it needs a closer look."""
    starts = block[: 1 << 18].split(b"\n", _SAMPLE)[:-1] or [block[: block.index(b"\n")]]
    sample = [jiter.from_json(line) for line in starts if line.strip()]
    if not sample or not all(isinstance(record, dict) for record in sample):
        return None
    keys = list(dict.fromkeys(key for record in sample for key in record))
    places = columns.place(keys, shape, source.settings)
    if columns.lacking(places, shape):
        return None
    columns.require(keys, shape, source, source.at(first))
    schema = _schema(sample, places, shape)
    # A role may first appear further down.
    late = {role: pl.String for role in shape.roles if role not in places and role not in keys}
    table = pl.read_ndjson(block, schema={**late, **schema})
    if any(table[role].null_count() < table.height for role in late):
        return None
    needed = [name for roles in shape.needs for role in roles for name in places.get(role, [])]
    if any(table[name].has_nulls() for name in needed) or _has_coerced(table, places, block):
        return None
    if not all(_has_plain_items(table[name]) for name, kind in schema.items() if kind == pl.List):
        return None
    lines = pl.int_range(first, first + table.height, eager=True)
    if table.height != count_lines(block):
        lines = pl.read_lines(block).to_series().str.contains(r"\S").arg_true() + first
    return named(table, lines, places, shape) if len(lines) == table.height else None


def _schema(sample: list[Any], places: Places, shape: Shape) -> dict[str, pl.DataType]:
    schema: dict[str, pl.DataType] = {}
    for role, names in places.items():
        for name in names:
            schema[name] = pl.Float64() if role in NUMBERS else pl.String()
            lists = [record[name] for record in sample if isinstance(record.get(name), list)]
            if lists and role not in shape.lists:
                raise ValueError
            if lists:
                items = [item for values in lists for item in values[:3] if isinstance(item, dict)]
                keys = list(dict.fromkeys(key for item in items for key in item))
                inner = columns.place(keys, RESULT, {})
                if items and (columns.lacking(inner, RESULT) or {"_source", "payload"} & {*keys}):
                    raise ValueError
                late = {role: pl.String() for role in ("title", "score") if role not in inner}
                fields = late | _schema(items, inner, RESULT)
                schema[name] = pl.List(pl.Struct(fields) if items else pl.String)
    return schema


def _has_plain_items(lists: pl.Series) -> bool:
    """Polars spells out an item that is no string, and blanks one that has other keys."""
    items = lists.drop_nulls().explode(empty_as_null=False)
    for field in items.struct.unnest() if items.dtype == pl.Struct else [items]:
        is_absent = field.name in ("title", "score") and field.null_count() == len(field)
        if field.has_nulls() and not is_absent:
            return False
        if field.dtype == pl.String and field.str.contains(r"^(?:[\[{]|true$|false$)|\x00").any():
            return False
    return True


def _has_coerced(table: pl.DataFrame, places: Places, block: bytes) -> bool:
    """Polars makes a string of any value, and NUL of half a surrogate pair."""
    tests = []
    for role, name in ((role, name) for role, names in places.items() for name in names):
        if table.schema[name] == pl.String:
            cells, number = table[name], r"-?\d+[.eE]" if role in IDS else r"-?\d"
            initials = cells.cast(pl.Binary).bin.get(0, null_on_oob=True)
            odd = cells.filter(initials.is_in(list(b"[{tf-0123456789")))
            if odd.str.contains(rf"^(?:[\[{{]|true$|false$|{number}[-+\d.eE]*$)").any():
                tests.append(rf'"{pl.escape_regex(name)}"\s*:\s*(?:[\[{{tf]|{number})')
            if b"\\" in block and cells.str.contains("\0", literal=True).any():
                return True
    return bool(tests) and bool(pl.Series([block.decode()]).str.contains("|".join(tests)).item())
