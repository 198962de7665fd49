"""A study on a cluster's head node, opened from a bundle instead of the user's files."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.folders import is_s3
from evalcluster.inputs.sources import Source
from evalcluster.workflows.submit.bundle import Manifest, read_staged_pool
from evalcluster.workspace.config import StudyConfig
from evalcluster.workspace.pool_source import PoolSource, StoredPoolSource
from evalcluster.workspace.workspace import Workspace


class StagedWorkspace(Workspace):
    """Takes its pool, rubrics and labels from a bundle, and its texts from the store."""

    def __init__(self, study_file: Path) -> None:
        self._folder = study_file.parent
        self._manifest = Manifest.read(self._folder)
        super().__init__(_staged_config(study_file, self._manifest), keep_texts=True)
        for judge, weights in self._manifest.weights.items():
            if not Path(weights).is_dir():
                raise SetupError(
                    f"The weights of {judge} are in {weights}, which the head node lacks. Put them "
                    "there on every node, or name a model on the hub."
                )

    @cached_property
    def pool_source(self) -> PoolSource:
        pool = read_staged_pool(self._folder)
        return StoredPoolSource(self.store, pool, pool.pairs)

    def locate(self, path: str) -> Source:
        if copy := self._manifest.copies.get(path):
            return Source(str(self._folder / copy))
        return super().locate(path)

    def labels(self, source: Source) -> pl.DataFrame:
        return pl.read_parquet(source.location)

    def write_output(self, output: str, data: bytes, *, is_new: bool = False) -> None:
        if not is_s3(output):
            raise SetupError(f"{output} would be written on a node. Give a place on s3://.")
        super().write_output(output, data, is_new=True)  # there is no input here to protect


def _staged_config(study_file: Path, manifest: Manifest) -> StudyConfig:
    """Returns the bundle's settings, with its copies of rubrics, under the user's own file name."""
    config = StudyConfig.load(study_file)
    judges = dict(config.settings.judges)
    for name, judge in config.settings.judges.items():
        if copy := manifest.copies.get(judge.rubric):
            judges[name] = judge.model_copy(update={"rubric": str(study_file.parent / copy)})
    original_path = Path(manifest.original_path)
    # The user's folder is needed only to find weights. Else it is left alone: it may be unreadable.
    base = original_path.parent if manifest.weights else config.base
    return replace(config.with_settings(judges=judges), path=original_path, base=base)
