"""Reads files of results into systems. A file is one system, or has a column that names several."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.inputs.cells import require_filled
from evalcluster.inputs.columns import RUNS
from evalcluster.inputs.formats import TABLE_ENDINGS
from evalcluster.inputs.ranking import Run
from evalcluster.inputs.run_rows import build_run
from evalcluster.inputs.sources import COMPRESSIONS, Source, shown, without_repeats
from evalcluster.inputs.tables import read_table, read_whole

_RUN_ENDINGS = ("run", "trec", "txt", "res", *TABLE_ENDINGS, *COMPRESSIONS)
_TRAILING_ENDINGS = re.compile(rf"(?i)(\.({'|'.join(_RUN_ENDINGS)}))+$")
# In a chat log, "system" is the system prompt: long, on several lines, "You are ...", a sentence.
_LIKE_A_PROMPT = re.compile(r"(?i)\n|^.{100}|^you\s|\s.*\s.*[.!?]$|。")
_FILES_AT_ONCE = 4


def name_files(sources: Iterable[Source]) -> dict[str, Source]:
    """Returns each run file under the name that its system has, unless a column names it."""
    sources = without_repeats(sources)
    counts = Counter(_name_without_endings(source.location) for source in sources)
    files: dict[str, Source] = {}
    for source in sources:
        name = _name_without_endings(source.location)
        if counts[name] > 1 and name.endswith("_predictions"):  # MTEB has a folder for each model
            name = source.location.split("/")[-2]
        if name in files:
            raise _same_name_error(files[name].location, source.location, name)
        files[name] = source
    return files


def _name_without_endings(location: str) -> str:
    name = location.rpartition("/")[2]
    return _TRAILING_ENDINGS.sub("", name) or name


def _same_name_error(first: str, second: str, name: str) -> SetupError:
    return SetupError(
        f"{shown(first)} and {shown(second)} would both be the system {name}. Rename one."
    )


def read_systems(
    files: Mapping[str, Source],
    depth: Callable[[str], int | None],
    queries: Callable[[str], pl.DataFrame | None] = lambda _: None,
    *,
    by_id: bool = True,
    declared: Collection[str] = (),
    shared_files: Iterable[Source] = (),
) -> dict[str, Run]:
    """Returns the run of each system in the files, by the system's name.

    Args:
        files: Each file, by the name of its system. A system column overrides that name.
        depth: Gives the number of results to keep for a system, or None for all.
        queries: Gives the study's queries for a system, whose file may name them by their text.
        by_id: Whether documents can be looked up by their ids. If not, a file's texts are used.
        declared: The names in `files` that the user chose. Only that system is taken from the file.
        shared_files: Files of declared systems, whose other systems are wanted too.
    """

    def build_runs(source: Source, tables: Mapping[str, pl.DataFrame]) -> dict[str, Run]:
        return {
            system: build_run(rows, source, queries(system), by_id=by_id).cut_to(depth(system))
            for system, rows in tables.items()
        }

    def read_file(name: str) -> dict[str, Run]:
        source = files[name]
        return build_runs(source, _rows_by_system(source, name, is_declared=name in declared))

    def read_undeclared(source: Source) -> dict[str, Run]:
        if not _may_name_systems(source):
            return {}
        tables = _rows_by_system(source, "", is_declared=False)
        if len(tables) == 1:  # it is the declared system, whatever the file calls it
            return {}
        return build_runs(source, {name: tables[name] for name in tables if name not in declared})

    systems: dict[str, Run] = {}
    with ThreadPoolExecutor(_FILES_AT_ONCE) as threads:
        by_file = chain(threads.map(read_file, files), threads.map(read_undeclared, shared_files))
        for runs in by_file:
            for name, run in runs.items():
                if name in systems:
                    raise _same_name_error(systems[name].location, run.location, name)
                systems[name] = run
    return systems


def _may_name_systems(source: Source) -> bool:
    with suppress(SetupError):  # the file can be read only with some system's own settings
        first_rows = next(read_table(source, RUNS), pl.DataFrame())
        return "system" in first_rows.columns or "tag" in first_rows.columns
    return False


def _rows_by_system(source: Source, name: str, *, is_declared: bool) -> dict[str, pl.DataFrame]:
    """Returns a file's rows for each system. With no system column, they all go under `name`."""
    rows = read_whole(source, RUNS)
    if "tag" in rows.columns:  # TREC's, which names systems only if two tags share a query
        are_several = rows.select((pl.col("tag").n_unique().over("query_id") > 1).any()).item()
        rows = rows.rename({"tag": "system"}) if are_several else rows.drop("tag")
    if "system" not in rows.columns:
        return {name: rows}
    require_filled(rows, "system", source)
    partitions = rows.partition_by("system", as_dict=True, include_key=False)
    tables = {str(system): table for (system,), table in partitions.items()}
    if is_declared and len(tables) == 1:  # the column's one value is not used as a name
        return {name: tables.get(name, rows)}
    if "system" not in source.settings and any(map(_LIKE_A_PROMPT.search, tables)):
        remedy = source.how_to_set('system = "COLUMN"')
        raise SetupError(
            f"{source.shown}: its system column seems to hold a prompt. To say what names the "
            f'systems, {remedy}. If the file is one system, set system = "".'
        )
    if not is_declared:
        return tables
    if name not in tables:
        raise SetupError(
            f"{source.shown} has the systems {examples(tables)}, and no {name}. "
            "List it under runs to take them all."
        )
    return {name: tables[name]}
