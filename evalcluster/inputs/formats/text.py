"""Tells from how a text file starts whether it is JSON, TREC's or delimited, and reads it so."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain

from evalcluster.errors import SetupError
from evalcluster.inputs import columns, files
from evalcluster.inputs.cells import Frames, convert_frames
from evalcluster.inputs.columns import Shape
from evalcluster.inputs.files import Blocks
from evalcluster.inputs.formats import delimited, headers, json_files, topics, trec
from evalcluster.inputs.records import from_records
from evalcluster.inputs.sources import Source

_START_CHARACTERS = 1 << 20  # how much of a file is looked at to tell its format
# Beside the roles, the settings that only a delimited file can have.
_DELIMITED_SETTINGS = ("header", "decimal", "quoted")


def read(source: Source, shape: Shape) -> Frames:
    """Yields the file's rows."""
    later_chunks = files.read_chunks(source)
    first_chunk = next(later_chunks, "")
    if not first_chunk:
        return iter(())
    chunks = chain([first_chunk], later_chunks)
    start = first_chunk[:_START_CHARACTERS]
    if re.match(r"\s*```", start):
        raise SetupError(f"{source.shown}: starts with a code fence. Delete the ``` lines.")
    if not first_chunk.isspace() and json_files.is_json(source, start):
        return convert_frames(json_files.read(source, start, chunks, shape), source, shape)
    if shape is columns.QUERIES and topics.is_topics(start):
        records = topics.read_topics(source, files.join_chunks(chunks, source))
        return convert_frames([from_records(records, source, shape)], source, shape)
    return _read_trec_or_delimited(source, start, files.line_blocks(chunks, source), shape)


def _read_trec_or_delimited(source: Source, start: str, blocks: Blocks, shape: Shape) -> Frames:
    head = headers.first_lines(start)
    header = headers.find_header(head, source, shape) if head else None
    is_csv = source.ending == "csv" and re.search("[,;]", start) is not None
    has_table_settings = not source.settings.keys().isdisjoint({*shape.roles, *_DELIMITED_SETTINGS})
    layout = trec.LAYOUTS.get(shape)

    if layout and header and not has_table_settings and trec.is_trec_below(header, head, layout):
        with_tag = shape is columns.RUNS and trec.calls_tag_a_system(header)
        return trec.read(source, blocks, layout, with_tag=with_tag)
    if layout and not header and not is_csv:
        head = [(number, line) for number, line in head if not line.startswith("#")]
        lines = [line for _, line in head]
        # Three fields between tabs are read as a table, because their ids may hold spaces.
        if _usual_width(line.strip().split("\t") for line in lines) != 3:
            if _usual_width(line.split() for line in lines) == 3:
                layout = trec.THREE_FIELD_LAYOUTS[shape]
            return trec.read(source, blocks, layout)
    if header is None:
        header = headers.default_header(head or [(1, " ")], source, shape)
    return convert_frames(delimited.read(source, blocks, header, shape), source, shape)


def _usual_width(rows: Iterable[list[str]]) -> int:
    """Returns the most common number of fields in the rows, or 0 if there are none."""
    widths = Counter(map(len, rows))
    return widths.most_common(1)[0][0] if widths else 0
