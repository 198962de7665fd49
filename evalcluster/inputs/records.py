"""TSV and JSON Lines files of texts, streamed as (line, id, title, text)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from pydantic_core import from_json

from evalcluster.errors import SetupError, examples
from evalcluster.inputs import columns
from evalcluster.inputs.files import at, lines

Record = tuple[int, str, str, str, dict[str, Any]]
Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True, eq=False)
class Names:
    id: tuple[str, ...]
    text: tuple[str, ...]
    title: tuple[str, ...] = ()


QUERIES = Names(columns.QUERY_KEY, columns.QUERY_TEXT)
DOCUMENTS = Names(columns.DOC_KEY, columns.DOC_TEXT, columns.DOC_TITLE)


def records(location: str, names: Names) -> Iterator[Record]:
    rest = lines(location)
    head = list(islice(rest, columns.HEADER_WITHIN))
    is_json = re.search(r"(?i)\.(jsonl?|ndjson)(\.gz)?$", location)
    if is_json or (head and head[0][1].startswith('{"')):
        return _json_lines(chain(head, rest), location, names)
    for index, (_, line) in enumerate(head):
        header = tuple(line.split("\t"))
        if places := _places(header, names):
            return _table(chain(head[index + 1 :], rest), location, header, places)
    return _table(chain(head, rest), location, ("id", "text"), (0, None, 1))


@lru_cache(maxsize=256)
def _places(keys: tuple[str, ...], names: Names) -> tuple[int, int | None, int] | None:
    """Where the id, the title and the text are among `keys`."""
    key, title, text = (columns.position(keys, k) for k in (names.id, names.title, names.text))
    return None if key is None or text is None else (key, title, text)


def _table(
    rows: Lines, location: str, header: tuple[str, ...], places: tuple[int, int | None, int]
) -> Iterator[Record]:
    key, title, text = places
    # Tabs belong to the text only where it is the last column.
    splits = len(header) - 1 if text == len(header) - 1 else -1
    for number, line in rows:
        cells = line.split("\t", splits)
        cells[-1] = cells[-1].rstrip("\t")  # empty columns that a spreadsheet kept
        if len(cells) != len(header):
            raise SetupError(
                f"{at(location, number)}: expected {len(header)} fields separated by tabs "
                f"({' '.join(header)}), found {len(cells)}. Save the file as tab-separated, one "
                "text to a line, or as JSON Lines."
            )
        if '"' in line:
            cells = [_unquoted(cell, always=cells[key].startswith('"')) for cell in cells]
        yield (
            number,
            _id(cells[key], location, number),
            "" if title is None else cells[title],
            cells[text],
            {name: cells[n] for n, name in enumerate(header) if n not in places},
        )


def _unquoted(cell: str, always: bool) -> str:
    # Spreadsheets wrap a cell and double the quotes in it. Any other quote is the user's own.
    if re.fullmatch(r'"(?:[^"]|"")*+"', cell) and (always or re.search(r'["\t,;]', cell[1:-1])):
        return cell[1:-1].replace('""', '"')
    return cell


def _json_lines(rows: Lines, location: str, names: Names) -> Iterator[Record]:
    for number, line in rows:
        try:
            item = from_json(line, cache_strings="keys")
        except ValueError as error:
            reason = str(error).replace("line 1 ", "")
            raise SetupError(
                f"{at(location, number)}: not valid JSON ({reason}). Expected one object a line."
            ) from None
        if not isinstance(item, dict):
            raise SetupError(f"{at(location, number)}: expected one JSON object a line.")
        places = _places(tuple(item), names)
        if places is None:
            raise SetupError(
                f'{at(location, number)}: expected the keys "id" and "text", '
                f"found {examples(item, 6) or 'none'}. Rename them."
            )
        values = list(item.values())
        key, title, text = places
        yield (
            number,
            _id(values[key], location, number),
            "" if title is None else _text(values[title], location, number),
            _text(values[text], location, number),
            {name: values[n] for n, name in enumerate(item) if n not in places},
        )


def _id(value: Any, location: str, number: int) -> str:
    if type(value) in (str, int) and (key := str(value).strip()):
        return key
    raise SetupError(
        f"{at(location, number)}: the id is {repr(value)[:40]}. Give a string or a whole number."
    )


def _text(value: Any, location: str, number: int) -> str:
    if isinstance(value, str):
        return value
    if value is None or value != value:  # pandas writes an empty cell as NaN
        return ""
    if type(value) in (int, float):
        return str(value)
    raise SetupError(
        f"{at(location, number)}: a title or text is {repr(value)[:40]}. Give a string."
    )
