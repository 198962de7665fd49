"""What every verb starts from: the study, opened afresh."""

from pathlib import Path
from typing import TYPE_CHECKING

from evalcluster.api.options import AnyPath

if TYPE_CHECKING:
    from evalcluster.grading.judge_grades import JudgeGrades
    from evalcluster.workspace.additions import Additions
    from evalcluster.workspace.workspace import Workspace


class StudyBase:
    _additions: "Additions | None" = None  # what Python code has given it

    def __init__(self, path: AnyPath = ".") -> None:
        from evalcluster.settings import study_path

        self.path = study_path(Path(path))
        self._open()  # so that a bad file fails here

    def _open(self, judges: bool = True) -> "Workspace":
        from evalcluster.workspace.workspace import Workspace

        return Workspace(self.path, self._additions, judges)

    def _gradebook(self, judge: str | None) -> "JudgeGrades":
        from evalcluster.grading.judge_grades import JudgeGrades

        study = self._open(judges=False)
        return JudgeGrades(study, study.judge(judge))
