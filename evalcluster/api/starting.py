"""From users' files to a study."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evalcluster.api.base import StudyBase
from evalcluster.api.options import AnyPath, paths

if TYPE_CHECKING:
    from evalcluster.workflows.init import NewStudy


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
