"""A study as one command sees it: its settings, inputs, judges and store, each read once."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from evalcluster.errors import SetupError, counted, examples, suggest
from evalcluster.folders import is_s3
from evalcluster.inputs.files import MissingFileError, beside, find, fingerprint, locate, shown
from evalcluster.inputs.labels import read_labels
from evalcluster.inputs.runs import name_systems
from evalcluster.inputs.texts import read_documents, read_queries, read_tags
from evalcluster.judges.judge import Judge, Pin, make_judge
from evalcluster.pool import Pool, build_pool
from evalcluster.store.store import Store
from evalcluster.store.studies import StudyRecords
from evalcluster.study import StudySettings, read_toml


@dataclass(frozen=True)
class Texts:
    """A pool with its hashes, and the text (hash, title, text) behind each."""

    pool: Pool
    queries: pl.DataFrame
    documents: pl.DataFrame

    def beside(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Adds each pair's query, title and text."""
        queries = self.queries.select(query_hash="hash", query="text")
        documents = self.documents.rename({"hash": "doc_hash"})
        return pairs.join(queries, on="query_hash").join(documents, on="doc_hash")


class Workspace:
    def __init__(self, path: Path) -> None:
        self.path, self.base = path, path.parent
        self.settings = read_toml(str(path), StudySettings)
        self.name = self.settings.name or self.base.name
        self._is_remembered = False

    def locate(self, path: str) -> str:
        return locate(self.base, path)

    @cached_property
    def store(self) -> Store:
        return Store(self.locate(self.settings.store))

    @cached_property
    def records(self) -> StudyRecords:
        return StudyRecords(self.store, self.name)

    def judge(self, name: str | None) -> Judge:
        judges = self.settings.judges
        name = name or self.settings.judge or (next(iter(judges)) if len(judges) == 1 else None)
        if name is None:
            raise self._error(f'has several judges. Give --judge, or set judge = "{min(judges)}".')
        if name not in judges:
            raise self._error(f"has no judge {name}. {suggest(name, judges)}")
        judge = make_judge(name, judges[name], self.base)
        saved = None if judge.settings.provider == "labels" else self.records.pin(judge.pin_key)
        return judge.with_pin(Pin.from_json(saved)) if saved else judge

    @cached_property
    def runs(self) -> dict[str, str]:
        """Each system's run file."""
        systems = self.settings.systems
        own = {name: self.locate(system.run) for name, system in systems.items() if system.run}
        listed = (file for pattern in self.settings.runs for file in find(self.base, pattern))
        runs = name_systems(file for file in listed if file not in own.values())
        for name in sorted(runs.keys() & own.keys()):
            raise self._error(
                f"names both {shown(runs[name])} and {shown(own[name])} as {name}. Rename one."
            )
        runs |= own
        for name in sorted(systems.keys() - runs.keys()):
            raise self._error(f"has no run for [systems.{name}]. {suggest(name, runs)}")
        return runs

    @property
    def attributes(self) -> dict[str, dict[str, Any]]:
        """By system; one with none may be left out."""
        return {name: system.attributes for name, system in self.settings.systems.items()}

    @cached_property
    def queries(self) -> pl.DataFrame | None:
        return read_queries(self.locate(self.settings.queries)) if self.settings.queries else None

    @cached_property
    def pool(self) -> Pool:
        """By ids alone, which is all that a `labels` judge needs."""
        settings = self.settings
        ids = None if self.queries is None else self.queries["id"].to_list()
        source = self.locate(settings.queries or "")
        pool = build_pool(self.runs, ids, source, settings.pool_depth, settings.cutoffs)
        return replace(pool, tags=read_tags(source) if settings.queries else {})

    @cached_property
    def texts(self) -> Texts:
        if self.queries is None or self.settings.corpus is None:
            key = "queries" if self.queries is None else "corpus"
            raise self._error(f'needs {key} = "FILE": a model judges text, not ids.')
        pool, corpus = self.pool, self.locate(self.settings.corpus)
        wanted = set(pool.pairs["doc_id"].unique())
        documents = read_documents(corpus, wanted)
        if documents.height < len(wanted):
            absent = sorted(wanted.difference(documents["id"]))
            raise SetupError(
                f"{counted(len(absent), 'pooled document is', 'pooled documents are')} not in "
                f"{shown(corpus)} ({examples(absent)}). "
                f"Was {examples(pool.systems_with(absent))} made from another corpus?"
            )
        pairs = pool.pairs
        for side, texts in (("query", self.queries), ("doc", documents)):
            hashes = texts.select(**{f"{side}_id": "id", f"{side}_hash": "hash"})
            pairs = pairs.join(hashes, on=f"{side}_id", maintain_order="left")
        distinct = (texts.drop("id").unique("hash") for texts in (self.queries, documents))
        return Texts(replace(pool, pairs=pairs), *distinct)

    def documents(self, wanted: set[str]) -> pl.DataFrame:
        """Those of the wanted documents that the study has: id, hash, title and text."""
        return read_documents(self.locate(self.settings.corpus or ""), wanted)

    def labels(self, location: str) -> pl.DataFrame:
        """Columns line, query_id, doc_id and grade."""
        return read_labels(location)

    def fingerprints(self) -> dict[str, str]:
        """The SHA-256 of each file that the pool is made of."""
        runs: dict[str, str] = {}
        found = {}
        with suppress(MissingFileError):
            runs = self.runs
        for name, file in self._inputs(runs).items():
            with suppress(MissingFileError):
                found[name] = fingerprint(file)
        if not runs or len(found) < len(self._inputs(runs)):
            snapshot = self.records.snapshot()
            if snapshot and self._is_described_by(snapshot["pool"]):
                return dict(snapshot["pool"]["inputs"])
        return found

    def remember(self) -> None:
        """Puts the pooled texts and a snapshot of the study in the store."""
        if self._is_remembered:
            return
        pool, self._is_remembered = self.texts.pool, True
        self.store.prepare()
        described = {
            "systems": pool.systems,
            "queries": pool.queries,
            "notes": pool.notes,
            "tags": pool.tags,
            "recipe": self._recipe,
            "inputs": {name: fingerprint(file) for name, file in self._inputs(self.runs).items()},
        }
        tables = {"pairs": pool.pairs, "ranks": pool.ranks}
        # A webhook's address is a secret.
        settings = self.settings.model_dump(mode="json", exclude_unset=True, exclude={"drift"})
        self.records.keep_snapshot(described, settings, tables)
        # After the snapshot, which is how `store forget` finds a text by its id.
        self.store.keep_texts(pl.concat([self.texts.queries, self.texts.documents]))

    def hashed_pool(self) -> Pool:
        """From the files; or, where they are absent, from the snapshot made of them."""
        try:
            return self.texts.pool
        except MissingFileError:
            snapshot = self.records.snapshot()
            if snapshot is None or not self._is_described_by(snapshot["pool"]):
                raise
        pool = self.remembered_pool()
        note = "Input files are absent, so this is the study as the store saw it at its last run."
        return replace(pool, notes=[*pool.notes, note])

    def remembered_pool(self) -> Pool:
        snapshot = self.records.snapshot()
        if snapshot is None:
            raise SetupError(f"The store has no study named {self.name}. Run `evalcluster run`.")
        saved = snapshot["pool"]
        pairs, ranks = (self.records.table(snapshot, name) for name in ("pairs", "ranks"))
        tags = saved.get("tags", {})
        return Pool(saved["systems"], saved["queries"], pairs, ranks, saved["notes"], tags)

    def read_from_store(self, pool: Pool, pairs: pl.DataFrame) -> None:
        """From now on, `texts` are the store's for these pairs, and no input file is needed."""
        hashes = {*pairs["query_hash"], *pairs["doc_hash"]}
        reader = self.store.reader("texts", None, ["hash", "title", "text"])
        stored = reader.new_rows(("hash", list(hashes))).drop_nulls().unique("hash")
        if stored.height < len(hashes):
            raise SetupError("The store lacks some of the study's texts. `run` puts them back.")
        sides = (pairs[side].implode() for side in ("query_hash", "doc_hash"))
        self.texts = Texts(pool, *(stored.filter(pl.col("hash").is_in(side)) for side in sides))
        self._is_remembered = True

    def _is_described_by(self, saved: dict[str, Any]) -> bool:
        runs: dict[str, str] = {}
        with suppress(MissingFileError):
            runs = self.runs
        if saved["recipe"] != self._recipe or (runs and sorted(runs) != saved["systems"]):
            return False
        for name, file in self._inputs(runs).items():
            with suppress(MissingFileError):
                if fingerprint(file) != saved["inputs"][name]:
                    return False
        return True

    @property
    def _recipe(self) -> dict[str, Any]:
        """The settings that decide the pool."""
        own = {name: system.run for name, system in self.settings.systems.items() if system.run}
        paths = self.settings.model_dump(include={"queries", "corpus", "runs"})
        return {**paths, "systems": own, "depth": self.settings.pool_depth}

    def _inputs(self, runs: dict[str, str]) -> dict[str, str]:
        texts = {"queries": self.settings.queries, "corpus": self.settings.corpus}
        files = {name: self.locate(path) for name, path in texts.items() if path}
        return files | {f"runs/{name}": file for name, file in runs.items()}

    def write_output(self, output: str, data: bytes) -> None:
        """Writes a file that the user asked for, but never over an input or into the store."""

        def real(location: str) -> Path:
            return Path(location) if is_s3(location) else Path(location).resolve()

        target, store = locate(Path.cwd(), output), real(self.locate(self.settings.store))
        if real(target) in map(real, self.files()):
            raise SetupError(f"{shown(target)} is an input of this study. Choose another name.")
        if real(target).is_relative_to(store) and not self.base.is_relative_to(store):
            raise SetupError(f"{shown(target)} lies in the store. Choose another place.")
        if not is_s3(target) and Path(target).exists() and not Path(target).is_file():
            raise SetupError(f"{shown(target)} is not an ordinary file. Choose another name.")
        folder, name = beside(target if is_s3(target) else str(real(target)))
        folder.write(name, data)

    def files(self) -> list[str]:
        """Every file that the study reads."""
        runs: dict[str, str] = {}
        with suppress(MissingFileError):
            runs = self.runs
        judges = self.settings.judges.values()
        others = [self.locate(path) for j in judges for path in (j.path, j.rubric) if path]
        return [str(self.path), *self._inputs(runs).values(), *others]

    def _error(self, problem: str) -> SetupError:
        return SetupError(f"{shown(str(self.path))} {problem}")
