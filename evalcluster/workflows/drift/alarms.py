"""What makes a drift check an alarm, and how it is said. Alarms are sentences by kind."""

import hashlib
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from evalcluster.cluster.job import Job
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.pool import IDS
from evalcluster.settings import DriftSettings
from evalcluster.stats import drift
from evalcluster.stats.agreement import Figure
from evalcluster.stats.rankings import Floats
from evalcluster.workflows.drift.agreement import decision_in_words

Alarms = dict[str, str]
Figures = dict[str, Figure]

OF_GRADES = {"shift", "agreement", "snapshot"}
_NOTICE_DAYS = 30
_BASELINE_CHECKS = 5  # the first ones, so that a slow slide cannot move the floor with it


def from_retirement(job: Job, judge_grades: JudgeGrades) -> Alarms:
    day = job.retirement(judge_grades.judge)
    if day is None or (left := (day - date.today()).days) > _NOTICE_DAYS:
        return {}
    when = f"retires on {day}, in {left} days" if left > 0 else f"retired on {day}"
    return {"retirement": f"{judge_grades.judge.pin.snapshot} {when}."}


def noise_floor(earlier: list[dict[str, Any]]) -> drift.Floor:
    checks = [record["check"] for record in earlier[:_BASELINE_CHECKS]]
    pairs = sum(check["pairs"] for check in checks)
    flips = sum(check["pairs"] * (1 - (check["agreement"] or 0)) for check in checks)
    return drift.Floor(flips / pairs, pairs) if pairs else drift.Floor()


def from_passes(passes: Floats, floor: drift.Floor, figures: Figures) -> Alarms:
    """`passes` has a row for the stored grades, and one or two for fresh ones."""
    rows = passes[:, ~np.isnan(passes).any(axis=0)]
    if not rows.size:
        return {}
    change = (
        drift.confirm(rows[0], rows[1], rows[2], floor)
        if len(rows) == 3
        else drift.at_a_glance(rows[0], rows[1], floor)
    )
    return _said(change, figures, "the stored grades")


def panel(pairs: pl.DataFrame, grades: Floats) -> dict[str, Any]:
    """Lets a later check of the very same pairs compare them one by one."""
    ids = pairs.select(*IDS, "grade").write_csv().encode()
    return {"digest": hashlib.sha256(ids).hexdigest(), "grades": " ".join(f"{g:g}" for g in grades)}


def from_history(
    earlier: list[dict[str, Any]],
    now: dict[str, Any],
    grades: tuple[Floats, Floats],
    figures: Figures,
    queries: int,
) -> Alarms:
    """Against the first check of the same pairs; failing that, the one with most queries."""
    if not earlier:
        return {}
    same = [record for record in earlier if record["panel"]["digest"] == now["digest"]]
    first = same[0] if same else max(earlier, key=lambda record: record["check"]["queries"])

    def moved(name: str) -> bool:
        error = first["errors"].get(name, np.nan)
        then = Figure(first["check"][name] or 0, error, (np.nan, np.nan))
        return drift.moved(then, figures[name], min(queries, first["check"]["queries"]))

    if same:
        rows = np.array([grades[0], np.array(first["panel"]["grades"].split(), float), grades[1]])
        change = drift.since(*rows[:, ~np.isnan(rows).any(axis=0)])
    else:
        change = drift.Change(moved("shift"), moved("agreement"))
    then = first["check"]
    before = f"; on {then['time'][:10]} it was {{}}."
    found = _said(change, figures, "the study's judge")
    for name, was in (
        ("shift", f"{then['shift'] or 0:+.1%}"),
        ("agreement", f"{then['agreement'] or 0:.1%}"),
    ):
        if name in found:
            found[name] = found[name].rstrip(".") + before.format(was)
    return found


def _said(change: drift.Change, figures: Figures, reference: str) -> Alarms:
    found = {}
    if change.shifted:
        found["shift"] = (
            f"The net share of pairs graded above {reference} is {figures['shift'].value:+.1%}."
        )
    if change.disagrees:
        found["agreement"] = (
            f"Agreement with {reference} has changed to {figures['agreement'].value:.1%}."
        )
    return found


def from_floors(settings: DriftSettings, figures: Figures) -> Alarms:
    found = {}
    for name, floor in (("kappa", settings.min_kappa), ("rho", settings.min_rho)):
        value = figures[name].value
        if floor is not None and not value >= floor:  # a floor that cannot be checked is not met
            shown = "undefined" if np.isnan(value) else f"{value:.3f}"
            found[f"min_{name}"] = f"{name} is {shown}, and the study's floor is {floor:g}."
    return found


def in_words(itself: bool, found: Alarms, facts: dict[str, Any], problem: str | None) -> list[str]:
    """Whether the grades moved, whether the decision moved, and what to do."""
    changed, differ = bool(found.keys() & OF_GRADES), 1 - (facts["agreement"] or 0)
    if not facts["pairs"]:
        said = ["No pair could be compared."]
    elif changed:
        said = [f"The grades moved: {differ:.1%} differ.", decision_in_words(facts)]
    elif problem:
        said = [f"{differ:.1%} of the grades differ, but the check is incomplete."]
    elif itself:
        said = [f"The grades did not move: {differ:.1%} differ, which is the judge's own noise."]
    else:
        said = [f"The grades differ on {differ:.1%} of pairs; two judges always differ."]
        said.append(decision_in_words(facts))
    if itself and changed:
        said.append("Add no more to this pool: old and new grades would mix. `migrate` moves it.")
    elif "retirement" in found:
        said.append("Choose a new judge, and move the study with `migrate --to`.")
    elif changed:
        said.append(
            "Find out what changed in that judge. If it is meant, give --new-baseline once."
        )
    elif problem or not facts["pairs"]:
        said.append("Mend the cause, and check again.")
    elif found or facts.get("decision_moved"):
        said.append(
            "Read the pairs that they disagree on; `calibrate` shows which is nearer people."
        )
    else:
        said.append("Nothing to do.")
    return said
