"""The study's judges set side by side, on the grades that they have already given."""

from dataclasses import dataclass, field
from itertools import combinations, takewhile

import numpy as np
import polars as pl

from evalcluster.errors import SetupError
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.pool import Pool
from evalcluster.scoring.side_by_side import Side, side_by_side
from evalcluster.stats.agreement import rho
from evalcluster.stats.correction import SMALLEST_SAMPLE
from evalcluster.workflows.calibrate.correction import estimated
from evalcluster.workflows.calibrate.result import Correction
from evalcluster.workflows.drift.agreement import on_pairs
from evalcluster.workflows.drift.history import Series
from evalcluster.workflows.report.findings.costs import Spend, spend
from evalcluster.workflows.report.findings.ranking import ScoredStudy

_MOST_PAIRS = 50_000  # for one agreement; more would only move its third decimal


@dataclass(frozen=True)
class Agreement:
    of: str
    against: str
    time: str | None  # of the drift check; None if it is of stored grades
    pairs: int
    compared_on: str
    kappa: float | None
    rho: float | None  # between leaderboards
    grades: list[float]
    confusion: list[list[int]]  # `of` down, `against` across


@dataclass
class Judges:
    spends: list[Spend] = field(default_factory=list)
    agreements: list[Agreement] = field(default_factory=list)
    corrections: list[Correction] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def agreement(self, first: str, second: str) -> Agreement | None:
        return next((a for a in self.agreements if {a.of, a.against} == {first, second}), None)


def from_checks(history: list[Series]) -> list[Agreement]:
    """The latest check of each two judges that compared any pairs."""
    shown = [name for name in Agreement.__dataclass_fields__ if name not in ("of", "against")]
    checks = [(own, check) for own in history for check in own.checks if check["pairs"]]
    latest = {
        frozenset((own.of, own.against)): Agreement(
            own.of, own.against, **{k: check[k] for k in shown}
        )
        for own, check in sorted(checks, key=lambda pair: pair[1]["time"])
    }
    return list(latest.values())


def judges(found: ScoredStudy, history: list[Series]) -> Judges:
    ours, result = found.judge_grades, Judges()
    graded = {ours: found.pair_status}
    for name in ours.workspace.settings.judges:
        try:
            judge_grades = (
                ours
                if name == ours.judge.name
                else JudgeGrades(ours.workspace, ours.workspace.judge(name))
            )
            if all(judge_grades.identity != known.identity for known in graded):
                graded[judge_grades] = _pair_status(judge_grades, found)
        except SetupError:  # its message can quote a file, so it stays out of the page
            result.notes.append(
                f"The judge {name} is left out. `evalcluster compare --judge {name}` says why."
            )
    spends = (spend(b, own) for b, own in graded.items() if "doc_hash" in own and not b.is_labels)
    result.spends = [own for own in spends if own.graded or own.rescores_usd != 0]
    graded = {judge_grades: own for judge_grades, own in graded.items() if own["grade"].count()}

    stored = []
    if len(graded) > 1:
        top, twos = found.pool.narrowed(depth=found.metric.cutoff), combinations(graded.items(), 2)
        stored = [own for two in twos if (own := _agreement(top, *two, found.board.seed))]
    by_names = {frozenset((a.of, a.against)): a for a in (*from_checks(history), *stored)}
    result.agreements = list(by_names.values())
    for judge_grades in list(graded)[1:]:
        result.corrections += _correction(found, judge_grades, graded[judge_grades])
    return result


def _pair_status(judge_grades: JudgeGrades, found: ScoredStudy) -> pl.DataFrame:
    if judge_grades.is_labels:
        pair_status = judge_grades.pair_status(found.pool.pairs)
        return pair_status.with_columns(grade=pl.when(judge_grades.covers_query).then("grade"))
    if not found.judge_grades.is_labels:
        return judge_grades.pair_status(found.pool.pairs)
    if not judge_grades.stored_judgments.has_grades:  # spares reading the corpus
        return found.pool.pairs.with_columns(grade=None)
    return judge_grades.pair_status(judge_grades.pool().pairs)


def _agreement(top: Pool, first: Side, second: Side, seed: int) -> Agreement | None:
    """Leaderboards go down to the deciding metric's cut-off, as in a drift check."""
    (ours, pair_status), (theirs, their_pair_status) = first, second
    pairs = pair_status.with_columns(theirs=their_pair_status["grade"])
    both = pairs.filter(~pl.col("repeat"), ours.covers_query, theirs.covers_query).drop_nulls(
        ["grade", "theirs"]
    )
    if both.is_empty():
        return None
    figures, facts = on_pairs(ours, theirs, both.sample(min(both.height, _MOST_PAIRS), seed=seed))
    whole = side_by_side(top, first, second)
    values = {
        "kappa": figures["kappa"].value,
        "rho": rho(next(iter(whole.scores.values())).sum(axis=2)) if whole else np.nan,
    }
    facts |= {name: None if np.isnan(value) else value for name, value in values.items()}
    del facts["queries"]
    return Agreement(ours.judge.name, theirs.judge.name, None, **facts)


def _correction(
    found: ScoredStudy, other: JudgeGrades, pair_status: pl.DataFrame
) -> list[Correction]:
    """On the queries that a file labels, or on those that `calibrate` or `migrate` drew."""
    pool = found.pool if other.is_labels or not found.judge_grades.is_labels else other.pool()
    if other.is_labels:
        sample = [query for query in pool.answered if query in other.labelled_queries]
    else:
        lacking = set(pair_status.filter(pl.col("grade").is_null())["query_id"])
        sample = list(
            takewhile(lambda q: q not in lacking, pool.shuffled_queries(found.board.seed))
        )
    if len(sample) < SMALLEST_SAMPLE:
        return []
    command = f"calibrate --against {other.judge.name}"
    return [estimated(found.judge_grades, other, pool, sorted(sample), command)[0]]
