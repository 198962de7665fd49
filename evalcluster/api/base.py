"""What every verb starts from: the study, opened afresh."""

from pathlib import Path
from typing import TYPE_CHECKING

from evalcluster.api.options import AnyPath

if TYPE_CHECKING:
    from evalcluster.workflows.grades.gradebook import Gradebook
    from evalcluster.workflows.workspace.additions import Additions
    from evalcluster.workflows.workspace.workspace import Workspace


class StudyBase:
    _additions: "Additions | None" = None  # what Python code has given it

    def __init__(self, path: AnyPath = ".") -> None:
        from evalcluster.study import study_path

        self.path = study_path(Path(path))
        self._open()  # so that a bad file fails here

    def _open(self, judges: bool = True) -> "Workspace":
        from evalcluster.workflows.workspace.workspace import Workspace

        return Workspace(self.path, self._additions, judges)

    def _gradebook(self, judge: str | None) -> "Gradebook":
        from evalcluster.workflows.grades.gradebook import Gradebook

        study = self._open(judges=False)
        return Gradebook(study, study.judge(judge))
