"""The figures of a drift check: two sets of grades for one sample, set side by side."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from evalcluster.errors import counted
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.pool import Pool
from evalcluster.scoring.leaderboard import leaderboard
from evalcluster.scoring.side_by_side import side_by_side
from evalcluster.stats import agreement, bootstrap
from evalcluster.stats.agreement import Figure
from evalcluster.stats.rankings import Floats
from evalcluster.workflows.drift.result import Disagreement

_SHOWN = 5


def comparable(
    ours: JudgeGrades, theirs: JudgeGrades, sample: pl.DataFrame
) -> tuple[Floats, Floats]:
    """The columns `grade` and `theirs`, NaN if missing; as relevant or not if scales differ."""
    grades = [
        np.maximum(sample[name].cast(pl.Float64).to_numpy(), 0) for name in ("grade", "theirs")
    ]
    if ours.judge.rubric.top_grade != theirs.judge.rubric.top_grade:
        grades = [
            _relevant(own, judge_grades)
            for own, judge_grades in zip(grades, (ours, theirs), strict=True)
        ]
    return grades[0], grades[1]


def _relevant(grades: Floats, judge_grades: JudgeGrades) -> Floats:
    return np.where(np.isnan(grades), np.nan, grades >= judge_grades.judge.relevant_from)


def on_pairs(
    ours: JudgeGrades, theirs: JudgeGrades, both: pl.DataFrame
) -> tuple[dict[str, Figure], dict[str, Any]]:
    """For pairs that both have graded."""
    a, b = comparable(ours, theirs, both)
    same_scale = ours.judge.rubric.top_grade == theirs.judge.rubric.top_grade
    scale = np.arange(ours.judge.rubric.top_grade + 1.0 if same_scale else 2.0)
    grades, query = np.unique([*scale, *a, *b]), both["query_id"].rank("dense").to_numpy()
    graded = binary = agreement.confusions(a, b, query, grades)
    if same_scale:
        binary = agreement.confusions(
            _relevant(a, ours), _relevant(b, theirs), query, np.arange(2.0)
        )
    figures = {
        "agreement": agreement.over_queries(agreement.exact, graded),
        "shift": agreement.over_queries(agreement.shift, graded),
        "kappa": agreement.over_queries(agreement.kappa, graded),
        "weighted_kappa": agreement.over_queries(
            partial(agreement.weighted_kappa, grades=grades), graded
        ),
        "binary_kappa": agreement.over_queries(agreement.kappa, binary),
        "grade_rho": agreement.over_queries(agreement.grade_rho, graded),
    }
    return figures, {
        "pairs": both.height,
        "queries": len(graded),
        "compared_on": "grades" if same_scale else "relevance",
        "grades": grades.tolist(),
        "confusion": graded.sum(axis=0).astype(int).tolist(),
    }


def on_systems(
    ours: JudgeGrades, theirs: JudgeGrades, pool: Pool, sample: pl.DataFrame, seed: int
) -> tuple[dict[str, Figure], dict[str, Any]]:
    """By the deciding metric, on the queries of `pool` that both have graded whole."""
    both = side_by_side(pool, (ours, sample), (theirs, sample.with_columns(grade="theirs")))
    if both is None:
        nothing = Figure(np.nan, np.nan, (np.nan, np.nan))
        return {"rho": nothing, "tau": nothing}, {"whole_queries": 0}
    part, whole, (metric, scores) = both.pool, both.pool.queries, next(iter(both.scores.items()))
    after = leaderboard(part, {metric: (scores[1],) * 2}, [], seed)
    gain = (scores[1] - scores[0]).mean(axis=1)
    favour = sorted(
        zip(part.systems, (gain - gain.mean()).tolist(), strict=True), key=lambda f: -f[1]
    )
    per_query, enough = scores.transpose(2, 0, 1), len(whole) >= bootstrap.FEWEST_QUERIES
    winner, their_winner = (
        part.systems[bootstrap.best_first(scores[0], scores[0])[0]],
        after.systems[0].name,
    )
    return {
        "rho": agreement.over_queries(agreement.rho, per_query),
        "tau": agreement.over_queries(agreement.tau, per_query),
    }, {
        "whole_queries": len(whole),
        "winner": winner,
        "their_winner": their_winner,
        "winner_changed": winner != their_winner,
        "decision_moved": winner not in after.best if enough else None,
        "favours": dict(favour),
    }


def why_undefined(name: str, facts: dict[str, Any]) -> str:
    if not facts["pairs"]:
        return "No pair has a grade from both."
    if name not in ("rho", "tau"):
        return "A judge gave every pair the same grade."
    if not facts["whole_queries"]:
        return "No query was graded whole by both. Raise --pairs."
    return "There is one system, or a judge scores them all alike."


def decision_in_words(facts: dict[str, Any]) -> str:
    whole = counted(facts["whole_queries"], "whole query", "whole queries")
    winner, theirs = facts.get("winner"), facts.get("their_winner")
    if facts.get("decision_moved") is None:
        same = "" if winner is None else f" ({winner} leads, then {theirs})"
        return (
            f"Too few to tell whether the decision moved: {whole}{same}. Raise --pairs to have ten."
        )
    if facts["decision_moved"]:
        return f"The decision moved: on {whole}, {theirs} leads, and {winner} is not tied with it."
    tied = "still leads" if winner == theirs else f"is tied with the new leader, {theirs}"
    return f"The decision did not move: on {whole}, {winner} {tied}."


def disagreements(ours: JudgeGrades, theirs: JudgeGrades, both: pl.DataFrame) -> list[Disagreement]:
    apart = [pl.col(c) / b.judge.rubric.top_grade for c, b in (("grade", ours), ("theirs", theirs))]
    a, b = comparable(ours, theirs, both)
    worst = (
        both.filter(pl.Series(a != b))
        .sort(-(apart[0] - apart[1]).abs(), "query_id", "doc_id")
        .head(_SHOWN)
    )
    reasons = zip(ours.reasonings(worst), theirs.reasonings(worst), strict=True)
    rows = worst.select("query_id", "doc_id", "grade", "theirs").rows()
    return [Disagreement(*row + reason) for row, reason in zip(rows, reasons, strict=True)]
