"""What a study's settings point to: its queries, its runs and its documents."""

import glob
import json
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from hashlib import sha256
from pathlib import Path

import polars as pl

from evalcluster.errors import SetupError, examples, suggest
from evalcluster.inputs import corpus, logs
from evalcluster.inputs.files import MissingFileError, find, fingerprint_of, locate
from evalcluster.inputs.formats import beir
from evalcluster.inputs.fusion import fuse
from evalcluster.inputs.hashes import TEXT_COLUMNS
from evalcluster.inputs.queries import Tags, query_files, read_queries
from evalcluster.inputs.ranking import Run
from evalcluster.inputs.runs import name_files, read_systems
from evalcluster.inputs.sources import Source, own_key, without_repeats
from evalcluster.judges.rubrics import BUILT_IN
from evalcluster.settings import StudySettings
from evalcluster.settings.providers import JudgeKind


class StudyInputs:
    def __init__(
        self,
        settings: StudySettings,
        base: Path,
        held: Mapping[str, Source],
        error: Callable[[str], SetupError],
    ) -> None:
        """`held` has the tables in memory that the settings name in place of files."""
        self._settings, self._base, self._held, self._error = settings, base, held, error
        given = settings.corpus
        self.corpus = [given] if isinstance(given, str) else given or []
        # Whether documents can be looked up by their ids, or need not be.
        self.by_id = bool(given) or all(
            j.kind is JudgeKind.LABELS for j in settings.judges.values()
        )
        self._logged: tuple[pl.DataFrame | None, pl.DataFrame] | None = None

    def locate(self, path: str) -> Source:
        return self._held.get(path) or self._source(locate(self._base, path))

    def _source(self, location: str) -> Source:
        hints: dict[str, object] = {}
        for key, settings in self._settings.files.items():
            if self._covers(key, location):
                hints |= settings.model_dump(exclude_none=True)
        return Source(location, location.removeprefix(f"{self._base}/"), hints)

    def _covers(self, key: str, location: str) -> bool:
        """A key of `[files]` is a file, a folder or a pattern."""
        place = locate(self._base, key).rstrip("/")
        pattern = locate(Path(glob.escape(str(self._base))), key)
        return f"{location}/".startswith(f"{place}/") or fnmatchcase(location, pattern)

    def _find(self, pattern: str) -> list[Source]:
        if pattern in self._held:
            return [self._held[pattern]]
        return [self._source(file) for file in find(self._base, pattern)]

    @cached_property
    def _own_files(self) -> dict[str, Source]:
        files = {name: self.locate(s.run) for name, s in self._settings.systems.items() if s.run}
        for name, file in files.items():
            own = self._settings.files.get(own_key(f"run of {name}"))
            if own and not file.in_memory:
                hints = {**file.settings, **own.model_dump(exclude_none=True)}
                files[name] = Source(file.location, file.key, hints)
        return files

    @cached_property
    def _listed(self) -> list[Source]:
        return without_repeats(f for pattern in self._settings.runs for f in self._find(pattern))

    def _is_own(self, file: Source) -> bool:
        return any(file.location == own.location for own in self._own_files.values())

    @cached_property
    def run_files(self) -> dict[str, Source]:
        """By the name of the system, or of the file where a column names its systems."""
        own = self._own_files
        files = name_files(file for file in self._listed if not self._is_own(file))
        for name in sorted(files.keys() & own.keys()):
            raise self._error(
                f"names both {files[name].shown} and {own[name].shown} as {name}. Rename one."
            )
        if not files and not own:
            raise self._error('has no systems. Add runs = ["runs/*.run"], or call add_system.')
        return files | own

    @cached_property
    def _stated(self) -> tuple[pl.DataFrame | None, Tags]:
        path = self._settings.queries
        return read_queries(self.locate(path)) if path else (None, {})

    @property
    def tags(self) -> Tags:
        return self._stated[1]

    @property
    def queries(self) -> pl.DataFrame | None:
        return self._stated[0] if self._settings.queries else self._logs[0]

    @property
    def has_logs(self) -> bool:
        return not self._logs[1].is_empty()

    @property
    def _logs(self) -> tuple[pl.DataFrame | None, pl.DataFrame]:
        """The queries and documents that the runs hold."""
        if self._logged is None:
            self.take_runs()
        assert self._logged
        return self._logged

    def take_runs(self) -> dict[str, Run]:
        """Every system, hybrids too. They are large, so they are not kept here."""
        self._check_file_keys()
        settings, stated = self._settings, self._stated[0]
        parts = {part for system in settings.systems.values() for part in system.fuse or ()}
        rewritten = {
            name: read_queries(self.locate(system.queries))[0]
            for name, system in settings.systems.items()
            if system.queries
        }
        if rewritten and stated is None:
            raise self._error('needs queries = "FILE", with the originals of those rewritten.')
        runs = read_systems(
            self.run_files,
            lambda name: None if name in parts else settings.pool_depth,
            lambda name: (
                stated
                if stated is None or name not in rewritten
                else _with(rewritten[name], stated)
            ),
            self.by_id,
            self._own_files,
            [file for file in self._listed if self._is_own(file)],
        )
        self._logged = self._queries_in(runs), _documents_in(runs)
        self._add_hybrids(runs)
        return runs

    def _queries_in(self, runs: Mapping[str, Run]) -> pl.DataFrame | None:
        found = [
            run.queries.with_columns(system=pl.lit(name))
            for name, run in sorted(runs.items())
            if run.queries is not None
        ]
        if not found:
            return None
        queries = pl.concat(found).unique(["id", "hash"], keep="first", maintain_order=True)
        for key in queries.filter(pl.col("id").is_duplicated())["id"].head(1):
            systems = examples(queries.filter(pl.col("id") == key)["system"])
            raise SetupError(f"The query {key} has different texts in {systems}. {logs.REWRITTEN}")
        asked = (set(frame["id"]) for frame in found)
        if len(found) > 1 and sum(map(len, asked)) == queries.height:
            raise SetupError(
                f"The logs of {examples(frame['system'][0] for frame in found)} share no query. "
                "Log the original as original_query, or give each query an id in all of them."
            )
        return queries.drop("system")

    def _add_hybrids(self, runs: dict[str, Run]) -> None:
        systems = self._settings.systems
        makers = {made: name for name, system in systems.items() for made in system.hybrids(name)}
        for name in sorted(makers.keys() & runs.keys()):
            raise self._error(f"has both a hybrid and a run named {name}. Rename one.")
        for name in sorted(systems.keys() - runs.keys() - {*makers.values()}):
            raise self._error(f"has no run for [systems.{name}]. {suggest(name, runs)}")
        needs = {name: systems[name].fuse or [] for name in makers.values()}
        graph = {name: [makers[p] for p in parts if p in makers] for name, parts in needs.items()}
        try:
            order = list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            raise self._error(f"fuses {error.args[1][0]} into itself. Change fuse.") from None
        parts = {part for parts in needs.values() for part in parts}
        for name in order:
            system = systems[name]
            for part in (part for part in needs[name] if part not in runs):
                raise self._error(f"has no system {part} to fuse. {suggest(part, runs)}")
            chosen = {part: runs[part] for part in needs[name]}
            normalise = system.normalise if system.method == "weighted" else None
            for made, run in fuse(chosen, system.hybrids(name), normalise, system.k):
                runs[made] = run.down_to(None if made in parts else self._settings.pool_depth)

    def documents(self, wanted: pl.Series, keep: corpus.Keep = corpus.whole_rows) -> pl.DataFrame:
        logged = pl.DataFrame(schema=TEXT_COLUMNS)
        if wanted.str.starts_with(logs.PREFIX).any():
            logged = self._logs[1].filter(pl.col("id").is_in(wanted.implode()))
            wanted = wanted.filter(~wanted.is_in(logged["id"].implode()))
        found = [keep(logged)]
        if len(wanted) and self.corpus:
            found.append(corpus.read_documents(self._corpus, wanted, keep))
        return pl.concat(found, rechunk=False)

    @cached_property
    def _corpus(self) -> list[Source]:
        return without_repeats(file for pattern in self.corpus for file in self._find(pattern))

    @property
    def has_text_files(self) -> bool:
        return any(isinstance(what, dict) for _, what in self._named())

    def _named(self) -> Iterator[tuple[str, Source | dict[str, int] | None]]:
        """What the pool is made of: a file, a folder's listing, or None for what is absent."""
        if self._settings.queries:
            files = query_files(self.locate(self._settings.queries))
            yield from zip(("queries", "queries/split"), files, strict=False)
        for name, system in self._settings.systems.items():
            if system.queries:
                yield f"queries/of {name}", self.locate(system.queries)
        try:
            for location in self._corpus:
                tables, texts = corpus.expand(location)
                for file in tables or [location]:
                    is_one = (
                        len(self._corpus) == 1
                        and file.location == self.locate(self.corpus[0]).location
                    )
                    name = file.location.removeprefix(f"{self._base}/")
                    yield "corpus" if is_one else f"corpus/{name}", texts or file
        except MissingFileError:
            yield "corpus", None
        try:
            yield from ((f"runs/{name}", file) for name, file in self.run_files.items())
        except MissingFileError:
            yield "runs", None

    @cached_property
    def fingerprints(self) -> tuple[dict[str, str], bool]:
        """The SHA-256 of each input that is present, and whether all are."""

        def digest(what: Source | dict[str, int] | None) -> str | None:
            if isinstance(what, dict):
                return sha256(json.dumps(what).encode()).hexdigest()
            with suppress(MissingFileError):
                return fingerprint_of(what) if what else None
            return None

        named = dict(self._named())
        with ThreadPoolExecutor(4) as threads:
            digests = zip(named, threads.map(digest, named.values()), strict=True)
        present = {name: found for name, found in digests if found}
        return present, len(present) == len(named)

    def files(self) -> list[str]:
        found = [what for _, what in self._named() if isinstance(what, Source)]
        with suppress(MissingFileError):
            for folder in self._corpus:
                found += [folder.member(name) for name in corpus.expand(folder)[1]]
        for judge in self._settings.judges.values():
            if judge.path:
                found.append(beir.qrels(self.locate(judge.path)) or self.locate(judge.path))
            if judge.rubric.lower() not in BUILT_IN:
                found.append(self.locate(judge.rubric))
        return [file.location for file in without_repeats(found) if not file.in_memory]

    def _check_file_keys(self) -> None:
        """A misspelt key would leave a file to be read in the wrong way."""
        added = {key for key in self._settings.files if key.endswith(own_key(""))}
        keys = [key for key in self._settings.files if key not in {*self._held, *added}]
        files = self.files() if keys else []
        for key in keys:
            if not any(self._covers(key, file) for file in files) and self.fingerprints[1]:
                raise self._error(f'has [files."{key}"], but reads no such file. Check the path.')


def _with(rewritten: pl.DataFrame, stated: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([rewritten, stated]).unique("id", keep="first", maintain_order=True)


def _documents_in(runs: Mapping[str, Run]) -> pl.DataFrame:
    held = (run.documents for run in runs.values() if run.documents is not None)
    return pl.concat([pl.DataFrame(schema=TEXT_COLUMNS), *held]).unique("id")
