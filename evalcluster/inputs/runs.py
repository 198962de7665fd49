"""From files of results to named systems and their runs."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.inputs.cells import as_ids, filled
from evalcluster.inputs.columns import RUNS
from evalcluster.inputs.labels import PAIR
from evalcluster.inputs.logs import logged_documents, logged_queries
from evalcluster.inputs.notes import NoteKind, Remark
from evalcluster.inputs.ordering import with_keys
from evalcluster.inputs.queries import identified
from evalcluster.inputs.ranking import Run, ranked
from evalcluster.inputs.sources import PACKINGS, TABLE_ENDINGS, Source, shown, without_repeats
from evalcluster.inputs.tables import read_table, read_whole

_KINDS = ("run", "trec", "txt", "res", *TABLE_ENDINGS, *PACKINGS)
_ENDINGS = re.compile(rf"(?i)(\.({'|'.join(_KINDS)}))+$")
_PROMPT = re.compile(r"(?i)\n|^.{100}|^you\s|\s.*\s.*[.!?]$|。")


def system_name(location: str) -> str:
    name = location.rpartition("/")[2]
    return _ENDINGS.sub("", name) or name


def name_files(sources: Iterable[Source]) -> dict[str, Source]:
    """Each run file under the name that its system has, unless a column names it."""
    files: dict[str, Source] = {}
    sources = without_repeats(sources)
    counts = Counter(system_name(source.location) for source in sources)
    for source in sources:
        name = system_name(source.location)
        if counts[name] > 1 and name.endswith("_predictions"):  # MTEB has a folder for each model
            name = source.location.split("/")[-2]
        if files.setdefault(name, source) is not source:
            raise _clash(files[name].location, source.location, name)
    return files


def _clash(one: str, other: str, name: str) -> SetupError:
    return SetupError(
        f"{shown(one)} and {shown(other)} would both be the system {name}. Rename one."
    )


def read_systems(
    files: Mapping[str, Source],
    depth: Callable[[str], int | None],
    queries: Callable[[str], pl.DataFrame | None] = lambda _: None,
    by_id: bool = True,
    chosen: Collection[str] = (),
    shared: Iterable[Source] = (),
) -> dict[str, Run]:
    """The systems in named files, each kept to its `depth`.

    A file may name its `queries` by their text. `by_id` says whether documents can be looked up
    by their ids; if not, texts in a file are used. A system column overrides a file's name,
    unless that name was `chosen`. Of `shared` files, the systems that were not chosen count too.
    """

    def runs(source: Source, parts: Mapping[str, pl.DataFrame]) -> dict[str, Run]:
        return {
            system: _run(rows, source, queries(system), by_id).down_to(depth(system))
            for system, rows in parts.items()
        }

    def read(name: str) -> dict[str, Run]:
        return runs(files[name], _by_system(files[name], name, name in chosen))

    def others(source: Source) -> dict[str, Run]:
        if not _names_systems(source):
            return {}
        parts = _by_system(source, "", False)
        return runs(source, {n: parts[n] for n in parts if n not in chosen and len(parts) > 1})

    systems: dict[str, Run] = {}
    with ThreadPoolExecutor(4) as threads:
        every = chain(threads.map(read, files), threads.map(others, shared))
        for name, run in (item for found in every for item in found.items()):
            if systems.setdefault(name, run) is not run:
                raise _clash(systems[name].source, run.source, name)
    return systems


def _names_systems(source: Source) -> bool:
    with suppress(SetupError):  # it can be read only with a system's own settings
        return bool({"system", "tag"} & {*next(read_table(source, RUNS), pl.DataFrame()).columns})
    return False


def _by_system(source: Source, name: str, is_chosen: bool) -> dict[str, pl.DataFrame]:
    rows = read_whole(source, RUNS)
    if "tag" in rows.columns:  # TREC's, which names systems only where they share a query
        are_several = rows.select((pl.col("tag").n_unique().over("query_id") > 1).any()).item()
        rows = rows.rename({"tag": "system"}) if are_several else rows.drop("tag")
    if "system" not in rows.columns:
        return {name: rows}
    filled(rows, "system", source)
    found = rows.partition_by("system", as_dict=True, include_key=False)
    parts = {str(system): part for (system,), part in found.items()}
    is_name_used = len(parts) > 1 or not is_chosen
    if is_name_used and "system" not in source.settings and any(map(_PROMPT.search, parts)):
        remedy = source.how_to_set('system = "COLUMN"')
        raise SetupError(
            f"{source.shown}: its system column seems to hold a prompt. To say what names the "
            f'systems, {remedy}. If the file is one system, set system = "".'
        )
    if not is_chosen:
        return parts
    if name not in parts and len(parts) > 1:
        raise SetupError(
            f"{source.shown} has the systems {examples(parts)}, and no {name}. "
            "List it under runs to take them all."
        )
    return {name: parts.get(name, rows)}


def _run(rows: pl.DataFrame, source: Source, queries: pl.DataFrame | None, by_id: bool) -> Run:
    is_plain = rows.columns == ["line", *PAIR, "score"]
    if is_plain and not source.settings and not any(rows.null_count().row(0)):  # as TREC's are
        return ranked(source.location, identified(rows, queries))
    rows = _ids_or_texts(rows, source, by_id)
    asked = documents = None
    if "text" in rows.columns:
        rows, documents = logged_documents(rows, source)
        if queries is None and "query" in rows.columns:
            queries = asked = logged_queries(rows, source)
    rows = identified(rows, queries)
    filled(rows, "query_id", source)
    _require_one_system(rows, source)

    remarks = []
    if "position" in rows.columns:
        is_first = pl.col("line") == pl.col("line").min().over("query_id")
        if again := rows.filter(~is_first)["line"].n_unique():
            rows, remarks = rows.filter(is_first), [Remark(NoteKind.REPEATED_QUERIES, f"{again:,}")]
    elif documents is not None:
        rows, remarks = _first_askings(rows)
    numbers = pl.selectors.by_name("score", "distance", "number", require_all=False)
    rows = rows.filter(pl.any_horizontal(pl.col("doc_id").is_not_null(), numbers.is_not_null()))
    filled(rows, "doc_id", source)
    if rows.is_empty():
        raise SetupError(f"{source.shown}: is empty: no query has a result.")
    rows, said = with_keys(rows, source, is_log=documents is not None)
    run = ranked(source.location, rows, "key")
    return replace(run, remarks=run.remarks + remarks + said, queries=asked, documents=documents)


def _first_askings(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[Remark]]:
    """Of a log with a row for each passage. A query starts anew with its rank, or further down."""
    query, rank = pl.col("query_id"), pl.col("rank")
    rows = rows.with_columns(starts=query.ne_missing(query.shift()))
    starts, count = pl.col("starts"), rows["query_id"].n_unique()
    if "rank" in rows.columns:
        anew = (starts | rank.ne_missing(rank.shift())) & rank.eq_missing(rank.first())
        rows = rows.with_columns(starts=anew.over(query))
    elif {"score", "distance"} & {*rows.columns} or rows["starts"].sum() >= 2 * count:
        # It may be sorted by something else.
        apart = rows.filter(starts.sum().over(query) > 1)["query_id"].n_unique()
        return rows.drop("starts"), [
            Remark(NoteKind.SCATTERED_QUERIES, f"{apart:,}")
        ] if apart else []
    again = rows["starts"].sum() - count
    rows = rows.filter(starts.cum_sum().over(query) == 1).drop("starts")
    return rows, [Remark(NoteKind.REPEATED_QUERIES, f"{again:,}")] if again else []


def _ids_or_texts(rows: pl.DataFrame, source: Source, by_id: bool) -> pl.DataFrame:
    """Leaves a column `doc_id` or a column `text`."""
    is_text = not by_id or bool(source.settings.get("text"))
    if (
        "results" in rows.columns
        and not rows["results"].count()
        and {"doc_id", "text"} & {*rows.columns}
    ):
        rows = rows.drop("results")  # from a stretch of the file in which every list is empty
    if "results" in rows.columns:
        role = "text" if is_text else "doc_id"
        given = pl.coalesce(name for name in (role, "results") if name in rows.columns)
        rows = rows.with_columns(given.alias(role)).drop("results")
    if {"doc_id", "text"} <= set(rows.columns):
        kept, other = ("text", "doc_id") if is_text else ("doc_id", "text")
        filled(rows.filter(pl.col(other) != ""), kept, source)
        rows = rows.drop(other)
    return as_ids(rows, "doc_id", source) if "doc_id" in rows.columns else rows


def _require_one_system(rows: pl.DataFrame, source: Source) -> None:
    """Two systems that were read as one would score better than either."""
    if "system" in source.settings:
        return
    sign = None
    if "variant" in rows.columns:
        overlaps = rows.group_by("query_id").agg(pl.col("variant").n_unique() > 1)["variant"]
        values = rows["variant"].drop_nulls().unique(maintain_order=True)
        if overlaps.any() and 2 * len(values) <= rows.height:  # ids of traces would be many
            sign = f"a column has {examples(values)}"
    if not sign and "rank" in rows.columns and "position" not in rows.columns:
        places = rows.select("query_id", "rank").hash_rows()
        if rows["rank"].n_unique() > 1 and places.is_duplicated().sum() > 0.9 * rows.height:
            sign = "each rank comes several times for a query"
    if sign:
        remedy = source.how_to_set('system = "COLUMN"')
        raise SetupError(
            f"{source.shown}: seems to hold several systems: {sign}. "
            f'Name their column system, or {remedy}. If the file is one system, set system = "".'
        )
