"""Converts the data frames of pandas, Polars and Arrow. Neither pandas nor Arrow is imported."""

from typing import Any

import polars as pl

from evalcluster.errors import SetupError


def is_pandas(value: Any) -> bool:
    return type(value).__module__.startswith("pandas")


def _is_arrow_stream(value: Any) -> bool:
    """Returns whether a value offers Arrow's interface, as the frames of most libraries do."""
    return hasattr(value, "__arrow_c_stream__")


def to_polars(data: Any, name: str) -> Any:
    """Returns any library's frame as one of Polars, and a value that is no frame as it is.

    A pandas Series becomes a dictionary by id, and a frame that Polars cannot hold becomes records.
    """
    if is_pandas(data):
        return _series_to_dict(data, name) if data.ndim == 1 else _from_pandas(data)
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    if _is_arrow_stream(data) and not isinstance(data, pl.Series):
        return pl.DataFrame(data)
    return data


def to_records(data: Any) -> Any:
    """Returns any library's frame as a list of records, and a value that is no frame as it is.

    A pandas frame does not go through Polars, which would turn a score of NaN into a blank.
    """
    if is_pandas(data):
        return _index_as_columns(data).to_dict("records") if data.ndim == 2 else data
    if _is_arrow_stream(data) and hasattr(data, "columns"):
        return pl.DataFrame(data).to_dicts()
    return data


def _series_to_dict(series: Any, name: str) -> Any:
    if series.index.has_duplicates:
        repeated = series.index[series.index.duplicated()][0]
        raise SetupError(
            f"{name}: the index gives the ids, and repeats {repeated}. "
            "Give each its own id, as with reset_index(drop=True)."
        )
    return series.to_dict()


def _from_pandas(frame: Any) -> Any:
    frame = _index_as_columns(frame)
    try:
        return pl.from_pandas(frame)
    except (ValueError, TypeError, NotImplementedError):  # a column of mixed types, or of objects
        return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _index_as_columns(frame: Any) -> Any:
    """Returns a pandas frame with each named level of its index as a column."""
    levels = [name for name in frame.index.names if name and name not in frame.columns]
    return frame.reset_index(levels)
