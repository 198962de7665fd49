"""Lists what weakens a report's answer, as sentences for its first screen."""

from datetime import date

from evalcluster.errors import counted
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.label_grades import LabelGrades
from evalcluster.grading.pair_status import HAS_FAILED, IS_UNGRADED
from evalcluster.judges import models
from evalcluster.workflows.drift.history import CheckSeries
from evalcluster.workflows.report.findings.scored_study import ScoredStudy

# Longer than the month's notice that a drift check gives, since a decision outlasts that.
_RETIREMENT_NOTICE_DAYS = 90


def study_concerns(study: ScoredStudy, history: list[CheckSeries]) -> list[str]:
    """Returns concerns about failed or unlabelled pairs, and about the study's judge."""
    grades = study.grades
    counts = study.board.pool
    concerns = []
    if isinstance(grades, LabelGrades):
        if filled_in := grades.count_filled_in(study.pair_status):
            concerns.append(
                f"{filled_in:,} of {counts.pairs:,} pairs ({filled_in / counts.pairs:.1%}) have no "
                f"label, and count as grade {grades.judge.settings.missing}."
            )
    elif counts.failed:
        # Only the kinds, since a failure's message can quote the reply.
        kinds = study.pair_status.filter(IS_UNGRADED, HAS_FAILED).group_by("kind").len()
        listed = ", ".join(f"{kind}: {count:,}" for kind, count in kinds.sort("kind").rows())
        concerns.append(
            f"{counted(counts.failed, 'pair')} failed ({listed}). "
            "The scores that they could change show a range."
        )
    relevant_history = [
        series
        for series in history
        if series.identities[0] == grades.identity and (series.is_self_check or series.is_current)
    ]
    return concerns + judge_concerns(grades, relevant_history)


def judge_concerns(grades: JudgeGrades, history: list[CheckSeries]) -> list[str]:
    """Returns the alarms of each series' latest check, and the judge's retirement if it is near."""
    retires = grades.judge.retires
    retires_soon = retires is not None and (retires - date.today()).days <= _RETIREMENT_NOTICE_DAYS
    concerns = []
    for series in history:
        check = series.latest
        if check is None:
            continue
        alarms = dict(check.alarms)
        if retires_soon and series.identities[0] == grades.identity:
            alarms.pop("retirement", None)  # it is reported below, as of today
        if alarms:
            other = "itself" if series.is_self_check else series.against
            concerns.append(
                f"Drift alarm on {check.time[:10]}, {series.of} against {other}: "
                + " ".join(alarms.values())
            )
    if retires_soon:
        concerns.append(str(models.retirement_note(grades.judge.pin.snapshot, retires)))
    return concerns
