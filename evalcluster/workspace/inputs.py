"""Finds and reads the inputs that a study's settings name: its queries, runs and documents."""

import glob
import json
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.inputs import logs
from evalcluster.inputs.corpus import Transform, list_corpus, read_documents, unchanged
from evalcluster.inputs.files import MissingFileError, find, fingerprint_of, locate
from evalcluster.inputs.formats import beir
from evalcluster.inputs.hashes import TEXT_COLUMNS
from evalcluster.inputs.queries import Tags, query_files, read_queries
from evalcluster.inputs.ranking import Run
from evalcluster.inputs.runs import name_files, read_systems
from evalcluster.inputs.sources import Source, without_repeats
from evalcluster.judges.rubrics import BUILT_IN_RUBRICS
from evalcluster.settings import StudySettings
from evalcluster.settings.providers import JudgeKind
from evalcluster.workspace.additions import PER_SYSTEM_SUFFIX
from evalcluster.workspace.hybrids import add_hybrids, depth_to_keep

_FILES_HASHED_AT_ONCE = 4


class _PoolInput(NamedTuple):
    """One input that the pool is made of. It has neither a file nor a listing if it is absent."""

    name: str  # its key among a snapshot's fingerprints
    file: Source | None = None
    listing: dict[str, int] | None = None  # of a folder of text files: each file's size


class _LoggedTexts(NamedTuple):
    """The texts that the study's RAG logs hold: id, hash, title and text."""

    queries: pl.DataFrame | None  # None if the study has a file of queries, or has no logs
    documents: pl.DataFrame


class StudyInputs:
    """A study's inputs, each read when it is first needed."""

    def __init__(
        self,
        settings: StudySettings,
        base: Path,
        in_memory: Mapping[str, Source],
        error: Callable[[str], SetupError],
    ) -> None:
        """Paths start from `base`, unless they name a table that is `in_memory`.

        `error` makes an error about the study from a problem, such as "has no systems."
        """
        self._settings = settings
        self._base = base
        self._in_memory = in_memory
        self._error = error
        self._logged: _LoggedTexts | None = None  # set whenever the runs are read

    @property
    def corpus(self) -> list[str]:
        """The corpus's paths and patterns, as the settings give them."""
        corpus = self._settings.corpus
        return [corpus] if isinstance(corpus, str) else corpus or []

    @property
    def by_id(self) -> bool:
        """Whether results are taken as ids: there is a corpus, or no judge needs texts."""
        judges = self._settings.judges.values()
        return bool(self._settings.corpus) or all(j.kind is JudgeKind.LABELS for j in judges)

    def locate(self, path: str) -> Source:
        """Returns the source that a path in the settings stands for."""
        return self._in_memory.get(path) or self._file_source(locate(self._base, path))

    def _find(self, patterns: list[str]) -> list[Source]:
        """Returns the sources that paths or patterns in the settings stand for, each once."""
        sources = []
        for pattern in patterns:
            if pattern in self._in_memory:
                sources.append(self._in_memory[pattern])
            else:
                sources.extend(map(self._file_source, find(self._base, pattern)))
        return without_repeats(sources)

    def _file_source(self, location: str) -> Source:
        """Returns a file with the settings of every key of `[files]` that covers it."""
        merged: dict[str, Any] = {}
        for key, file_settings in self._settings.files.items():
            if self._covers(key, location):
                merged |= file_settings.model_dump(exclude_none=True)
        return Source(location, location.removeprefix(f"{self._base}/"), merged)

    def _covers(self, key: str, location: str) -> bool:
        """Returns whether a key of `[files]` names this file, a folder above it, or a pattern."""
        path = locate(self._base, key).rstrip("/")
        pattern = locate(Path(glob.escape(str(self._base))), key)
        return f"{location}/".startswith(f"{path}/") or fnmatchcase(location, pattern)

    @cached_property
    def _declared_runs(self) -> dict[str, Source]:
        """The run of each system that has one under `[systems]`."""
        sources = {}
        for name, system in self._settings.systems.items():
            if not system.run:
                continue
            source = self.locate(system.run)
            per_system = self._settings.files.get(f"run of {name}{PER_SYSTEM_SUFFIX}")
            if per_system and not source.in_memory:
                merged = {**source.settings, **per_system.model_dump(exclude_none=True)}
                source = replace(source, settings=merged)
            sources[name] = source
        return sources

    @cached_property
    def _listed_runs(self) -> list[Source]:
        """The files that the `runs` setting names."""
        return self._find(self._settings.runs)

    def _is_declared(self, file: Source) -> bool:
        return any(file.location == run.location for run in self._declared_runs.values())

    @cached_property
    def run_files(self) -> dict[str, Source]:
        """Every run file, by its system's name; or by its own, if a column names its systems."""
        declared = self._declared_runs
        listed = name_files(file for file in self._listed_runs if not self._is_declared(file))
        if clashes := listed.keys() & declared.keys():
            name = min(clashes)
            raise self._error(
                f"names both {listed[name].shown} and {declared[name].shown} as {name}. Rename one."
            )
        if not listed and not declared:
            raise self._error('has no systems. Add runs = ["runs/*.run"], or call add_system.')
        return listed | declared

    @cached_property
    def _queries_file(self) -> tuple[pl.DataFrame | None, Tags]:
        """The queries and the tags in the file that the `queries` setting names, if any."""
        path = self._settings.queries
        return read_queries(self.locate(path)) if path else (None, {})

    @property
    def tags(self) -> Tags:
        _, tags = self._queries_file
        return tags

    @property
    def queries(self) -> pl.DataFrame | None:
        """The columns id, hash, title and text, from the file of queries or else from the logs."""
        queries, _ = self._queries_file
        return self._logged_texts().queries if queries is None else queries

    @property
    def has_logs(self) -> bool:
        """Whether any run gives its results as texts."""
        return not self._logged_texts().documents.is_empty()

    def _logged_texts(self) -> _LoggedTexts:
        if self._logged is None:
            self.read_runs()
        assert self._logged
        return self._logged

    def read_runs(self) -> dict[str, Run]:
        """Reads every system's run, and fuses the hybrids. Runs are large, so none is kept here."""
        self._check_file_keys()
        queries, _ = self._queries_file
        rewritten = self._rewritten_queries(queries)
        runs = read_systems(
            self.run_files,
            depth_to_keep(self._settings),
            lambda system: rewritten.get(system, queries),
            by_id=self.by_id,
            declared=self._declared_runs,
            shared_files=[file for file in self._listed_runs if self._is_declared(file)],
        )
        self._logged = _LoggedTexts(_merge_logged_queries(runs), _merge_logged_documents(runs))
        add_hybrids(runs, self._settings, self._error)
        return runs

    def _rewritten_queries(self, originals: pl.DataFrame | None) -> dict[str, pl.DataFrame]:
        """Returns the queries of each system that rewrote some, with the originals of the rest."""
        rewritten = {}
        for name, system in self._settings.systems.items():
            if system.queries:
                rewritten[name], _ = read_queries(self.locate(system.queries))
        if not rewritten:
            return {}
        if originals is None:
            raise self._error('needs queries = "FILE", with the originals of those rewritten.')
        return {
            name: pl.concat([queries, originals]).unique("id", keep="first", maintain_order=True)
            for name, queries in rewritten.items()
        }

    def documents(self, wanted: pl.Series, transform: Transform = unchanged) -> pl.DataFrame:
        """Returns those wanted documents that the logs or the corpus have, as `read_documents`."""
        logged = pl.DataFrame(schema=TEXT_COLUMNS)
        if wanted.str.starts_with(logs.PASSAGE_ID_PREFIX).any():
            logged = self._logged_texts().documents.filter(pl.col("id").is_in(wanted.implode()))
            wanted = wanted.filter(~wanted.is_in(logged["id"].implode()))
        tables = [transform(logged)]
        if len(wanted) and self.corpus:
            tables.append(read_documents(self._corpus_sources, wanted, transform))
        return pl.concat(tables, rechunk=False)

    @cached_property
    def _corpus_sources(self) -> list[Source]:
        return self._find(self.corpus)

    @property
    def has_text_files(self) -> bool:
        """Whether any of the corpus is a folder of text files."""
        return any(pool_input.listing for pool_input in self._pool_inputs())

    def _pool_inputs(self) -> Iterator[_PoolInput]:
        """Yields every input that the pool is made of. Their names are saved in snapshots."""
        if self._settings.queries:
            queries, split_labels = query_files(self.locate(self._settings.queries))
            yield _PoolInput("queries", queries)
            if split_labels:
                yield _PoolInput("queries/split", split_labels)
        for name, system in self._settings.systems.items():
            if system.queries:
                yield _PoolInput(f"queries/of {name}", self.locate(system.queries))
        try:
            for source in self._corpus_sources:
                tables, text_files = list_corpus(source)
                for table in tables:
                    yield _PoolInput(self._corpus_input_name(table), table)
                if text_files:
                    yield _PoolInput(self._corpus_input_name(source), listing=text_files)
        except MissingFileError:
            yield _PoolInput("corpus")
        try:
            for name, file in self.run_files.items():
                yield _PoolInput(f"runs/{name}", file)
        except MissingFileError:
            yield _PoolInput("runs")

    def _corpus_input_name(self, source: Source) -> str:
        """Returns "corpus" for the one file or folder that the settings name, or else its path."""
        is_only = len(self._corpus_sources) == 1
        if is_only and source.location == self.locate(self.corpus[0]).location:
            return "corpus"
        return f"corpus/{source.location.removeprefix(f'{self._base}/')}"

    @cached_property
    def fingerprints(self) -> tuple[dict[str, str], bool]:
        """The SHA-256 of each of the pool's inputs that is present, and whether all of them are."""
        inputs = {pool_input.name: pool_input for pool_input in self._pool_inputs()}
        with ThreadPoolExecutor(_FILES_HASHED_AT_ONCE) as threads:
            digests = zip(inputs, threads.map(_fingerprint, inputs.values()), strict=True)
        present = {name: digest for name, digest in digests if digest}
        return present, len(present) == len(inputs)

    def files(self) -> list[str]:
        """Returns the location of every file that the study reads, labels and rubrics included."""
        sources = [pool_input.file for pool_input in self._pool_inputs() if pool_input.file]
        with suppress(MissingFileError):
            for folder in self._corpus_sources:
                sources.extend(map(folder.member, list_corpus(folder).text_files))
        for judge in self._settings.judges.values():
            if judge.path:
                labels = self.locate(judge.path)
                sources.append(beir.qrels(labels) or labels)
            if judge.rubric.lower() not in BUILT_IN_RUBRICS:
                sources.append(self.locate(judge.rubric))
        return [source.location for source in without_repeats(sources) if not source.in_memory]

    def _check_file_keys(self) -> None:
        """Refuses a key of `[files]` that covers no file, which would leave one to be misread."""
        keys = [
            key
            for key in self._settings.files
            if key not in self._in_memory and not key.endswith(PER_SYSTEM_SUFFIX)
        ]
        files = self.files() if keys else []
        for key in keys:
            if any(self._covers(key, file) for file in files):
                continue
            _, all_present = self.fingerprints
            if all_present:  # otherwise the key may be for a file that is absent
                raise self._error(f'has [files."{key}"], but reads no such file. Check the path.')


def _fingerprint(pool_input: _PoolInput) -> str | None:
    """Returns the SHA-256 of a file or of a folder's listing, or None if the input is absent."""
    if pool_input.listing:
        return sha256(json.dumps(pool_input.listing).encode()).hexdigest()
    if pool_input.file:
        with suppress(MissingFileError):
            return fingerprint_of(pool_input.file)
    return None


def _merge_logged_queries(runs: Mapping[str, Run]) -> pl.DataFrame | None:
    """Returns the queries of all the logs. Refuses logs that disagree on a query, or share none."""
    by_system = {
        name: run.queries.with_columns(system=pl.lit(name))
        for name, run in sorted(runs.items())
        if run.queries is not None
    }
    if not by_system:
        return None
    tables = list(by_system.values())
    queries = pl.concat(tables).unique(["id", "hash"], keep="first", maintain_order=True)
    conflicts = queries.filter(pl.col("id").is_duplicated())["id"]
    if len(conflicts):
        query_id = conflicts[0]
        systems = examples(queries.filter(pl.col("id") == query_id)["system"])
        raise SetupError(
            f"The query {query_id} has different texts in {systems}. {logs.REWRITTEN_QUERY_REMEDY}"
        )
    if len(tables) > 1 and sum(table["id"].n_unique() for table in tables) == queries.height:
        raise SetupError(
            f"The logs of {examples(by_system)} share no query. "
            "Log the original as original_query, or give each query an id in all of them."
        )
    return queries.drop("system")


def _merge_logged_documents(runs: Mapping[str, Run]) -> pl.DataFrame:
    tables = (run.documents for run in runs.values() if run.documents is not None)
    return pl.concat([pl.DataFrame(schema=TEXT_COLUMNS), *tables]).unique("id")
