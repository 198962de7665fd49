"""A study, opened for one command."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property
from typing import Any

import polars as pl

from evalcluster.inputs.files import locate
from evalcluster.inputs.sources import Source
from evalcluster.judges.judge import Judge, Pin, make_judge
from evalcluster.pool import Pool
from evalcluster.settings import StudySettings
from evalcluster.settings.providers import JudgeKind
from evalcluster.store.store import Store
from evalcluster.store.studies import StudyRecords
from evalcluster.workspace.config import StudyConfig
from evalcluster.workspace.inputs import StudyInputs
from evalcluster.workspace.labels import read_study_labels
from evalcluster.workspace.output import write_output
from evalcluster.workspace.pair_keys import PairKeyCache
from evalcluster.workspace.pool_source import FilePoolSource, PoolNeed, PoolSource
from evalcluster.workspace.snapshots import Snapshots
from evalcluster.workspace.stored_texts import read_stored_texts


class Workspace:
    """Connects a study's settings to its inputs, its pool and its store.

    Each part is opened when it is first used, and only once. The settings never change: a command
    that needs others takes a new workspace from `with_settings`.
    """

    def __init__(self, config: StudyConfig, *, keep_texts: bool = False) -> None:
        """`keep_texts` is for commands that may send texts to a judge; others need only sizes."""
        self.config = config
        self.keep_texts = keep_texts
        self.pair_keys = PairKeyCache()

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def settings(self) -> StudySettings:
        return self.config.settings

    @cached_property
    def inputs(self) -> StudyInputs:
        """The study's queries, runs and documents."""
        config = self.config
        return StudyInputs(config.settings, config.base, config.additions.in_memory, config.error)

    @cached_property
    def store(self) -> Store:
        return Store(self.store_location)

    @property
    def store_location(self) -> str:
        """The store's path or s3:// address, which is known without opening the store."""
        return locate(self.config.base, self.settings.store)

    @cached_property
    def records(self) -> StudyRecords:
        """What the store keeps about this study: pins, snapshots and drift checks."""
        return StudyRecords(self.store, self.name)

    @cached_property
    def snapshots(self) -> Snapshots:
        return Snapshots(self.name, self.settings, self.inputs, self.records)

    @cached_property
    def pool_source(self) -> PoolSource:
        """Where the pool and its texts come from."""
        return FilePoolSource(
            self.config,
            self.inputs,
            open_snapshots=lambda: self.snapshots,
            open_store=lambda: self.store,
            keep_texts=self.keep_texts,
        )

    def pool(self, need: PoolNeed) -> Pool:
        """Returns the study's pool, with at least what `need` asks for."""
        return self.pool_source.pool(need)

    def judge(self, name: str | None) -> Judge:
        """Returns a judge, or the default one, pinned if an earlier command has pinned it."""
        name = self.config.judge_name(name)
        judge = make_judge(name, self.settings.judges[name], self.config.base)
        if judge.kind is JudgeKind.LABELS:
            return judge
        saved_pin = self.records.pin(judge.pin_key)
        return judge.with_pin(Pin.from_json(saved_pin)) if saved_pin else judge

    def judges(self, names: Iterable[str]) -> list[Judge]:
        """Returns each of the named judges once, or the default one if no name is given."""
        return [self.judge(name) for name in dict.fromkeys(names)] or [self.judge(None)]

    def locate(self, path: str) -> Source:
        """Returns the input that a path in the settings means."""
        return self.inputs.locate(path)

    @property
    def queries(self) -> pl.DataFrame | None:
        """Columns id, hash, title and text; or None if the study has no texts of its queries."""
        return self.inputs.queries

    def documents(self, doc_ids: set[str]) -> pl.DataFrame:
        """Returns the id, hash, title and text of those of the documents that the study has."""
        return self.inputs.documents(pl.Series(list(doc_ids), dtype=pl.String))

    def labels(self, source: Source) -> pl.DataFrame:
        """Reads a file of labels, as the columns line, query_id, doc_id and grade."""
        return read_study_labels(source, self.inputs, self.pool_source)

    def stored_texts(self, hashes: set[str]) -> pl.DataFrame:
        """Returns the hash, title and text of those of the texts that the store has."""
        return read_stored_texts(self.store, hashes)

    def write_output(self, output: str, data: bytes, *, is_new: bool = False) -> None:
        """Writes a file that the user asked for, but never over an input or into the store.

        `is_new` says that no such file exists yet, so it may be one that the settings name.
        """
        protected = [] if is_new else self._input_files()
        write_output(output, data, protected, self.store_location, self.config.base)

    def _input_files(self) -> list[str]:
        files = self.inputs.files()
        if self.config.additions.has_file:
            return [str(self.config.path), *files]
        return files

    def with_settings(self, **changes: Any) -> "Workspace":
        """Returns a new workspace for the same study, with other values for some settings."""
        return Workspace(self.config.with_settings(**changes), keep_texts=self.keep_texts)

    def with_pool_source(self, pool_source: PoolSource) -> "Workspace":
        """Returns a workspace that shares all else with this one, but has another pool source."""
        other = copy(self)
        other.pool_source = pool_source
        return other
