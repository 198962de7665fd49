"""From users' files to a study, and back to files."""

import os
from collections.abc import Sequence
from pathlib import Path

from evalcluster.api.base import StudyBase
from evalcluster.api.options import (
    AnyPath,
    paths,
)
from evalcluster.results import (
    Export,
    NewStudy,
)


class Starting(StudyBase):
    @staticmethod
    def init(
        path: AnyPath = ".",
        *,
        queries: AnyPath | None = None,
        corpus: AnyPath | None = None,
        runs: AnyPath | Sequence[AnyPath] = (),
        provider: str | None = None,
        model: str | None = None,
    ) -> NewStudy:
        """Writes a study file for the given files, or for those that it finds beside it."""
        from evalcluster.workflows.init import init

        texts = (None if file is None else os.fspath(file) for file in (queries, corpus))
        return init(Path(path), next(texts), next(texts), paths(runs), provider, model)

    def export(
        self, output: AnyPath, *, judge: str | None = None, format: str | None = None
    ) -> Export:
        """Writes the pool's judgments as "trec", "beir", "ranx", "quepid" or "parquet".

        By default, as `output` ends.
        """
        from evalcluster.workflows.export import export

        return export(self._gradebook(judge), os.fspath(output), format)
