"""Which files in a folder are a study's queries, corpus, runs and labels."""

import glob
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs import columns
from evalcluster.inputs.columns import Shape
from evalcluster.inputs.corpus import TEXT_ENDINGS
from evalcluster.inputs.formats import beir
from evalcluster.inputs.lists import one_row_each
from evalcluster.inputs.sources import TABLE_ENDINGS, Source, ending
from evalcluster.inputs.tables import read_table

_NAMES = {
    "labels": r"qrel|labels|judge?ments|ratings",
    "runs": r"(^|/)(runs?|logs?|results|predictions)/|\.(run|trec|res)(\.\w{2,3})?$",
    "queries": r"quer(y|ies)|topics|questions",
    "corpus": r"corpus|collection|doc(ument)?s|passages",
}
_GOLD = r"(?<![a-z])(gold(en)?|truth|groundtruth|expected|(test|eval)[-_]?set)(?![a-z])"
_LOGGED = r"(?<![a-z])(logs?|runs?|results?|predictions?|retrieved|outputs?)(?![a-z])"
_READABLE = (*TABLE_ENDINGS, "txt", "xml", "sgml", "run", "trec", "res", "qrels", "lz4")
_MOST_OPENED = 200


@dataclass
class Survey:
    """Paths relative to the folder, or patterns. The likeliest comes first."""

    queries: list[str] = field(default_factory=list)
    corpus: list[str] = field(default_factory=list)
    runs: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # tables of no known kind
    gold: list[str] = field(default_factory=list)  # shaped like runs, and named like answers
    has_logs: bool = False


def survey(base: Path) -> Survey:
    """Looks in the folder and two levels down, by name and then by content."""
    paths = (path for depth in (1, 2, 3) for path in sorted(base.glob("/".join(["[!.]*"] * depth))))
    stores = tuple(f"{path.parent.name}/" for path in base.glob("*/format.json"))
    present = [path.relative_to(base).as_posix() for path in paths if path.is_file()]
    names = [name for name in present if not name.startswith(stores)]
    found = Survey()
    for folder in ("", *dict.fromkeys(name[: name.find("/") + 1] for name in names)):
        inner = [name.removeprefix(folder) for name in names if name.startswith(folder)]
        if beir.is_beir(inner):
            for paths_of_kind in (found.queries, found.corpus, found.labels):
                paths_of_kind.append(folder.rstrip("/") or ".")
            taken = tuple(folder + start for start in ("corpus.", "queries.", "qrels/"))
            names = [name for name in names if not name.startswith(taken)]
        elif re.search(_NAMES["corpus"], folder, re.IGNORECASE) and _is_corpus(inner):
            found.corpus.append(folder.rstrip("/"))
            names = [name for name in names if not name.startswith(folder)]
    readable = (name for name in names if ending(name) in _READABLE or "qrel" in name.lower())
    for number, name in enumerate(readable):
        kind = _kind(name, str(base / name) if number < _MOST_OPENED else None)
        if kind in ("runs", "logs") and (other := _kind_of_gold(name, str(base / name))):
            kind = other
            found.gold.append(name)
        found.has_logs |= kind == "logs"
        if kind:
            getattr(found, "runs" if kind == "logs" else kind).append(name)
        elif ending(name) in TABLE_ENDINGS:
            found.left_out.append(name)
    found.runs, found.corpus = _patterns(found.runs, present), _shards(found.corpus)
    return found


def _is_corpus(names: list[str]) -> bool:
    others = "|".join(_NAMES[kind] for kind in ("queries", "runs"))
    kinds = {ending(name) for name in names if name.lower() != "readme.md"}
    is_alike = bool(kinds & {*TEXT_ENDINGS}) or (len(names) > 1 and bool(kinds & {*TABLE_ENDINGS}))
    return is_alike and not any(re.match(others, name, re.IGNORECASE) for name in names)


def _kind(name: str, location: str | None) -> str | None:
    by_name = next((kind for kind, words in _NAMES.items() if re.search(words, name, re.I)), None)
    if by_name == "labels" or not location or ending(name) in ("run", "trec", "res"):
        return by_name
    if (rows := _start(location, columns.RUNS)) is not None:
        with suppress(SetupError):
            roles = set(one_row_each(rows, Source(location)).columns)
            is_bare = "number" in roles and by_name in ("queries", "corpus")
            if roles & {"position", "score", "distance", "rank", "number"} and not is_bare:
                return "logs" if "text" in roles or {"position", "results"} <= roles else "runs"
    if by_name is None and _start(location, columns.LABELS) is not None:
        return "labels"
    return by_name


def _kind_of_gold(name: str, location: str) -> str | None:
    """Queries with their right answers look like a run, and would win."""
    if re.search(f"{_NAMES['runs']}|{_LOGGED}", name, re.I):
        return None
    file = name.rpartition("/")[2]
    is_gold = re.search(_GOLD, file, re.I)
    if is_gold and _start(location, columns.LABELS) is not None:
        return "labels"
    if is_gold or re.match(rf"((test|dev|eval)[-_])?({_NAMES['queries']})\.", file, re.I):
        return "queries" if _start(location, columns.QUERIES) is not None else "left_out"
    return None


def _start(location: str, shape: Shape) -> pl.DataFrame | None:
    with suppress(SetupError):
        return next(read_table(Source(location), shape), None)
    return None


def _patterns(runs: list[str], present: list[str]) -> list[str]:
    """A pattern for each folder and ending, so that new runs join; unless it takes in others."""
    groups = defaultdict(list)
    for name in runs:
        start, tail = name[: name.rfind("/") + 1], name[name.lower().rindex(f".{ending(name)}") :]
        groups[start, tail].append(name)
    patterns = []
    for (start, tail), names in groups.items():
        shape = re.compile(f"{re.escape(start)}[^/]*{re.escape(tail)}")
        is_exact = sum(bool(shape.fullmatch(name)) for name in present) == len(names)
        # An export or a report may come to lie beside the study file.
        is_apart = bool(start) or ending(tail) in ("run", "res")
        patterns += [f"{glob.escape(start)}*{tail}"] if is_exact and is_apart else names
    return sorted(patterns)


def _shards(names: list[str]) -> list[str]:
    patterns = {re.sub(r"\d+(?=.*\.)", "*", glob.escape(name)) for name in names}
    return list(patterns) if len(names) > 1 and len(patterns) == 1 else names
