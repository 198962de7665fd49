"""A BEIR folder: corpus.jsonl, queries.jsonl and qrels/SPLIT.tsv."""

import re
from collections.abc import Iterable

from evalcluster.errors import SetupError, examples
from evalcluster.inputs.files import exists, is_file
from evalcluster.inputs.formats import TABLE_ENDINGS
from evalcluster.inputs.sources import COMPRESSION_PATTERN, COMPRESSIONS, Source

# A location with one of these endings is taken for a file without asking the disk or S3.
_FILE_ENDINGS = ("txt", "qrels", "trec", "xml", *TABLE_ENDINGS, *COMPRESSIONS)
_USUAL_SPLITS = ("test", "dev", "train")


def find_member(folder: Source, name: str) -> Source | None:
    """Returns a file of the folder, plain or compressed; None if it lacks it, or is no folder."""
    if folder.in_memory or folder.ending in _FILE_ENDINGS or is_file(folder.location):
        return None
    for spelling in (name, *(f"{name}.{compression}" for compression in COMPRESSIONS)):
        file = folder.member(spelling)
        if exists(file.location):
            return file
    return None


def qrels(folder: Source) -> Source | None:
    """Returns the labels of a BEIR folder's split, or None if this is no such folder.

    The split is the one in the settings, or else `test`, or else the only one there is.
    """
    if not find_member(folder, "queries.jsonl"):
        return None
    wanted = folder.settings.get("split")
    splits = [wanted] if wanted else _USUAL_SPLITS
    files = {split: file for split in splits if (file := find_member(folder, f"qrels/{split}.tsv"))}
    if "test" in files or len(files) == 1:
        file = next(iter(files.values()))
        return Source(file.location)  # the folder's settings describe its queries and its corpus
    if not files and not wanted:
        return None
    others = f", but has {examples(files)}" if files else ""
    remedy = folder.how_to_set('split = "NAME"')
    raise SetupError(
        f"{folder.shown} has no qrels/{wanted or 'test'}.tsv{others}. To choose a split, {remedy}."
    )


def is_beir(names: Iterable[str]) -> bool:
    """Returns whether a folder with files at these relative paths is a BEIR folder."""
    paths = {re.sub(f"{COMPRESSION_PATTERN}$", "", name) for name in names}
    has_qrels = any(path.startswith("qrels/") for path in paths)
    return has_qrels and {"corpus.jsonl", "queries.jsonl"} <= paths
