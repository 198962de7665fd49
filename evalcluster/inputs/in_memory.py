"""Makes sources of a caller's dictionaries, records and data frames, to be read like files."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs.cells import convert_cells, from_batches
from evalcluster.inputs.columns import TAG, Shape
from evalcluster.inputs.data_frames import to_polars
from evalcluster.inputs.files import locate
from evalcluster.inputs.records import from_value
from evalcluster.inputs.sources import Source


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def source_of(name: str, value: Any, shape: Shape) -> Source:
    """Returns the source for a path from the current folder, or for a value held under `name`."""
    if is_path(value):
        return Source(locate(Path.cwd(), os.fspath(value)))
    return in_memory_source(name, value, shape, {})


def in_memory_source(name: str, data: Any, shape: Shape, settings: Mapping[str, Any]) -> Source:
    """Returns a source with a copy of `data`, which is read now so that a fault shows at once."""
    source = Source(name, name, settings, pl.DataFrame())
    rows = _read(to_polars(data, name), source, shape)
    if rows.is_empty():
        raise SetupError(f"{name}: is empty.")

    # From here on the columns go by the names of their roles, so the settings must say so too.
    # Tags get their own names back. Those could be any role's, so then every role is assigned.
    present = {role for role in shape.roles if role in rows.columns}
    assigned = [role for role in shape.roles if shape.has_tags or role in settings]
    settings = {**settings, **{role: role if role in present else "" for role in assigned}}
    tag_names = {
        column: column.removeprefix(TAG)
        for column in rows.columns
        if column.removeprefix(TAG) not in present
    }
    frame = rows.drop("line").rename(tag_names, strict=False)
    frame = frame.rename({"number": "rank_or_score"}, strict=False)
    return replace(source, settings=settings, frame=frame)


def _read(data: Any, source: Source, shape: Shape) -> pl.DataFrame:
    try:
        if isinstance(data, pl.DataFrame):
            return next(from_batches([data], source, shape), pl.DataFrame())
        return convert_cells(from_value(data, source, shape), source, shape.list_roles)
    except UnicodeError as error:
        raise SetupError(
            f"{source.location}: holds a string that is not valid Unicode ({error})."
        ) from None
