"""TREC's whitespace-separated files: runs and qrels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile
from typing import Any

import numpy as np
import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs import columns
from evalcluster.inputs.files import Blocks, unmistakable
from evalcluster.inputs.formats.delimited import Head, Header
from evalcluster.inputs.sources import Source

_SPACE = ord(" ")
_NUMBER = re.compile(r"[-+]?\.?\d[-+.\deE]*")


@dataclass(frozen=True)
class Layout:
    fields: tuple[str, ...]
    value: str  # the field with the number that matters
    value_names: tuple[str, ...]
    whole: tuple[str, ...] = ()  # fields checked only to catch shifted columns
    open_ended: bool = False  # trec_eval ignores words after a run's tag


RUN = Layout(
    ("query", "Q0", "document", "rank", "score", "tag"),
    "score",
    columns.SCORE,
    whole=("rank",),
    open_ended=True,
)
QRELS = Layout(("query", "0", "document", "grade"), "grade", columns.GRADE)
SHORT_RUN = Layout(("query", "document", "number"), "number", (*columns.SCORE, *columns.RANK))
SHORT_QRELS = Layout(("query", "document", "grade"), "grade", columns.GRADE)


def lies_under(header: Header, head: Head, layout: Layout) -> bool:
    """Whether what looks like a table's header is a comment, a title or a header in TREC's file."""

    def fits(line: str) -> bool:
        words = dict(zip(layout.fields, line.split(), strict=False))
        numbers = (words[field] for field in (*layout.whole, layout.value))
        return len(words) == len(layout.fields) and all(map(_NUMBER.fullmatch, numbers))

    below = (line for n, line in head if n > header.line and not line.startswith("#"))
    lines = list(dropwhile(lambda line: not fits(line), below))
    if not lines or not all(map(fits, lines)):
        return False
    names = header.names
    if header.separator != "\t" or len(names) == 1:
        return len(names) == 1 or not all(header.separator in line for line in lines)
    if len(names) != len(layout.fields) or _places(names, layout) != _wanted(layout):
        return False
    second, tag = (columns.place(part, columns.RUNS, {}) for part in (names[1:2], names[5:]))
    return not second and tag.keys() <= {"system", "variant"}


def _wanted(layout: Layout) -> list[int]:
    return [layout.fields.index(name) for name in ("query", "document", layout.value)]


def _places(names: list[str], layout: Layout) -> list[int | None]:
    known = ((*columns.QUERY_ID, "query"), (*columns.DOC_ID, "doc", "document"), layout.value_names)
    return [columns.position(names, kind) for kind in known]


def read(
    source: Source, blocks: Blocks, layout: Layout, with_tag: bool = False
) -> Iterator[pl.DataFrame]:
    """Columns line, query_id, doc_id and the layout's value."""
    for first, block in blocks:
        data = block.replace(b"\t", b" ")
        frame = _plain(first, data, layout)
        if frame is None:
            frame = _checked(source, first, data, layout)
        kept = {"line": frame["line"], "query_id": frame["query"], "doc_id": frame["document"]}
        kept[layout.value] = frame[layout.value] + 0.0  # -0.0 becomes 0.0
        yield pl.DataFrame(kept | ({"tag": frame["tag"]} if with_tag else {}))


def _plain(first: int, data: bytes, layout: Layout) -> pl.DataFrame | None:
    """The usual file: single spaces, and nothing but data. None if it needs a closer look."""
    numbers = dict.fromkeys(layout.whole, pl.Int32) | {layout.value: pl.Float64}
    try:
        frame = _fields(first, data, schema=dict.fromkeys(layout.fields, pl.String) | numbers)
    except pl.exceptions.PolarsError:
        return None
    has_gaps = any(cells.has_nulls() for cells in frame)
    has_comments = b"#" in data and frame["query"].str.starts_with("#").any()
    return None if has_gaps or has_comments or frame[layout.value].is_nan().any() else frame


def _checked(source: Source, first: int, data: bytes, layout: Layout) -> pl.DataFrame:
    codes = np.frombuffer(data, np.uint8)
    if data.startswith(b" ") or ((codes[1:] == _SPACE) & (codes[:-1] <= _SPACE)).any():
        data = re.sub(rb"(?m)^ ", b"", re.sub(b" {2,}", b" ", data))
    frame = _fields(
        first,
        data,
        schema=dict.fromkeys([*layout.fields, "extra"], pl.String),
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
    )
    if first == 1:
        frame = frame[_header_lines(frame, source, layout) :]
    frame = frame.filter(~frame["query"].str.starts_with("#"))  # null for a blank line
    parsed = frame[layout.value].cast(pl.Float64, strict=False)
    _check(frame.with_columns(parsed=parsed), source, layout)
    return frame.with_columns(parsed)


def _fields(first: int, data: bytes, **options: Any) -> pl.DataFrame:
    data, options["skip_lines"] = unmistakable(data)
    rows = pl.read_csv(data, has_header=False, separator=" ", quote_char=None, **options)
    return rows.with_row_index("line", first)


def _header_lines(frame: pl.DataFrame, source: Source, layout: Layout) -> int:
    """How many lines a header takes, with any title above it."""
    wanted = _wanted(layout)
    for line, *row in frame.head(columns.HEADER_WITHIN).iter_rows():
        names = [name or "" for name in row]
        if names[0].startswith("#"):
            continue
        if re.fullmatch(r"[-+.\de]+", names[wanted[-1]]):
            break  # data has begun
        found = _places(names, layout)
        if found == wanted:
            return int(line)
        if None not in found:
            raise SetupError(
                f"{source.at(line)}: the header's columns are not in TREC's order "
                f"({' '.join(layout.fields)}). Reorder them."
            )
    return 0


def _check(frame: pl.DataFrame, source: Source, layout: Layout) -> None:
    def number(field: str) -> pl.Expr:
        return pl.col(field).cast(pl.Float64, strict=False)

    last, surplus = layout.fields[-1], pl.col("extra").is_not_null()
    if layout.open_ended:
        # A number where the tag belongs means that a space in an id shifted the fields.
        surplus &= number(last).is_not_null()
    faults = {
        "count": pl.col(last).is_null() | surplus,
        **{field: (number(field) % 1 != 0).fill_null(True) for field in layout.whole},
        layout.value: pl.col("parsed").is_nan().fill_null(True),
    }
    bad = frame.filter(pl.any_horizontal(faults.values())).head(1)
    if bad.is_empty():
        return
    row = bad.row(0, named=True)
    fault = next(name for name, test in faults.items() if bad.select(test).item())
    where, shape = source.at(row["line"]), " ".join(layout.fields)
    if fault != "count":
        kind = "a whole number" if fault in layout.whole else "a number such as 2 or 0.75"
        raise SetupError(
            f"{where}: the {fault} is {row[fault][:40]!r}, not {kind}. The fields are {shape}, "
            "and ids cannot hold spaces."
        )
    found = sum(row[field] is not None for field in layout.fields)
    remedy = "Ids cannot hold spaces." if row["extra"] else "Separate fields by spaces or tabs."
    raise SetupError(
        f"{where}: expected {len(layout.fields)} fields ({shape}), "
        f"found {'more' if row['extra'] else found}. {remedy}"
    )
