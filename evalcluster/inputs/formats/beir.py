"""A BEIR folder: corpus.jsonl, queries.jsonl and qrels/SPLIT.tsv."""

import re
from collections.abc import Iterable

from evalcluster.errors import SetupError, examples
from evalcluster.inputs.files import exists, is_file
from evalcluster.inputs.sources import (
    PACKINGS,
    TABLE_ENDINGS,
    Source,
    ending,
    hints,
    setting,
    shown,
)

_FORMATS = ("txt", "qrels", "trec", "xml", *TABLE_ENDINGS, *PACKINGS)


def member(folder: str, name: str) -> str | None:
    """A file of the folder, plain or packed; None if it has none, or is a file itself."""
    if ending(folder) in _FORMATS or is_file(folder):
        return None
    paths = (f"{folder.rstrip('/')}/{name}{end}" for end in ("", *(f".{p}" for p in PACKINGS)))
    return next((below(folder, path) for path in paths if exists(path)), None)


def below(folder: str, path: str) -> Source:
    """A file that is read with its folder's settings."""
    return Source(path, folder.key if isinstance(folder, Source) else "", hints(folder))


def qrels(folder: str) -> str | None:
    """The labels of the chosen split, if this is a BEIR folder."""
    if not member(folder, "queries.jsonl"):
        return None
    wanted = hints(folder).get("split")
    usual = [wanted] if wanted else ["test", "dev", "train"]
    found = {name: file for name in usual if (file := member(folder, f"qrels/{name}.tsv"))}
    if "test" in found or len(found) == 1:
        return str(next(iter(found.values())))
    if found or wanted:
        remedy = setting(folder, 'split = "NAME"')
        raise SetupError(
            f"{shown(folder)} has no qrels/{wanted or 'test'}.tsv"
            f"{f', but has {examples(found)}' if found else ''}. To choose a split, {remedy}."
        )
    return None


def is_beir(names: Iterable[str]) -> bool:
    stems = {re.sub(rf"\.({'|'.join(PACKINGS)})$", "", name) for name in names}
    return {"corpus.jsonl", "queries.jsonl"} <= stems and any(n.startswith("qrels/") for n in stems)
