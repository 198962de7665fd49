"""JSON, as one value or as JSON Lines.

Polars reads JSON Lines many times faster than Python, but it converts what it does not expect in
place of refusing it. So a block goes to Polars first, and to Python if the outcome is in doubt.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import jiter
import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs import files
from evalcluster.inputs.cells import Frames, select_roles
from evalcluster.inputs.columns import ID_ROLES, NUMBER_ROLES, RESULT, Shape
from evalcluster.inputs.records import from_records, from_value
from evalcluster.inputs.roles import RoleColumns, find_columns, missing_role, require_columns
from evalcluster.inputs.sources import Source
from evalcluster.inputs.values import WRAPPER_KEYS

# A block's keys and types are taken from this many lines at its start, within this many bytes.
_SAMPLE_LINES = 50
_SAMPLE_BYTES = 1 << 18
_SAMPLE_ITEMS = 3  # of each list in those lines
_OPTIONAL_ITEM_ROLES = ("title", "score")


def is_json(source: Source, start: str) -> bool:
    """Returns whether a file is JSON or JSON Lines, by its name or by how it starts."""
    if source.ending in ("json", "jsonl", "ndjson"):
        return True
    return bool(re.match(r'\s*(\[\s*)?\{\s*"', start))


def read(source: Source, start: str, chunks: Iterable[str], shape: Shape) -> Frames:
    """Yields the file's rows, with a column for each role."""
    if _is_json_lines(source, start):
        for first_line, block in files.line_blocks(chunks, source):
            yield _read_block(source, first_line, block, shape)
        return
    text = files.join_chunks(chunks, source)
    try:
        value = parse(text)
    except ValueError as error:
        raise SetupError(f"{source.shown}: not valid JSON ({_reason(error)}).") from None
    del text  # it may be a gigabyte
    yield from_value(value, source, shape)


def _is_json_lines(source: Source, start: str) -> bool:
    """Returns whether a file has an object on each line. Its content counts before its name."""
    first, _, rest = start.lstrip().partition("\n")
    if first.startswith("[") or first.strip() == "{":
        return False
    has_second_object = first.rstrip().endswith("}") and rest.lstrip().startswith("{")
    return has_second_object or source.ending in ("jsonl", "ndjson")


def parse(text: str) -> Any:
    """Returns a JSON text's value. Raises ValueError if it is not valid, or repeats a key."""
    return jiter.from_json(text.encode(), cache_mode="keys", catch_duplicate_keys=True)


def _reason(error: ValueError) -> str:
    return str(error)[:200].replace("recursion limit exceeded", "nested past the limit of 200")


def _read_block(source: Source, first_line: int, block: bytes, shape: Shape) -> pl.DataFrame:
    if not shape.has_tags:  # Polars needs all the keys beforehand, and any line may bring a new tag
        with suppress(pl.exceptions.PolarsError, ValueError):
            if (rows := _read_with_polars(source, first_line, block, shape)) is not None:
                return rows
    return from_records(_parse_lines(source, first_line, block.decode()), source, shape)


def _parse_lines(source: Source, line: int, block: str) -> Iterator[tuple[int, Any]]:
    """Yields the number and the value of each line that is not blank."""
    for match in re.finditer(r"(\s*)([^\n]*)", block):
        blanks, text = match.groups()
        line += blanks.count("\n")
        if not text:
            continue
        try:
            value = jiter.from_json(text.encode(), cache_mode="keys")
        except ValueError as error:
            reason = _reason(error).replace("line 1 ", "")
            raise SetupError(
                f"{source.at(line)}: not valid JSON ({reason}). Expected one object a line."
            ) from None
        yield line, value


def _read_with_polars(
    source: Source, first_line: int, block: bytes, shape: Shape
) -> pl.DataFrame | None:
    """Reads a block whose lines are all like its first ones. Returns None if they may not be."""
    sample = _parse_sample(block)
    if not sample or not all(isinstance(record, dict) for record in sample):
        return None
    keys = _keys_of(sample)
    role_columns = find_columns(keys, shape, source.settings)
    if missing_role(role_columns, shape):
        return None
    require_columns(keys, shape, source, source.at(first_line))
    schema = _infer_schema(sample, role_columns, shape)
    # A role may first appear further down than the sample.
    unseen = [role for role in shape.roles if role not in role_columns and role not in keys]
    table = pl.read_ndjson(block, schema={**dict.fromkeys(unseen, pl.String), **schema})
    if any(table[role].null_count() < table.height for role in unseen):
        return None
    required = [
        name for group in shape.required for role in group for name in role_columns.get(role, [])
    ]
    if any(table[name].has_nulls() for name in required):
        return None
    if _has_coerced_cells(table, role_columns, block):
        return None
    if any(_has_coerced_items(table[name]) for name, dtype in schema.items() if dtype == pl.List):
        return None
    lines = pl.int_range(first_line, first_line + table.height, eager=True)
    if table.height != files.count_lines(block):  # Polars skips blank lines
        lines = pl.read_lines(block).to_series().str.contains(r"\S").arg_true() + first_line
    return select_roles(table, lines, role_columns, shape) if len(lines) == table.height else None


def _parse_sample(block: bytes) -> list[Any]:
    """Returns the values of a block's first lines: of one at least, however long it is."""
    *lines, _ = block[:_SAMPLE_BYTES].split(b"\n", _SAMPLE_LINES)
    if not lines:
        lines = [block[: block.index(b"\n")]]
    return [jiter.from_json(line) for line in lines if line.strip()]


def _keys_of(records: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))


def _infer_schema(
    sample: list[dict[str, Any]], role_columns: RoleColumns, shape: Shape
) -> dict[str, pl.DataType]:
    """Returns the type to read each used key as. Raises ValueError if Polars cannot read one."""
    schema: dict[str, pl.DataType] = {}
    for role, names in role_columns.items():
        for name in names:
            lists = [record[name] for record in sample if isinstance(record.get(name), list)]
            if not lists:
                schema[name] = pl.Float64() if role in NUMBER_ROLES else pl.String()
            elif role in shape.list_roles:
                schema[name] = pl.List(_infer_item_type(lists))
            else:
                raise ValueError(f"{name} holds lists")
    return schema


def _infer_item_type(lists: list[list[Any]]) -> pl.DataType:
    """Returns the type of the results in these lists: a struct for objects, or else a string."""
    items = [item for items in lists for item in items[:_SAMPLE_ITEMS] if isinstance(item, dict)]
    if not items:
        return pl.String()
    keys = _keys_of(items)
    role_columns = find_columns(keys, RESULT)
    if missing_role(role_columns, RESULT) or any(key in WRAPPER_KEYS for key in keys):
        raise ValueError("the results' ids or texts are absent, or in an inner object")
    unseen = {role: pl.String() for role in _OPTIONAL_ITEM_ROLES if role not in role_columns}
    return pl.Struct(unseen | _infer_schema(items, role_columns, RESULT))


def _has_coerced_items(lists: pl.Series) -> bool:
    """Returns whether Polars may have changed an item of these lists to fit the schema.

    It spells out as JSON an item that is not a string, and blanks one that has other keys.
    """
    items = lists.drop_nulls().explode(empty_as_null=False)
    fields = items.struct.unnest().get_columns() if items.dtype == pl.Struct else [items]
    for field in fields:
        is_absent = field.name in _OPTIONAL_ITEM_ROLES and field.null_count() == len(field)
        if field.has_nulls() and not is_absent:
            return True
        if field.dtype == pl.String and field.str.contains(r"^(?:[\[{]|true$|false$)|\x00").any():
            return True
    return False


def _has_coerced_cells(table: pl.DataFrame, role_columns: RoleColumns, block: bytes) -> bool:
    """Returns whether Polars has made a string of a value that was none, or changed a string.

    A cell that looks like a list, an object, a boolean or a number may really have been a string,
    so the block's own text decides. Half a surrogate pair becomes NUL.
    """
    patterns = []
    for role, names in role_columns.items():
        number = r"-?\d+[.eE]" if role in ID_ROLES else r"-?\d"  # an id may be a whole number
        for name in names:
            if table.schema[name] != pl.String:
                continue
            cells = table[name]
            # Looking at first bytes is much quicker than a pattern, and rules out most cells.
            first_bytes = cells.cast(pl.Binary).bin.get(0, null_on_oob=True)
            suspects = cells.filter(first_bytes.is_in(list(b"[{tf-0123456789")))
            if suspects.str.contains(rf"^(?:[\[{{]|true$|false$|{number}[-+\d.eE]*$)").any():
                patterns.append(rf'"{pl.escape_regex(name)}"\s*:\s*(?:[\[{{tf]|{number})')
            if b"\\" in block and cells.str.contains("\0", literal=True).any():
                return True
    if not patterns:
        return False
    return bool(pl.Series([block.decode()]).str.contains("|".join(patterns)).item())
