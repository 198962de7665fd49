"""A BEIR folder: corpus.jsonl, queries.jsonl and qrels/SPLIT.tsv."""

import re
from collections.abc import Iterable

from evalcluster.errors import SetupError, examples
from evalcluster.inputs.files import exists, is_file
from evalcluster.inputs.sources import (
    PACKINGS,
    TABLE_ENDINGS,
    Source,
)

_FORMATS = ("txt", "qrels", "trec", "xml", *TABLE_ENDINGS, *PACKINGS)


def member(folder: Source, name: str) -> Source | None:
    """A file of the folder, plain or packed; None if it has none, or is a file itself."""
    if folder.in_memory or folder.ending in _FORMATS or is_file(folder.location):
        return None
    paths = (folder.member(name + end) for end in ("", *(f".{p}" for p in PACKINGS)))
    return next((path for path in paths if exists(path.location)), None)


def qrels(folder: Source) -> Source | None:
    """The labels of the chosen split, if this is a BEIR folder."""
    if not member(folder, "queries.jsonl"):
        return None
    wanted = folder.settings.get("split")
    usual = [wanted] if wanted else ["test", "dev", "train"]
    found = {name: file for name in usual if (file := member(folder, f"qrels/{name}.tsv"))}
    if "test" in found or len(found) == 1:
        return Source(next(iter(found.values())).location)  # without the folder's settings
    if found or wanted:
        remedy = folder.how_to_set('split = "NAME"')
        raise SetupError(
            f"{folder.shown} has no qrels/{wanted or 'test'}.tsv"
            f"{f', but has {examples(found)}' if found else ''}. To choose a split, {remedy}."
        )
    return None


def is_beir(names: Iterable[str]) -> bool:
    stems = {re.sub(rf"\.({'|'.join(PACKINGS)})$", "", name) for name in names}
    return {"corpus.jsonl", "queries.jsonl"} <= stems and any(n.startswith("qrels/") for n in stems)
