"""Measures how far two judges agree: on single pairs, and on the order of the systems.

The frames here hold a sample's pairs, with the two judges' grades in `grade` and `theirs`.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.pool import Pool
from evalcluster.scoring.leaderboard import leaderboard
from evalcluster.scoring.side_by_side import GradedPairs, side_by_side
from evalcluster.stats import agreement, bootstrap
from evalcluster.stats.agreement import JackknifeEstimate
from evalcluster.stats.rankings import Floats
from evalcluster.workflows.drift.result import Disagreement

_MOST_DISAGREEMENTS_SHOWN = 5
_UNDEFINED = JackknifeEstimate(np.nan, np.nan, (np.nan, np.nan))

Figures = dict[str, JackknifeEstimate]  # by the name of the field of `Check` that has the value


@dataclass(frozen=True)
class PairAgreement:
    """How two judges agree on the pairs that both have graded."""

    figures: Figures
    pairs: int
    queries: int
    compared_on: str  # "grades", or "relevance" if the judges' scales differ
    grades: list[float]  # the labels of the confusion matrix
    confusion: list[list[int]]


@dataclass(frozen=True)
class SystemAgreement:
    """How two judges agree on the leaderboard, on the queries that both have graded completely."""

    figures: Figures
    whole_queries: int
    winner: str | None = None
    their_winner: str | None = None
    winner_changed: bool | None = None
    decision_moved: bool | None = None  # None if the queries are too few to tell
    favours: dict[str, float] = field(default_factory=dict)


def defined(value: float) -> float | None:
    """Returns the value, or None in place of NaN."""
    return None if np.isnan(value) else value


def comparable_grades(
    ours: JudgeGrades, theirs: JudgeGrades, pairs: pl.DataFrame
) -> tuple[Floats, Floats]:
    """Returns both judges' grades, with NaN if missing; as 0 or 1 if their scales differ."""
    our_grades = np.maximum(pairs["grade"].cast(pl.Float64).to_numpy(), 0)
    their_grades = np.maximum(pairs["theirs"].cast(pl.Float64).to_numpy(), 0)
    if _have_same_scale(ours, theirs):
        return our_grades, their_grades
    return _as_relevance(our_grades, ours), _as_relevance(their_grades, theirs)


def on_pairs(ours: JudgeGrades, theirs: JudgeGrades, pairs: pl.DataFrame) -> PairAgreement:
    """Returns the agreement on pairs that both judges have graded."""
    our_grades, their_grades = comparable_grades(ours, theirs, pairs)
    have_same_scale = _have_same_scale(ours, theirs)
    binary_scale = np.arange(2.0)
    scale = np.arange(ours.judge.rubric.top_grade + 1.0) if have_same_scale else binary_scale
    all_grades = np.unique([*scale, *our_grades, *their_grades])
    query = pairs["query_id"].rank("dense").to_numpy()
    # A confusion matrix for each query, since the intervals come from resampling queries.
    confusions = agreement.confusions(our_grades, their_grades, query, all_grades)
    binary_confusions = confusions
    if have_same_scale:
        binary_confusions = agreement.confusions(
            _as_relevance(our_grades, ours),
            _as_relevance(their_grades, theirs),
            query,
            binary_scale,
        )
    weighted_kappa = partial(agreement.weighted_kappa, grades=all_grades)
    return PairAgreement(
        figures={
            "agreement": agreement.jackknife(agreement.exact, confusions),
            "shift": agreement.jackknife(agreement.shift, confusions),
            "kappa": agreement.jackknife(agreement.kappa, confusions),
            "weighted_kappa": agreement.jackknife(weighted_kappa, confusions),
            "binary_kappa": agreement.jackknife(agreement.kappa, binary_confusions),
            "grade_rho": agreement.jackknife(agreement.grade_rho, confusions),
        },
        pairs=pairs.height,
        queries=len(confusions),
        compared_on="grades" if have_same_scale else "relevance",
        grades=all_grades.tolist(),
        confusion=confusions.sum(axis=0).astype(int).tolist(),
    )


def on_systems(
    ours: JudgeGrades, theirs: JudgeGrades, pool: Pool, pairs: pl.DataFrame, seed: int
) -> SystemAgreement:
    """Returns the agreement between the two judges' leaderboards on the deciding metric."""
    their_pairs = pairs.with_columns(grade="theirs")
    both = side_by_side(pool, GradedPairs(ours, pairs), GradedPairs(theirs, their_pairs))
    if both is None:
        return SystemAgreement({"rho": _UNDEFINED, "tau": _UNDEFINED}, whole_queries=0)
    systems = both.pool.systems
    metric, scores = next(iter(both.scores.items()))
    our_scores, their_scores = scores
    winner = systems[bootstrap.best_first(our_scores, our_scores)[0]]
    their_board = leaderboard(both.pool, {metric: (their_scores, their_scores)}, seed)
    their_winner = their_board.systems[0].name
    can_tell = bootstrap.has_enough_queries(len(both.pool.queries))
    gains = (their_scores - our_scores).mean(axis=1)
    favours = zip(systems, (gains - gains.mean()).tolist(), strict=True)
    by_query = scores.transpose(2, 0, 1)
    return SystemAgreement(
        figures={
            "rho": agreement.jackknife(agreement.rho, by_query),
            "tau": agreement.jackknife(agreement.tau, by_query),
        },
        whole_queries=len(both.pool.queries),
        winner=winner,
        their_winner=their_winner,
        winner_changed=winner != their_winner,
        decision_moved=winner not in their_board.best if can_tell else None,
        favours=dict(sorted(favours, key=lambda item: -item[1])),
    )


def why_undefined(figure: str, of_pairs: PairAgreement, of_systems: SystemAgreement) -> str:
    """Returns the reason why a figure has no value."""
    if not of_pairs.pairs:
        return "No pair has a grade from both."
    if figure in of_pairs.figures:
        return "A judge gave every pair the same grade."
    if not of_systems.whole_queries:
        return "No query was graded whole by both. Raise --pairs."
    return "There is one system, or a judge scores them all alike."


def worst_disagreements(
    ours: JudgeGrades, theirs: JudgeGrades, pairs: pl.DataFrame
) -> list[Disagreement]:
    """Returns the few pairs whose grades are furthest apart, with both judges' reasoning."""
    our_share = pl.col("grade") / ours.judge.rubric.top_grade
    their_share = pl.col("theirs") / theirs.judge.rubric.top_grade
    our_grades, their_grades = comparable_grades(ours, theirs, pairs)
    worst = (
        pairs.filter(pl.Series(our_grades != their_grades))
        .sort(-(our_share - their_share).abs(), "query_id", "doc_id")
        .head(_MOST_DISAGREEMENTS_SHOWN)
    )
    return [
        Disagreement(
            query_id=row["query_id"],
            doc_id=row["doc_id"],
            grade=row["grade"],
            their_grade=row["theirs"],
            reasoning=reasoning,
            their_reasoning=their_reasoning,
        )
        for row, reasoning, their_reasoning in zip(
            worst.iter_rows(named=True),
            ours.reasonings(worst),
            theirs.reasonings(worst),
            strict=True,
        )
    ]


def _have_same_scale(ours: JudgeGrades, theirs: JudgeGrades) -> bool:
    return ours.judge.rubric.top_grade == theirs.judge.rubric.top_grade


def _as_relevance(grades: Floats, of_judge: JudgeGrades) -> Floats:
    return np.where(np.isnan(grades), np.nan, grades >= of_judge.judge.relevant_from)
