"""What `analysis-results` returns, and how it is shown in a terminal."""

from dataclasses import dataclass, field

from evalcluster.display.terminal import Terminal
from evalcluster.display.text import dollars
from evalcluster.errors import counted
from evalcluster.grading.results import Estimate, what_it_takes
from evalcluster.results.base import Interval, Result
from evalcluster.scoring import wording


@dataclass(frozen=True)
class Score:
    """A score, or a difference of two."""

    value: float | None  # None while missing grades could change it
    range: Interval | None  # its bounds, when it is None
    interval: Interval | None = None  # 95%, over queries; None where they are too few


@dataclass(frozen=True, kw_only=True)
class Shortfall:
    """The grades that the metrics lack."""

    depth: int  # that the metrics need
    judged_depth: int  # down to which every result has a grade
    pairs: int
    estimate: Estimate | None  # None for labels, and without the study's texts


@dataclass(frozen=True, kw_only=True)
class AnalysisResult(Result):
    metric: str
    queries: int
    seed: int
    definitions: list[str] = field(default_factory=list)
    missing: Shortfall | None = None


def score_text(score: Score | None, sign: str = "") -> str:
    return wording.figure(score.value, score.range, score.interval, sign) if score else ""


def show_legend(out: Terminal, answer: AnalysisResult, *said: str) -> None:
    over = f"{answer.metric} over {counted(answer.queries, 'query', 'queries')}."
    ranges = [wording.RANGES] * bool(answer.missing)
    words = [over, "Brackets are 95% intervals.", *ranges, *said, *answer.definitions]
    out.say(" ".join(words), "dim")
    show_shortfall(out, answer.missing)


def show_shortfall(out: Terminal, missing: Shortfall | None) -> None:
    if missing is None:
        return
    whole = f" Every result has one down to rank {missing.judged_depth}."
    out.say(
        f"Missing: grades for {counted(missing.pairs, 'pair')} of the pool at depth "
        f"{missing.depth}.{whole * bool(missing.judged_depth)}"
    )
    if (estimate := missing.estimate) and estimate.calls:
        batch = f", or {dollars(estimate.batch_usd)} in batches" * bool(estimate.batch_usd)
        out.say(f"They would take {what_it_takes(estimate)}{batch}.", "bold")
        out.notes(estimate.notes)
