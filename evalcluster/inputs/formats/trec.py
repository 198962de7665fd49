"""TREC's runs and qrels: one result or grade a line, in fields separated by spaces or tabs."""

import re
from dataclasses import dataclass
from itertools import dropwhile
from typing import Any

import numpy as np
import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs import columns
from evalcluster.inputs.cells import Frames
from evalcluster.inputs.files import Blocks, pad_for_polars
from evalcluster.inputs.formats.headers import Head, Header
from evalcluster.inputs.roles import column_index, find_columns
from evalcluster.inputs.sources import Source

_SPACE = ord(" ")
_NUMBER = re.compile(r"[-+]?\.?\d[-+.\deE]*")


@dataclass(frozen=True)
class TrecLayout:
    """The fields of one kind of TREC file."""

    fields: tuple[str, ...]
    value: str  # the field with the number that matters
    value_names: tuple[str, ...]  # what a header may call that field
    integers: tuple[str, ...] = ()  # checked only to catch fields that are out of place
    allows_extra_words: bool = False  # trec_eval ignores words after a run's tag

    @property
    def indexes(self) -> list[int]:
        """Where the query, the document and the value stand."""
        return [self.fields.index(name) for name in ("query", "document", self.value)]

    def indexes_in(self, names: list[str]) -> list[int | None]:
        """Returns where a header names the query, the document and the value."""
        return [
            column_index(names, (*columns.QUERY_ID, "query")),
            column_index(names, (*columns.DOC_ID, "doc", "document")),
            column_index(names, self.value_names),
        ]

    def fits(self, line: str) -> bool:
        """Returns whether a line has all the fields, with numbers where they belong."""
        words = dict(zip(self.fields, line.split(), strict=False))
        if len(words) < len(self.fields):
            return False
        return all(_NUMBER.fullmatch(words[field]) for field in (*self.integers, self.value))


_RUN = TrecLayout(
    ("query", "Q0", "document", "rank", "score", "tag"),
    "score",
    columns.SCORE,
    integers=("rank",),
    allows_extra_words=True,
)
_Q0_INDEX = _RUN.fields.index("Q0")
_TAG_INDEX = _RUN.fields.index("tag")

LAYOUTS = {
    columns.RUNS: _RUN,
    columns.LABELS: TrecLayout(("query", "0", "document", "grade"), "grade", columns.GRADE),
}
THREE_FIELD_LAYOUTS = {
    columns.RUNS: TrecLayout(
        ("query", "document", "number"), "number", (*columns.SCORE, *columns.RANK)
    ),
    columns.LABELS: TrecLayout(("query", "document", "grade"), "grade", columns.GRADE),
}


def is_trec_below(header: Header, head: Head, layout: TrecLayout) -> bool:
    """Returns whether a file is TREC's, though one of its first lines looks like a table's header.

    That line may be a comment, a title, or a header with TREC's own fields.
    """
    below = (line for number, line in head if number > header.line and not line.startswith("#"))
    lines = list(dropwhile(lambda line: not layout.fits(line), below))
    if not lines or not all(map(layout.fits, lines)):
        return False
    names = header.names
    if len(names) == 1:
        return True
    if header.separator != "\t":
        return not all(header.separator in line for line in lines)
    if len(names) != len(layout.fields) or layout.indexes_in(names) != layout.indexes:
        return False
    # TREC's reader skips two fields, so neither may hold something else that a run can have.
    if find_columns([names[_Q0_INDEX]], columns.RUNS):
        return False
    return _roles_of_tag(header) <= {"system", "variant"}


def calls_tag_a_system(header: Header) -> bool:
    """Returns whether a run's header says that the tag names systems."""
    return "system" in _roles_of_tag(header)


def _roles_of_tag(header: Header) -> set[str]:
    return set(find_columns(header.names[_TAG_INDEX:], columns.RUNS))


def read(source: Source, blocks: Blocks, layout: TrecLayout, *, with_tag: bool = False) -> Frames:
    """Yields the columns line, query_id, doc_id, the layout's value and, if wanted, tag."""
    for first_line, block in blocks:
        data = block.replace(b"\t", b" ")
        fields = _read_clean(first_line, data, layout)
        if fields is None:
            fields = _read_checked(source, first_line, data, layout)
        kept = {
            "line": fields["line"],
            "query_id": fields["query"],
            "doc_id": fields["document"],
            layout.value: fields[layout.value] + 0.0,  # -0.0 becomes 0.0
        }
        if with_tag:
            kept["tag"] = fields["tag"]
        yield pl.DataFrame(kept)


def _read_clean(first_line: int, data: bytes, layout: TrecLayout) -> pl.DataFrame | None:
    """Reads the usual block, with single spaces and nothing but data. Returns None for others."""
    numbers = dict.fromkeys(layout.integers, pl.Int32) | {layout.value: pl.Float64}
    schema = dict.fromkeys(layout.fields, pl.String) | numbers
    try:
        fields = _split(first_line, data, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    has_gaps = any(cells.has_nulls() for cells in fields)
    has_comments = b"#" in data and fields["query"].str.starts_with("#").any()
    if has_gaps or has_comments or fields[layout.value].is_nan().any():
        return None
    return fields


def _read_checked(source: Source, first_line: int, data: bytes, layout: TrecLayout) -> pl.DataFrame:
    """Reads a block that may have a header, comments, blank lines, extra spaces or faults."""
    codes = np.frombuffer(data, np.uint8)
    if data.startswith(b" ") or ((codes[1:] == _SPACE) & (codes[:-1] <= _SPACE)).any():
        data = re.sub(rb"(?m)^ ", b"", re.sub(b" {2,}", b" ", data))
    fields = _split(
        first_line,
        data,
        schema=dict.fromkeys([*layout.fields, "extra"], pl.String),
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
    )
    if first_line == 1:
        fields = fields[_count_header_lines(fields, source, layout) :]
    # This drops blank lines too, whose query is null.
    fields = fields.filter(~fields["query"].str.starts_with("#"))
    values = fields[layout.value].cast(pl.Float64, strict=False)
    _check(fields.with_columns(parsed=values), source, layout)
    return fields.with_columns(values)


def _split(first_line: int, data: bytes, **options: Any) -> pl.DataFrame:
    data, padding = pad_for_polars(data)
    rows = pl.read_csv(
        data, has_header=False, separator=" ", quote_char=None, skip_lines=padding, **options
    )
    return rows.with_row_index("line", first_line)


def _count_header_lines(fields: pl.DataFrame, source: Source, layout: TrecLayout) -> int:
    """Returns how many lines a header takes, with any title above it."""
    value_index = layout.fields.index(layout.value)
    for line, *row in fields.head(columns.HEADER_WITHIN).iter_rows():
        names = [name or "" for name in row]
        if names[0].startswith("#"):
            continue
        if re.fullmatch(r"[-+.\de]+", names[value_index]):
            break  # the data has begun
        indexes = layout.indexes_in(names)
        if indexes == layout.indexes:
            return int(line)
        if None not in indexes:
            raise SetupError(
                f"{source.at(line)}: the header's columns are not in TREC's order "
                f"({' '.join(layout.fields)}). Reorder them."
            )
    return 0


def _check(fields: pl.DataFrame, source: Source, layout: TrecLayout) -> None:
    """Refuses the first line with the wrong number of fields, or a word in place of a number."""

    def number(field: str) -> pl.Expr:
        return pl.col(field).cast(pl.Float64, strict=False)

    last = layout.fields[-1]
    has_too_many = pl.col("extra").is_not_null()
    if layout.allows_extra_words:
        # A number where the tag belongs means that a space in an id has moved the later fields.
        has_too_many &= number(last).is_not_null()
    faults = {
        "count": pl.col(last).is_null() | has_too_many,
        **{field: (number(field) % 1 != 0).fill_null(True) for field in layout.integers},
        layout.value: pl.col("parsed").is_nan().fill_null(True),
    }
    bad = fields.filter(pl.any_horizontal(faults.values())).head(1)
    if bad.height:
        fault = next(name for name, test in faults.items() if bad.select(test).item())
        row = bad.row(0, named=True)
        raise SetupError(f"{source.at(row['line'])}: {_describe_fault(fault, row, layout)}")


def _describe_fault(fault: str, row: dict[str, Any], layout: TrecLayout) -> str:
    """Returns the message for a line. `fault` is "count", or the field that is not a number."""
    names = " ".join(layout.fields)
    if fault != "count":
        wanted = "a whole number" if fault in layout.integers else "a number such as 2 or 0.75"
        return (
            f"the {fault} is {row[fault][:40]!r}, not {wanted}. The fields are {names}, "
            "and ids cannot hold spaces."
        )
    expected = f"expected {len(layout.fields)} fields ({names})"
    if row["extra"]:
        return f"{expected}, found more. Ids cannot hold spaces."
    count = sum(row[field] is not None for field in layout.fields)
    return f"{expected}, found {count}. Separate fields by spaces or tabs."
