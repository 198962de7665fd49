"""Picks the class that holds a judge's grades."""

from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.label_grades import LabelGrades
from evalcluster.grading.model_grades import ModelGrades
from evalcluster.judges.judge import Judge
from evalcluster.settings.providers import JudgeKind
from evalcluster.workspace.workspace import Workspace


def grades_of_judge(workspace: Workspace, judge: Judge) -> JudgeGrades:
    """Returns a judge's grades for a study: a file's if it is `labels`, and else a model's."""
    if judge.kind is JudgeKind.LABELS:
        return LabelGrades(workspace, judge)
    return ModelGrades(workspace, judge)


def open_grades(workspace: Workspace, name: str | None) -> JudgeGrades:
    """Returns the grades of the study's judge with this name, or of its default judge."""
    return grades_of_judge(workspace, workspace.judge(name))
