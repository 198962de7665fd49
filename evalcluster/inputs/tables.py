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
from evalcluster.inputs.sources import Source

Frames = Iterator[pl.DataFrame]

_TREC = {columns.RUNS: (trec.RUN, trec.SHORT_RUN), columns.LABELS: (trec.QRELS, trec.SHORT_QRELS)}
_OTHER_FORMATS = {
    **dict.fromkeys(("xlsx", "xls", "ods", "numbers"), "Save it as CSV UTF-8."),
    **dict.fromkeys(("zip", "tar", "tgz", "7z"), "Unpack it first."),
}
_ROWS_AT_ONCE = 20_000


def read_table(source: Source, shape: Shape) -> Frames:
    """Streams a table. Every frame has `line`, and those of the shape's roles that were found."""
    kind = source.ending
    if kind in _OTHER_FORMATS:
        raise SetupError(f"{source.shown}: .{kind} files are not read. {_OTHER_FORMATS[kind]}")
    if (held := source.frame) is not None:
        frames = _from_frames(iter([held]), source, shape)
    elif kind in ("parquet", "pq"):
        frames = _from_frames(_parquet(source, shape), source, shape)
    elif kind == "lz4" and (packed := _ranx_lz4(source)) is not None:
        frames = iter([from_value(packed, source, shape)])
    else:
        yield from _from_text(source, shape)
        return
    yield from _typed(frames, source, shape)


def read_whole(source: Source, shape: Shape) -> pl.DataFrame:
    """Lists of results are unpacked into rows, which have a `position`."""
    frames = [
        one_row_each(frame, source) if shape.lists else frame
        for frame in read_table(source, shape)
        if frame.height
    ]
    if not frames:
        fields = _TREC[shape][0].fields if shape in _TREC else ("id<TAB>text",)
        raise SetupError(f"{source.shown}: is empty. Expected lines of {' '.join(fields)}.")
    return frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal_relaxed")


def _typed(frames: Frames, source: Source, shape: Shape) -> Frames:
    return (typed(frame, source, shape.lists) for frame in frames if frame.height)


def _from_text(source: Source, shape: Shape) -> Frames:
    pieces = files.pieces(source)
    first = next(pieces, "")
    text, start = chain([first], pieces), first[: 1 << 20]
    if not first:
        return iter(())
    if re.match(r"\s*```", start):
        raise SetupError(f"{source.shown}: starts with a code fence. Delete the ``` lines.")
    if not first.isspace() and json_files.is_json(source, start):
        if json_files.has_lines(source, start):
            frames = json_files.read_lines(source, files.blocks(source, text), shape)
        else:
            value = json_files.parse(files.read_text(source, text), source.location)
            frames = iter([from_value(value, source, shape)])
        return _typed(frames, source, shape)
    if shape is columns.QUERIES and topics.is_topics(start):
        records = topics.read_topics(source, files.read_text(source, text))
        return _typed(iter([from_records(records, source, shape)]), source, shape)

    blocks = files.blocks(source, text)
    head = delimited.head_of(start)
    header = delimited.find_header(head, source, shape) if head else None
    is_csv = source.ending == "csv" and re.search("[,;]", start)
    is_told = source.settings.keys() & {*shape.roles, "header", "decimal", "quoted"}
    if header and shape in _TREC and not is_told and trec.lies_under(header, head, _TREC[shape][0]):
        with_tag = shape is columns.RUNS and "system" in columns.place(header.names[5:], shape, {})
        return trec.read(source, blocks, _TREC[shape][0], with_tag)
    if header is None and shape in _TREC and not is_csv:
        rows = [line for _, line in head if not line.startswith("#")]
        if not rows or _usual([len(row.strip().split("\t")) for row in rows]) != 3:
            is_short = bool(rows) and _usual([len(row.split()) for row in rows]) == 3
            return trec.read(source, blocks, _TREC[shape][is_short])
        head = [(number, line) for number, line in head if line in rows]
    if header is None:
        header = delimited.bare_header(head or [(1, " ")], source, shape)
    return _typed(delimited.read(source, blocks, header, shape), source, shape)


def _usual(widths: list[int]) -> int:
    return Counter(widths).most_common(1)[0][0]


def _from_frames(frames: Frames, source: Source, shape: Shape) -> Frames:
    first = 1
    for frame in frames:
        if frame.height:
            places = columns.require(frame.columns, shape, source, source.shown)
            lines = pl.int_range(first, first + frame.height, eager=True)
            yield named(frame, lines, places, shape)
            first += frame.height


def _parquet(source: Source, shape: Shape) -> Frames:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with files.opened(source.location) as file:
        try:
            is_packed = not source.location.lower().endswith(source.ending)
            data = _unpacked(source.location, file) if is_packed else file
            table = pq.ParquetFile(data)
            about, names = table.metadata, table.schema_arrow.names
            size = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
            files.limit_unpacking(
                source.location, size + 8 * about.num_rows, data.seek(0, io.SEEK_END)
            )
            places = columns.require(names, shape, source, source.shown)
            wanted = None if shape.has_tags else list(dict.fromkeys(chain(*places.values())))
            for batch in table.iter_batches(_ROWS_AT_ONCE, columns=wanted):
                yield pl.DataFrame(batch)
        except (pa.ArrowException, pl.exceptions.PolarsError, UnicodeError) as error:
            raise SetupError(f"{source.shown}: not valid Parquet ({error}).") from None


def _unpacked(location: str, file: Any) -> io.BytesIO:
    size, data = file.seek(0, io.SEEK_END), io.BytesIO()
    file.seek(0)
    stream = files.unpacking(file, location)
    while block := stream.read(1 << 22):
        data.write(block)
        files.limit_unpacking(location, data.tell(), size)
    data.seek(0)
    return data


def _ranx_lz4(source: Source) -> Any:
    """ranx saves a dictionary as CBOR, packed twice."""
    import cbor2

    with files.opened(source.location) as file:
        once = _unpacked(source.location, file)
        if once.read(4) != b"\x04\x22\x4d\x18":
            return None
        try:
            return cbor2.load(_unpacked(source.location, once), max_depth=200)
        except cbor2.CBORDecodeError as error:
            raise SetupError(f"{source.shown}: not a file that ranx saved ({error}).") from None
