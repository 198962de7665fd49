"""Compares the study's judges with each other, on the grades that they have already given."""

from dataclasses import dataclass, field
from itertools import combinations, takewhile

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.label_grades import LabelGrades
from evalcluster.grading.model_grades import ModelGrades
from evalcluster.grading.open_grades import open_grades
from evalcluster.grading.pair_status import IS_REPEAT, IS_UNGRADED
from evalcluster.pool import Pool
from evalcluster.scoring.side_by_side import GradedPairs, side_by_side
from evalcluster.stats.agreement import rho
from evalcluster.stats.correction import SMALLEST_SAMPLE
from evalcluster.workflows.calibrate.correction import corrected_board
from evalcluster.workflows.calibrate.result import Correction
from evalcluster.workflows.drift.agreement import defined, on_pairs
from evalcluster.workflows.drift.history import CheckSeries
from evalcluster.workflows.report.findings.costs import JudgeCost, judge_cost
from evalcluster.workflows.report.findings.scored_study import ScoredStudy

_MOST_PAIRS = 50_000  # for one agreement; more would only move its third decimal


@dataclass(frozen=True)
class JudgeAgreement:
    """How far two judges agree, from their stored grades or from a drift check."""

    of: str
    against: str
    time: str | None  # of the drift check; None if it is of stored grades
    pairs: int
    compared_on: str
    kappa: float | None
    rho: float | None  # between leaderboards
    grades: list[float]
    confusion: list[list[int]]  # `of` down, `against` across


@dataclass(frozen=True)
class JudgeFindings:
    """All that the report says about the judges."""

    costs: list[JudgeCost] = field(default_factory=list)
    agreements: list[JudgeAgreement] = field(default_factory=list)
    corrections: list[Correction] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def agreement(self, first: str, second: str) -> JudgeAgreement | None:
        """Returns the agreement of two judges, in either order, if they have been compared."""
        for agreement in self.agreements:
            if {agreement.of, agreement.against} == {first, second}:
                return agreement
        return None


def judge_findings(study: ScoredStudy, history: list[CheckSeries]) -> JudgeFindings:
    """Returns each judge's cost, each two judges' agreement, and the corrected leaderboards."""
    all_judges, notes = _grades_of_all_judges(study)
    costs = [
        judge_cost(grades, pairs)
        for grades, pairs in all_judges
        if isinstance(grades, ModelGrades) and "doc_hash" in pairs
    ]
    with_grades = [judge for judge in all_judges if judge.pairs["grade"].count()]
    from_stored_grades = []
    if len(with_grades) > 1:
        # As in a drift check, leaderboards go down to the deciding metric's cut-off.
        top = study.pool.narrowed(depth=study.metric.cutoff)
        for first, second in combinations(with_grades, 2):
            if agreement := _agreement(top, first, second, study.board.seed):
                from_stored_grades.append(agreement)
    corrections = [_correction(study, other) for other in with_grades[1:]]
    return JudgeFindings(
        costs=[cost for cost in costs if cost.graded or cost.rescores_usd != 0],
        agreements=_last_for_each_two(agreements_from_checks(history) + from_stored_grades),
        corrections=[correction for correction in corrections if correction],
        notes=notes,
    )


def agreements_from_checks(history: list[CheckSeries]) -> list[JudgeAgreement]:
    """Returns, for each two judges, the latest drift check that compared any pairs."""
    agreements = [
        JudgeAgreement(
            of=series.of,
            against=series.against,
            time=check.time,
            pairs=check.pairs,
            compared_on=check.compared_on,
            kappa=check.kappa,
            rho=check.rho,
            grades=check.grades,
            confusion=check.confusion,
        )
        for series in history
        for check in series.checks
        if check.pairs
    ]
    return _last_for_each_two(sorted(agreements, key=lambda agreement: str(agreement.time)))


def _last_for_each_two(agreements: list[JudgeAgreement]) -> list[JudgeAgreement]:
    by_judges = {frozenset((item.of, item.against)): item for item in agreements}
    return list(by_judges.values())


def _grades_of_all_judges(study: ScoredStudy) -> tuple[list[GradedPairs], list[str]]:
    """Returns the pool as each distinct judge has graded it, the report's own judge first.

    It also returns a note on each judge that cannot be opened.
    """
    workspace = study.grades.workspace
    judges = [GradedPairs(study.grades, study.pair_status)]
    notes = []
    for name in workspace.settings.judges:
        if name == study.grades.judge.name:
            continue
        try:
            grades = open_grades(workspace, name)
            if all(grades.identity != known.grades.identity for known in judges):
                judges.append(GradedPairs(grades, _pair_status(grades, study)))
        except SetupError:  # its message can quote a file, so it stays out of the page
            notes.append(
                f"The judge {name} is left out. `evalcluster compare --judge {name}` says why."
            )
    return judges, notes


def _pair_status(grades: JudgeGrades, study: ScoredStudy) -> pl.DataFrame:
    """Returns the pool's pairs with another judge's grades, on the queries that it covers."""
    if not isinstance(grades, ModelGrades):
        pair_status = grades.pair_status(study.pool.pairs)
        return pair_status.with_columns(grade=pl.when(grades.covers_query).then("grade"))
    if isinstance(study.grades, ModelGrades):
        return grades.pair_status(study.pool.pairs)
    # The report's own judge is a file, so its pool lacks the hashes that a model's grades need.
    if not grades.stored_judgments.has_grades:  # then the corpus need not be read for them
        return study.pool.pairs.with_columns(grade=None)
    return grades.pair_status(grades.pool().pairs)


def _agreement(
    top: Pool, first: GradedPairs, second: GradedPairs, seed: int
) -> JudgeAgreement | None:
    """Returns two judges' agreement from their stored grades, or None if they share no pair."""
    pairs = (
        first.pairs.with_columns(theirs=second.pairs["grade"])
        .filter(~IS_REPEAT, first.grades.covers_query, second.grades.covers_query)
        .drop_nulls(["grade", "theirs"])
    )
    if pairs.is_empty():
        return None
    sample = pairs.sample(min(pairs.height, _MOST_PAIRS), seed=seed)
    of_pairs = on_pairs(first.grades, second.grades, sample)
    leaderboard_rho = None
    if both := side_by_side(top, first, second):
        deciding_scores = next(iter(both.scores.values()))
        leaderboard_rho = defined(rho(deciding_scores.sum(axis=2)))
    return JudgeAgreement(
        of=first.grades.judge.name,
        against=second.grades.judge.name,
        time=None,
        pairs=of_pairs.pairs,
        compared_on=of_pairs.compared_on,
        kappa=defined(of_pairs.figures["kappa"].value),
        rho=leaderboard_rho,
        grades=of_pairs.grades,
        confusion=of_pairs.confusion,
    )


def _correction(study: ScoredStudy, other: GradedPairs) -> Correction | None:
    """Returns the leaderboard as another judge would give it, if that has graded enough queries.

    Those are the queries that a file labels, or the ones that `calibrate` or `migrate` drew.
    """
    pool = study.pool
    if isinstance(other.grades, LabelGrades):
        sample = [
            query for query in pool.answered_queries if query in other.grades.labelled_queries
        ]
    else:
        if isinstance(study.grades, LabelGrades):
            pool = other.grades.pool()  # with hashes
        unfinished = set(other.pairs.filter(IS_UNGRADED)["query_id"])
        drawn = pool.shuffled_queries(study.board.seed)
        sample = list(takewhile(lambda query: query not in unfinished, drawn))
    if len(sample) < SMALLEST_SAMPLE:
        return None
    command = f"calibrate --against {other.grades.judge.name}"
    return corrected_board(study.grades, other.grades, pool, sorted(sample), command).correction
