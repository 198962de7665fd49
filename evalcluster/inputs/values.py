"""Converts single Python values, from a caller or from JSON: cells, lists of results, and tags."""

import math
import numbers
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.inputs.columns import NUMBER_ROLES, PAIR_ROLES, RESULT, TAG
from evalcluster.inputs.roles import find_columns, missing_role
from evalcluster.inputs.sources import Source

ResultFields = dict[str, str | None]  # one result's cells, by their roles
RESULT_LIST_TYPE = pl.List(pl.Struct(dict.fromkeys(RESULT.roles, pl.String)))

WRAPPER_KEYS = ("_source", "payload")  # where Elasticsearch and Qdrant put a result's fields
# What is read from a result that is an object, such as LangChain's Document.
_ATTRIBUTES = (
    "doc_id",
    "docno",
    "docid",
    "id",
    "page_content",
    "text",
    "content",
    "title",
    "score",
)
_MAX_NUMBER_CHARACTERS = 400  # enough for any whole number that a float can hold


def is_list(value: Any) -> bool:
    """Returns whether a value holds items in some order, as lists, arrays and generators do."""
    is_array = getattr(value, "ndim", 1) > 0 and isinstance(value, Iterable)
    return is_array and not isinstance(value, str | bytes | Mapping | set | frozenset)


def _is_present(value: Any) -> bool:
    """Returns False for None, and for the NaN that pandas has in a blank cell."""
    return value is not None and not (isinstance(value, float) and math.isnan(value))


def cell_text(value: Any, role: str, source: Source, line: int) -> str | None:
    """Returns a value as a text file would spell it. Refuses one that cannot play this role."""
    if isinstance(value, str):
        return str(value)  # it may be of a subclass
    # A score of NaN is kept, to be refused later.
    if value is None or (role != "score" and not _is_present(value)):
        return None
    if role in NUMBER_ROLES:
        if isinstance(value, float | bool):
            return repr(float(value))
        return str(value)[:_MAX_NUMBER_CHARACTERS]
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if role in PAIR_ROLES or role == "results":
        is_exact = is_number and (isinstance(value, numbers.Integral) or abs(value) < 2**53)
        if is_exact and value % 1 == 0:
            return str(int(value))
        if type(value).__name__ == "UUID":
            return str(value)
        raise SetupError(
            f"{source.at(line)}: the id is {repr(value)[:40]}. Give a string or a whole number."
        )
    if is_number or role == "variant":
        return str(value)
    raise SetupError(f"{source.at(line)}: the {role} is {repr(value)[:40]}. Give a string.")


def result_list(value: Any, role: str, source: Source, line: int) -> list[ResultFields]:
    """Returns the fields of each of a query's results.

    `value` is {id: score}, or a list of ids, texts, pairs with scores, objects or dictionaries.
    A bare string or number is given `role`.
    """
    items = list(filter(_is_present, value.items() if isinstance(value, Mapping) else value))
    results = [_result_fields(item, role, source, line) for item in items]
    if len({"rerank_score" in item for item in items if isinstance(item, dict)}) > 1:
        # Only some were reranked, so the scores are on two scales and cannot order the list.
        results = [fields | {"score": None} for fields in results]
    return [
        {name: cell_text(cell, name, source, line) for name, cell in fields.items()}
        for fields in results
    ]


def _result_fields(item: Any, role: str, source: Source, line: int) -> dict[str, Any]:
    """Returns one result's values by their roles."""
    if isinstance(item, str | numbers.Number):
        return {role: item}
    if isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[1], numbers.Real):
        result, score = item
        return _result_fields(result, role, source, line) | {"score": score}
    if not isinstance(item, Mapping):
        attributes = {name: getattr(item, name) for name in _ATTRIBUTES if hasattr(item, name)}
        if not attributes:
            raise SetupError(
                f"{source.at(line)}: a result is a {type(item).__name__}. Give an id or a text, "
                "alone or in a pair with its score, or a dictionary."
            )
        item = attributes
    for wrapper in WRAPPER_KEYS:
        if isinstance(item.get(wrapper), Mapping):
            item = {**item[wrapper], **item}
    fields = {str(key): value for key, value in item.items()}
    role_columns = find_columns(list(fields), RESULT)
    if missing_role(role_columns, RESULT):
        raise SetupError(
            f"{source.at(line)}: expected a result with the key id or text, found "
            f"{examples(fields, 6) or 'none'}. Rename one."
        )
    return {role: fields[names[0]] for role, names in role_columns.items()}


def tag_cells(record: Mapping[str, Any]) -> dict[str, str]:
    """Returns a query's other fields as columns of tags. A list becomes one value.

    The fields of a `metadata` object are tags too. Those of any other object are not, because its
    keys may be data, such as the ids of relevant documents.
    """
    metadata = [
        value.items()
        for name, value in record.items()
        if isinstance(value, Mapping) and name.lower() == "metadata"
    ]
    tags = {}
    for name, value in chain(*metadata, record.items()):
        items = list(value) if is_list(value) else [value]
        if not any(isinstance(item, Mapping) or is_list(item) for item in items):
            tags[f"{TAG}{name}"] = ", ".join(map(_tag_text, filter(_is_present, items)))
    return tags


def _tag_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
