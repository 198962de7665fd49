"""Converts whatever a user's search function returns for one query into a list of results."""

import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs.columns import RESULT
from evalcluster.inputs.data_frames import is_pandas, to_records
from evalcluster.inputs.records import columns_to_records
from evalcluster.inputs.roles import find_columns
from evalcluster.inputs.sources import Source
from evalcluster.inputs.values import ResultFields, is_list, result_list

_NUMBER = re.compile(r"[-+]?(inf|[\d.]+(e[-+]?\d+)?)")


def convert_results(returned: Any, where: str) -> list[ResultFields]:
    """Returns the fields of each result. `where` names the system and the query in messages."""
    source = Source(where, frame=pl.DataFrame())
    results = to_records(returned)
    if is_pandas(results):
        results = _from_series(results, where)
    elif isinstance(results, Mapping) and results and all(map(is_list, results.values())):
        results = columns_to_records(results, source)
    if not is_list(results) and not isinstance(results, Mapping):
        raise SetupError(
            f"{where}: returned {type(results).__name__}. Return a list of results, best first, or "
            "{id: score}."
        )
    converted = result_list(results, "results", source, line=1)
    for fields in converted:
        score = fields.get("score")
        if score is not None and not _NUMBER.fullmatch(score):
            raise SetupError(f"{where}: a score is {score[:40]}. Give a number.")
    return converted


def _from_series(series: Any, where: str) -> list[Any]:
    """Returns the results in a pandas Series, which has texts or scores by id, or is a column."""
    value_role = _role_of(series.name)
    index_role = _role_of(series.index.name)
    keys = series.index.tolist()
    values: list[Any] = series.tolist()
    if value_role == "text" and index_role == "doc_id":
        return [{"doc_id": key, "text": text} for key, text in zip(keys, values, strict=True)]
    is_numeric = series.dtype.kind in "fiu"
    if value_role == "doc_id" or not is_numeric or not values:
        return values
    has_default_index = keys == list(range(len(keys)))
    is_by_id = index_role == "doc_id" or (series.name is None and not has_default_index)
    if series.dtype.kind != "f" and not value_role and not is_by_id:
        raise SetupError(
            f"{where}: returned a Series of whole numbers. Return its tolist() if they are ids, "
            "or its to_dict() if they are scores."
        )
    role = value_role if value_role in ("distance", "rank") else "score"
    return [{"id": key, role: value} for key, value in zip(keys, values, strict=True)]


def _role_of(name: Any) -> str | None:
    return next(iter(find_columns([str(name)], RESULT)), None)
