"""The other ways to have a pool judged, priced side by side."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from evalcluster.errors import SetupError
from evalcluster.grading.estimate import estimate
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.results import Estimate
from evalcluster.judges.judge import Judge
from evalcluster.settings.providers import JudgeKind
from evalcluster.workflows.plan.result import Plan, PriceOption
from evalcluster.workflows.plan.workflow import plan


def plan_with_options(judge_grades: JudgeGrades, retry_failed: bool) -> Plan:
    planned, workspace = plan(judge_grades, retry_failed), judge_grades.workspace
    if judge_grades.is_labels:
        return planned
    options = [_option(judge_grades.judge, planned, True)]
    for judge in _others(judge_grades):
        other = estimate(JudgeGrades(workspace, judge), workspace.texts.pool.pairs, retry_failed)
        options.append(_option(judge, other, False))
    return replace(planned, options=options)


def _others(judge_grades: JudgeGrades) -> Iterator[Judge]:
    """The study's judges, each with reasoning and without; but for the one that is planned."""
    workspace, own = judge_grades.workspace, judge_grades.judge
    for name, settings in sorted(workspace.settings.judges.items(), key=lambda j: j[0] != own.name):
        if settings.kind is JudgeKind.LABELS:
            continue
        with suppress(SetupError):  # a fault in another judge shows when that one is used
            judge = own if name == own.name else workspace.judge(name)
            if judge is not own:
                yield judge
            if judge.is_llm and settings.reasoning:
                yield replace(judge, settings=settings.model_copy(update={"reasoning": False}))


def _option(judge: Judge, delta: Estimate, is_current: bool) -> PriceOption:
    reasons = judge.is_llm and judge.settings.reasoning
    return PriceOption(
        judge.name, reasons, is_current, delta.calls, delta.online_usd, delta.batch_usd
    )
