"""The part of a result that `select` and `gate` share, and how it is put into words."""

from dataclasses import dataclass

from evalcluster.display.text import dollars
from evalcluster.errors import counted
from evalcluster.grading.results import Coverage
from evalcluster.results.base import Interval, Spent


@dataclass(frozen=True)
class Saving:
    """What judging every result down to the metric's cut-off would have taken instead."""

    whole: int  # the judgments, given what the store held
    whole_usd: float | None
    times: float | None  # `whole` over the judgments that were made; None if none was


@dataclass(frozen=True)
class EstimatedSystem:
    """A system's score with the whole pool judged, as far as a part of the pool tells it."""

    name: str
    scores: dict[str, float | None]  # None where there is only a range
    intervals: dict[str, Interval]  # for the score on these queries, with the whole pool judged
    estimated: bool  # False once no missing grade can change the score


@dataclass(frozen=True, kw_only=True)
class Decision(Spent, Coverage):
    """What was judged to answer a question, and the scores that came of it."""

    metric: str
    queries: int
    tolerance: float
    confidence: float  # 1 where nothing was estimated
    rounds: int
    seed: int
    saving: Saving
    systems: list[EstimatedSystem]


def estimated_score_text(system: EstimatedSystem, metric: str) -> str:
    """Returns a system's exact score, its estimate with an interval, or its range."""
    score = system.scores[metric]
    low, high = system.intervals[metric]
    if score is None:
        return f"{low:.4f} to {high:.4f}"
    if system.estimated:
        return f"~{score:.3f} [{low:.3f}, {high:.3f}]"
    return f"{score:.4f}"


def legend_text(decision: Decision) -> str:
    """Returns the sentences that explain a table of estimated scores."""
    queries = counted(decision.queries, "query", "queries")
    sentences = [f"Judged by {decision.judge}, over {queries}."]
    estimates = [system.scores[decision.metric] for system in decision.systems if system.estimated]
    if any(estimate is not None for estimate in estimates):
        sentences.append("~ marks an estimate of the whole pool's score, with its 95% interval.")
    if None in estimates:
        sentences.append("'a to b' is the range that unjudged pairs allow.")
    return " ".join(sentences)


def saving_text(decision: Decision) -> str:
    """Returns how much was judged, and how much that saved."""
    judged = decision.pool.judged
    saving = decision.saving
    work = f"Judged {counted(judged, 'pair')}" if judged else "Judged nothing new"
    if judged and decision.rounds:
        work += f" in {counted(decision.rounds, 'round')}"
    if saving.whole <= judged:
        return f"{work}. The pool has {decision.pool.pairs:,}." if judged else f"{work}."
    alternative = f"Judging every top result would have taken {saving.whole:,}"
    if saving.whole_usd:
        alternative += f" ({dollars(saving.whole_usd)})"
    if saving.times and not decision.incomplete:
        alternative += f": {saving.times:.1f} times as many"
    return f"{work}. {alternative}."
