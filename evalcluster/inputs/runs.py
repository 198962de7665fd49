"""A system's run, in the one ordering that serves pooling and scoring."""

import re
from collections.abc import Iterable

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs import trec
from evalcluster.inputs.files import shown

_ENDINGS = re.compile(r"(\.(run|trec|txt|tsv|csv|res|jsonl?|parquet|gz))+$", re.IGNORECASE)


def system_name(location: str) -> str:
    name = location.rpartition("/")[2]
    return _ENDINGS.sub("", name) or name


def name_systems(locations: Iterable[str]) -> dict[str, str]:
    """Each run file under the name of its system."""
    systems: dict[str, str] = {}
    for location in locations:
        name = system_name(location)
        if systems.setdefault(name, location) != location:
            raise SetupError(
                f"{shown(systems[name])} and {shown(location)} would both be the system {name}. "
                "Rename one."
            )
    return systems


def read_run(location: str) -> tuple[pl.DataFrame, int]:
    """Columns query_id, doc_id, score and rank; and how many repeated results were dropped."""
    results = trec.read(location, trec.RUN)
    ranked = results.sort("query_id", "score", "doc_id", descending=[False, True, True])
    ranked = trec.first_of_each_pair(ranked).select(
        "query_id",
        "doc_id",
        "score",
        rank=pl.int_range(1, pl.len() + 1, dtype=pl.UInt32).over("query_id"),
    )
    return ranked, results.height - ranked.height
