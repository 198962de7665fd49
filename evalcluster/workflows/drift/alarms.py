"""Decides what makes a drift check an alarm. Each function returns its alarms' messages by kind."""

from datetime import date

import numpy as np

from evalcluster.cluster.job import Job
from evalcluster.judges.judge import Judge
from evalcluster.settings import DriftSettings
from evalcluster.stats import drift
from evalcluster.stats.agreement import JackknifeEstimate
from evalcluster.stats.rankings import Floats
from evalcluster.workflows.drift.agreement import Figures
from evalcluster.workflows.drift.records import CheckRecord, FreshGrades

Alarms = dict[str, str]

# The kinds of alarm that mean that the judge's grades have changed.
_OF_CHANGED_GRADES = {"shift", "agreement", "snapshot"}
_RETIREMENT_NOTICE_DAYS = 30
# The noise floor comes from the first checks only, so that a slow slide cannot move it along.
_NOISE_FLOOR_CHECKS = 5


def grades_changed(alarms: Alarms) -> bool:
    """Returns whether any of the alarms says that the judge now grades differently."""
    return bool(alarms.keys() & _OF_CHANGED_GRADES)


def from_retirement(job: Job, judge: Judge) -> Alarms:
    """Returns an alarm if the judge's model has retired, or soon will."""
    day = job.retirement(judge)
    if day is None:
        return {}
    days_left = (day - date.today()).days
    if days_left > _RETIREMENT_NOTICE_DAYS:
        return {}
    when = f"retires on {day}, in {days_left} days" if days_left > 0 else f"retired on {day}"
    return {"retirement": f"{judge.pin.snapshot} {when}."}


def noise_floor(baselines: list[CheckRecord]) -> drift.NoiseFloor:
    """Returns the share of its grades that the judge changed in its first checks of itself."""
    checks = [record.check for record in baselines[:_NOISE_FLOOR_CHECKS]]
    pairs = sum(check.pairs for check in checks)
    flips = sum(check.pairs * (1 - (check.agreement or 0)) for check in checks)
    return drift.NoiseFloor(flips / pairs, pairs) if pairs else drift.NoiseFloor()


def from_passes(passes: list[Floats], floor: drift.NoiseFloor, figures: Figures) -> Alarms:
    """Returns alarms on a judge's check of itself.

    `passes` has the stored grades, and then the fresh ones of one pass or two.
    """
    rows = _graded_in_all(passes)
    if not rows.size:
        return {}
    if len(rows) == 3:
        change = drift.two_pass_change(rows[0], rows[1], rows[2], floor)
    else:
        change = drift.single_pass_change(rows[0], rows[1], floor)
    return _from_change(change, figures, "the stored grades")


def from_history(
    baselines: list[CheckRecord],
    panel: FreshGrades,
    grades: tuple[Floats, Floats],
    figures: Figures,
    queries: int,
) -> Alarms:
    """Returns alarms if another judge compares with the stored grades differently than it did.

    The reference is the first check of the very same pairs, or else the one with most queries.
    `grades` has the stored grades and the fresh ones.
    """
    if not baselines:
        return {}
    stored, fresh = grades
    of_same_pairs = [record for record in baselines if record.panel.digest == panel.digest]
    if of_same_pairs:
        reference = of_same_pairs[0]
        change = drift.change_since(*_graded_in_all([stored, reference.panel.grade_array(), fresh]))
    else:
        reference = max(baselines, key=lambda record: record.check.queries)
        change = drift.Change(
            _has_moved("shift", reference.check.shift, reference, figures, queries),
            _has_moved("agreement", reference.check.agreement, reference, figures, queries),
        )
    then = reference.check
    values_then = {"shift": f"{then.shift or 0:+.1%}", "agreement": f"{then.agreement or 0:.1%}"}
    return {
        kind: f"{message.rstrip('.')}; on {then.time[:10]} it was {values_then[kind]}."
        for kind, message in _from_change(change, figures, "the study's judge").items()
    }


def from_minimums(settings: DriftSettings, figures: Figures) -> Alarms:
    """Returns an alarm for each of `min_kappa` and `min_rho` that is not met, or is undefined."""
    alarms = {}
    for name, minimum in (("kappa", settings.min_kappa), ("rho", settings.min_rho)):
        value = figures[name].value
        if minimum is not None and (np.isnan(value) or value < minimum):
            shown = "undefined" if np.isnan(value) else f"{value:.3f}"
            alarms[f"min_{name}"] = f"{name} is {shown}, and the study's floor is {minimum:g}."
    return alarms


def _graded_in_all(passes: list[Floats]) -> Floats:
    """Returns the grades as passes × pairs, without the pairs that any pass lacks."""
    rows = np.array(passes)
    complete: Floats = rows[:, ~np.isnan(rows).any(axis=0)]
    return complete


def _has_moved(
    name: str, value_then: float | None, reference: CheckRecord, figures: Figures, queries: int
) -> bool:
    then = JackknifeEstimate(value_then or 0, reference.errors.get(name, np.nan), (np.nan, np.nan))
    return drift.has_moved(then, figures[name], min(queries, reference.check.queries))


def _from_change(change: drift.Change, figures: Figures, reference: str) -> Alarms:
    alarms = {}
    if change.shifted:
        alarms["shift"] = (
            f"The net share of pairs graded above {reference} is {figures['shift'].value:+.1%}."
        )
    if change.disagrees:
        alarms["agreement"] = (
            f"Agreement with {reference} has changed to {figures['agreement'].value:.1%}."
        )
    return alarms
