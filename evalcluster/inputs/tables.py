"""Reads a table in any format into frames with a column for each role."""

from importlib import import_module

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs.cells import Frames, from_batches
from evalcluster.inputs.columns import Shape
from evalcluster.inputs.formats import FORMATS, trec
from evalcluster.inputs.lists import one_row_per_result
from evalcluster.inputs.sources import Source

# What to do with a file that has no reader, and that would make no sense as text.
_REMEDY_BY_ENDING = {
    **dict.fromkeys(("xlsx", "xls", "ods", "numbers"), "Save it as CSV UTF-8."),
    **dict.fromkeys(("zip", "tar", "tgz", "7z"), "Unpack it first."),
}


def read_table(source: Source, shape: Shape) -> Frames:
    """Yields a table a part at a time, with `line` and those of the shape's roles that it has."""
    if source.frame is not None:
        yield from from_batches([source.frame], source, shape)
        return
    if source.ending not in FORMATS and (remedy := _REMEDY_BY_ENDING.get(source.ending)):
        raise SetupError(f"{source.shown}: .{source.ending} files are not read. {remedy}")
    reader = import_module(f"evalcluster.inputs.formats.{source.format.reader}")
    yield from reader.read(source, shape)


def read_whole(source: Source, shape: Shape) -> pl.DataFrame:
    """Returns a whole table. A list of results becomes a row for each, with its `position`."""
    frames = [
        one_row_per_result(frame, source) if shape.list_roles else frame
        for frame in read_table(source, shape)
        if frame.height
    ]
    if not frames:
        fields = " ".join(trec.LAYOUTS[shape].fields) if shape in trec.LAYOUTS else "id<TAB>text"
        raise SetupError(f"{source.shown}: is empty. Expected lines of {fields}.")
    return frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal_relaxed")
