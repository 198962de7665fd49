"""A caller's own values and data frames, held in memory in place of files."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs.cells import typed
from evalcluster.inputs.columns import TAG, Shape
from evalcluster.inputs.files import locate
from evalcluster.inputs.records import from_value
from evalcluster.inputs.sources import Source
from evalcluster.inputs.tables import read_table


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def source_of(name: str, value: Any, shape: Shape) -> Source:
    """Returns the source for a path from the current folder, or for a value held under `name`."""
    if is_path(value):
        return Source(locate(Path.cwd(), os.fspath(value)))
    return hold(name, value, shape)


def hold(name: str, data: Any, shape: Shape, hints: Mapping[str, Any] | None = None) -> Source:
    """A caller's dictionary, records or data frame, as a source that is read like a file."""
    source = Source(name, name, hints or {}, pl.DataFrame())
    if type(data).__module__.startswith("pandas"):
        if data.ndim == 1 and data.index.has_duplicates:
            repeated = data.index[data.index.duplicated()][0]
            raise SetupError(
                f"{name}: the index gives the ids, and repeats {repeated}. "
                "Give each its own id, as with reset_index(drop=True)."
            )
        data = data.to_dict() if data.ndim == 1 else _from_pandas(data)
    elif isinstance(data, pl.LazyFrame):
        data = data.collect()
    elif hasattr(data, "__arrow_c_stream__") and not isinstance(data, pl.Series):
        data = pl.DataFrame(data)
    try:
        if isinstance(data, pl.DataFrame):
            frame = next(
                read_table(Source(name, name, source.settings, data), shape), pl.DataFrame()
            )
        else:
            frame = typed(from_value(data, source, shape), source, shape.lists)
    except UnicodeError as error:
        raise SetupError(f"{name}: holds a string that is not valid Unicode ({error}).") from None
    if frame.is_empty():
        raise SetupError(f"{name}: is empty.")
    # From here on its columns are known by their roles, whatever they were called.
    roles = {role: role for role in shape.roles if role in frame.columns}
    kept = {key: value for key, value in source.settings.items() if key not in shape.roles}
    told = {role: roles.get(role, "") for role in source.settings.keys() & shape.roles.keys()}
    tags = {c: c.removeprefix(TAG) for c in frame.columns if c.removeprefix(TAG) not in roles}
    frame = frame.drop("line").rename(tags, strict=False)
    if shape.has_tags:  # which may bear any name
        told = {role: roles.get(role, "") for role in shape.roles}
    return Source(name, name, kept | told, frame.rename({"number": "rank_or_score"}, strict=False))


def with_index(frame: Any) -> Any:
    """A pandas frame with its index as columns, if that has a name."""
    return frame.reset_index([n for n in frame.index.names if n and n not in frame.columns])


def _from_pandas(data: Any) -> Any:
    data = with_index(data)
    try:
        return pl.from_pandas(data)
    except (ValueError, TypeError, NotImplementedError):  # a column of mixed types, or of objects
        return data.astype(object).where(data.notna(), None).to_dict("records")
