"""What `select` returns, and how it is shown in a terminal."""

from dataclasses import dataclass

from evalcluster.display.text import dollars
from evalcluster.errors import counted
from evalcluster.grading.results import Coverage
from evalcluster.results.base import Interval, Spent


@dataclass(frozen=True)
class Saving:
    """Against judging every result down to the metric's cut-off."""

    whole: int  # the judgments that that would have taken, given what the store held
    whole_usd: float | None
    times: float | None  # `whole` over those that were made; None if none was


@dataclass(frozen=True)
class EstimatedSystem:
    name: str
    scores: dict[str, float | None]  # None where there is only a range
    intervals: dict[str, Interval]  # for the score on these queries, with the whole pool judged
    estimated: bool  # False once no missing grade can change the score


@dataclass(frozen=True, kw_only=True)
class Decision(Spent, Coverage):
    metric: str
    queries: int
    tolerance: float
    confidence: float  # 1 where nothing was estimated
    rounds: int
    seed: int
    saving: Saving
    systems: list[EstimatedSystem]


def estimated_score_text(system: EstimatedSystem, metric: str) -> str:
    score, (low, high) = system.scores[metric], system.intervals[metric]
    if score is None:
        return f"{low:.4f} to {high:.4f}"
    return f"~{score:.3f} [{low:.3f}, {high:.3f}]" if system.estimated else f"{score:.4f}"


def legend_text(result: Decision) -> str:
    said = [f"Judged by {result.judge}, over {counted(result.queries, 'query', 'queries')}."]
    scores = [system.scores[result.metric] for system in result.systems if system.estimated]
    if any(score is not None for score in scores):
        said.append("~ marks an estimate of the whole pool's score, with its 95% interval.")
    if None in scores:
        said.append("'a to b' is the range that unjudged pairs allow.")
    return " ".join(said)


def saving_text(result: Decision) -> str:
    judged, saving = result.pool.judged, result.saving
    did = f"Judged {counted(judged, 'pair')}" if judged else "Judged nothing new"
    did += f" in {counted(result.rounds, 'round')}" * bool(judged and result.rounds)
    if saving.whole <= judged:
        return f"{did}." + f" The pool has {result.pool.pairs:,}." * bool(judged)
    price = f" ({dollars(saving.whole_usd)})" if saving.whole_usd else ""
    times = f": {saving.times:.1f} times as many" if saving.times and not result.incomplete else ""
    return f"{did}. Judging every top result would have taken {saving.whole:,}{price}{times}."
