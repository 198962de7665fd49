"""Guesses which files in a folder are a study's queries, corpus, runs and labels, for `init`."""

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
from evalcluster.inputs.formats import TABLE_ENDINGS, beir
from evalcluster.inputs.lists import one_row_per_result
from evalcluster.inputs.sources import Source, ending
from evalcluster.inputs.tables import read_table

# What the path of each kind of input tends to hold. The first kind that matches wins.
_NAME_PATTERNS = {
    "labels": r"qrel|labels|judge?ments|ratings",
    "runs": r"(^|/)(runs?|logs?|results|predictions)/|\.(run|trec|res)(\.\w{2,3})?$",
    "queries": r"quer(y|ies)|topics|questions",
    "corpus": r"corpus|collection|doc(ument)?s|passages",
}
# Whole words that mark a file as right answers, and as the output of a system.
_GOLD_WORD = r"(?<![a-z])(gold(en)?|truth|groundtruth|expected|(test|eval)[-_]?set)(?![a-z])"
_OUTPUT_WORD = r"(?<![a-z])(logs?|runs?|results?|predictions?|retrieved|outputs?)(?![a-z])"
_READABLE_ENDINGS = (*TABLE_ENDINGS, "txt", "xml", "sgml", "run", "trec", "res", "qrels", "lz4")
_MOST_FILES_OPENED = 200  # further files go by their names alone


@dataclass
class Survey:
    """The inputs in a folder, as relative paths or patterns. The likeliest comes first."""

    queries: list[str] = field(default_factory=list)
    corpus: list[str] = field(default_factory=list)
    runs: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # tables of no known kind
    gold: list[str] = field(default_factory=list)  # shaped like runs, but named like answers
    has_logs: bool = False


def survey(base: Path) -> Survey:
    """Sorts the files in a folder, and two levels below it, by their names and their content."""
    all_files = _list_files(base)
    stores = tuple(f"{path.parent.name}/" for path in base.glob("*/format.json"))
    inputs = Survey()
    names = _take_folders([name for name in all_files if not name.startswith(stores)], inputs)

    lists = {
        "queries": inputs.queries,
        "corpus": inputs.corpus,
        "runs": inputs.runs,
        "logs": inputs.runs,
        "labels": inputs.labels,
        "left_out": inputs.left_out,
    }
    readable = [
        name for name in names if ending(name) in _READABLE_ENDINGS or "qrel" in name.lower()
    ]
    for index, name in enumerate(readable):
        source = Source(str(base / name))
        kind = _kind_of(name, source) if index < _MOST_FILES_OPENED else _kind_by_name(name)
        if kind in ("runs", "logs") and (true_kind := _kind_if_gold(name, source)):
            kind = true_kind
            inputs.gold.append(name)
        if kind == "logs":
            inputs.has_logs = True
        if kind:
            lists[kind].append(name)
        elif ending(name) in TABLE_ENDINGS:
            inputs.left_out.append(name)
    inputs.runs = _run_patterns(inputs.runs, all_files)
    inputs.corpus = _shard_pattern(inputs.corpus)
    return inputs


def _list_files(base: Path) -> list[str]:
    """Returns the relative paths of the files that are not hidden, the shallowest first."""
    patterns = ("[!.]*", "[!.]*/[!.]*", "[!.]*/[!.]*/[!.]*")
    paths = (path for pattern in patterns for path in sorted(base.glob(pattern)))
    return [path.relative_to(base).as_posix() for path in paths if path.is_file()]


def _take_folders(names: list[str], inputs: Survey) -> list[str]:
    """Adds BEIR folders and folders of documents to `inputs`, and returns the other files."""
    top_folders = dict.fromkeys(name[: name.find("/") + 1] for name in names)
    for folder in ("", *top_folders):
        contents = [name.removeprefix(folder) for name in names if name.startswith(folder)]
        if beir.is_beir(contents):
            for paths in (inputs.queries, inputs.corpus, inputs.labels):
                paths.append(folder.rstrip("/") or ".")
            taken = tuple(folder + start for start in ("corpus.", "queries.", "qrels/"))
            names = [name for name in names if not name.startswith(taken)]
        elif re.search(_NAME_PATTERNS["corpus"], folder, re.IGNORECASE) and _is_corpus(contents):
            inputs.corpus.append(folder.rstrip("/"))
            names = [name for name in names if not name.startswith(folder)]
    return names


def _is_corpus(names: list[str]) -> bool:
    """Returns whether a folder holds text files or shards, and neither queries nor runs."""
    endings = {ending(name) for name in names if name.lower() != "readme.md"}
    has_text_files = not endings.isdisjoint(TEXT_ENDINGS)
    has_shards = len(names) > 1 and not endings.isdisjoint(TABLE_ENDINGS)
    other_input = f"{_NAME_PATTERNS['queries']}|{_NAME_PATTERNS['runs']}"
    has_other_inputs = any(re.match(other_input, name, re.IGNORECASE) for name in names)
    return (has_text_files or has_shards) and not has_other_inputs


def _kind_by_name(name: str) -> str | None:
    for kind, pattern in _NAME_PATTERNS.items():
        if re.search(pattern, name, re.IGNORECASE):
            return kind
    return None


def _kind_of(name: str, source: Source) -> str | None:
    """Returns the kind of input that a file is, or "logs" for a run with texts."""
    by_name = _kind_by_name(name)
    if by_name == "labels" or ending(name) in ("run", "trec", "res"):
        return by_name
    roles = _roles_as_a_run(source)
    is_ordered = not roles.isdisjoint({"position", "score", "distance", "rank", "number"})
    # Any table of three columns can be read as a run, so there the name decides.
    is_ruled_out = "number" in roles and by_name in ("queries", "corpus")
    if is_ordered and not is_ruled_out:
        return "logs" if "text" in roles or {"position", "results"} <= roles else "runs"
    if by_name is None and _can_read(source, columns.LABELS):
        return "labels"
    return by_name


def _kind_if_gold(name: str, source: Source) -> str | None:
    """Returns the true kind of a file that looks like a run, if its name says it is the answers.

    Queries with their right answers have the shape of a run, and as a system they would win.
    """
    if re.search(f"{_NAME_PATTERNS['runs']}|{_OUTPUT_WORD}", name, re.IGNORECASE):
        return None
    file_name = name.rpartition("/")[2]
    is_gold = re.search(_GOLD_WORD, file_name, re.IGNORECASE)
    if is_gold and _can_read(source, columns.LABELS):
        return "labels"
    queries_name = rf"((test|dev|eval)[-_])?({_NAME_PATTERNS['queries']})\."
    if is_gold or re.match(queries_name, file_name, re.IGNORECASE):
        return "queries" if _can_read(source, columns.QUERIES) else "left_out"
    return None


def _roles_as_a_run(source: Source) -> set[str]:
    """Returns the columns that a file has when read as a run; none if it cannot be."""
    rows = _first_rows(source, columns.RUNS)
    if rows is not None:
        with suppress(SetupError):
            return set(one_row_per_result(rows, source).columns)
    return set()


def _can_read(source: Source, shape: Shape) -> bool:
    return _first_rows(source, shape) is not None


def _first_rows(source: Source, shape: Shape) -> pl.DataFrame | None:
    with suppress(SetupError):
        return next(read_table(source, shape), None)
    return None


def _run_patterns(runs: list[str], all_files: list[str]) -> list[str]:
    """Returns a pattern for the runs of each folder and ending, so that new runs join the study.

    Runs are listed one by one where a pattern would take in other files too.
    """
    groups = defaultdict(list)
    for name in runs:
        folder = name[: name.rfind("/") + 1]
        suffix = name[name.lower().rindex(f".{ending(name)}") :]
        groups[folder, suffix].append(name)
    patterns = []
    for (folder, suffix), names in groups.items():
        matcher = re.compile(f"{re.escape(folder)}[^/]*{re.escape(suffix)}")
        matches_only_runs = sum(bool(matcher.fullmatch(name)) for name in all_files) == len(names)
        # An export or a report may later be written beside the study file.
        will_stay_so = bool(folder) or ending(suffix) in ("run", "res")
        if matches_only_runs and will_stay_so:
            patterns.append(f"{glob.escape(folder)}*{suffix}")
        else:
            patterns.extend(names)
    return sorted(patterns)


def _shard_pattern(names: list[str]) -> list[str]:
    """Returns one pattern for files whose names differ only in numbers, or else the names."""
    patterns = {re.sub(r"\d+(?=.*\.)", "*", glob.escape(name)) for name in names}
    return list(patterns) if len(names) > 1 and len(patterns) == 1 else names
