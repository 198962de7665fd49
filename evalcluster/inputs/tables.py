"""The one reader of tables: any format in, frames with a column for each role out."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs import columns, files
from evalcluster.inputs.cells import named, typed
from evalcluster.inputs.columns import Shape
from evalcluster.inputs.formats import delimited, json_files, topics, trec
from evalcluster.inputs.lists import one_row_each
from evalcluster.inputs.records import from_records, from_value
from evalcluster.inputs.sources import ending, frame_of, hints, shown

Frames = Iterator[pl.DataFrame]

_TREC = {columns.RUNS: (trec.RUN, trec.SHORT_RUN), columns.LABELS: (trec.QRELS, trec.SHORT_QRELS)}
_OTHER_FORMATS = {
    **dict.fromkeys(("xlsx", "xls", "ods", "numbers"), "Save it as CSV UTF-8."),
    **dict.fromkeys(("zip", "tar", "tgz", "7z"), "Unpack it first."),
}
_ROWS_AT_ONCE = 20_000


def read_table(location: str, shape: Shape) -> Frames:
    """Streams a table. Every frame has `line`, and those of the shape's roles that were found."""
    kind = ending(location)
    if kind in _OTHER_FORMATS:
        raise SetupError(f"{shown(location)}: .{kind} files are not read. {_OTHER_FORMATS[kind]}")
    if (held := frame_of(location)) is not None:
        frames = _from_frames(iter([held]), location, shape)
    elif kind in ("parquet", "pq"):
        frames = _from_frames(_parquet(location, shape), location, shape)
    elif kind == "lz4" and (packed := _ranx_lz4(location)) is not None:
        frames = iter([from_value(packed, location, shape)])
    else:
        yield from _from_text(location, shape)
        return
    yield from _typed(frames, location, shape)


def read_whole(location: str, shape: Shape) -> pl.DataFrame:
    """Lists of results are unpacked into rows, which have a `position`."""
    frames = [
        one_row_each(frame, location) if shape.lists else frame
        for frame in read_table(location, shape)
        if frame.height
    ]
    if not frames:
        fields = _TREC[shape][0].fields if shape in _TREC else ("id<TAB>text",)
        raise SetupError(f"{shown(location)}: is empty. Expected lines of {' '.join(fields)}.")
    return frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal_relaxed")


def _typed(frames: Frames, location: str, shape: Shape) -> Frames:
    return (typed(frame, location, shape.lists) for frame in frames if frame.height)


def _from_text(location: str, shape: Shape) -> Frames:
    pieces = files.pieces(location)
    first = next(pieces, "")
    text, start = chain([first], pieces), first[: 1 << 20]
    if not first:
        return iter(())
    if re.match(r"\s*```", start):
        raise SetupError(f"{shown(location)}: starts with a code fence. Delete the ``` lines.")
    if not first.isspace() and json_files.is_json(location, start):
        if json_files.has_lines(location, start):
            frames = json_files.read_lines(location, files.blocks(location, text), shape)
        else:
            value = json_files.parse(files.whole(location, text), location)
            frames = iter([from_value(value, location, shape)])
        return _typed(frames, location, shape)
    if shape is columns.QUERIES and topics.is_topics(start):
        records = topics.read_topics(location, files.whole(location, text))
        return _typed(iter([from_records(records, location, shape)]), location, shape)

    blocks = files.blocks(location, text)
    head = delimited.head_of(start)
    header = delimited.find_header(head, location, shape) if head else None
    is_csv = ending(location) == "csv" and re.search("[,;]", start)
    is_told = hints(location).keys() & {*shape.roles, "header", "decimal", "quoted"}
    if header and shape in _TREC and not is_told and trec.lies_under(header, head, _TREC[shape][0]):
        with_tag = shape is columns.RUNS and "system" in columns.place(header.names[5:], shape, "")
        return trec.read(location, blocks, _TREC[shape][0], with_tag)
    if header is None and shape in _TREC and not is_csv:
        rows = [line for _, line in head if not line.startswith("#")]
        if not rows or _usual([len(row.strip().split("\t")) for row in rows]) != 3:
            is_short = bool(rows) and _usual([len(row.split()) for row in rows]) == 3
            return trec.read(location, blocks, _TREC[shape][is_short])
        head = [(number, line) for number, line in head if line in rows]
    if header is None:
        header = delimited.bare_header(head or [(1, " ")], location, shape)
    return _typed(delimited.read(location, blocks, header, shape), location, shape)


def _usual(widths: list[int]) -> int:
    return Counter(widths).most_common(1)[0][0]


def _from_frames(frames: Frames, location: str, shape: Shape) -> Frames:
    first = 1
    for frame in frames:
        if frame.height:
            places = columns.require(frame.columns, shape, location, shown(location))
            lines = pl.int_range(first, first + frame.height, eager=True)
            yield named(frame, lines, places, shape)
            first += frame.height


def _parquet(location: str, shape: Shape) -> Frames:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with files.opened(location) as file:
        try:
            is_packed = not location.lower().endswith(ending(location))
            source = _unpacked(location, file) if is_packed else file
            table = pq.ParquetFile(source)
            about, names = table.metadata, table.schema_arrow.names
            size = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
            files.limit_unpacking(location, size + 8 * about.num_rows, source.seek(0, io.SEEK_END))
            places = columns.require(names, shape, location, shown(location))
            wanted = None if shape.has_tags else list(dict.fromkeys(chain(*places.values())))
            for batch in table.iter_batches(_ROWS_AT_ONCE, columns=wanted):
                yield pl.DataFrame(batch)
        except (pa.ArrowException, pl.exceptions.PolarsError, UnicodeError) as error:
            raise SetupError(f"{shown(location)}: not valid Parquet ({error}).") from None


def _unpacked(location: str, file: Any) -> io.BytesIO:
    size, data = file.seek(0, io.SEEK_END), io.BytesIO()
    file.seek(0)
    stream = files.unpacking(file, location)
    while block := stream.read(1 << 22):
        data.write(block)
        files.limit_unpacking(location, data.tell(), size)
    data.seek(0)
    return data


def _ranx_lz4(location: str) -> Any:
    """ranx saves a dictionary as CBOR, packed twice."""
    import cbor2

    with files.opened(location) as file:
        once = _unpacked(location, file)
        if once.read(4) != b"\x04\x22\x4d\x18":
            return None
        try:
            return cbor2.load(_unpacked(location, once), max_depth=200)
        except cbor2.CBORDecodeError as error:
            raise SetupError(f"{shown(location)}: not a file that ranx saved ({error}).") from None
