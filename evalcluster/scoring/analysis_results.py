"""The parts that the results of `by-tag`, `by-attribute`, `versus` and `health` share."""

from dataclasses import dataclass, field

from evalcluster.display.terminal import Terminal
from evalcluster.display.text import dollars
from evalcluster.errors import counted
from evalcluster.grading.results import Estimate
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

    def show(self, out: Terminal) -> None:
        """Prints how many grades are missing, and what they would cost."""
        line = (
            f"Missing: grades for {counted(self.pairs, 'pair')} of the pool at depth {self.depth}."
        )
        if self.judged_depth:
            line += f" Every result has one down to rank {self.judged_depth}."
        out.say(line)
        if self.estimate and self.estimate.calls:
            price = self.estimate.in_words()
            if self.estimate.batch_usd:
                price += f", or {dollars(self.estimate.batch_usd)} in batches"
            out.say(f"They would take {price}.", "bold")
            out.notes(self.estimate.notes)


@dataclass(frozen=True, kw_only=True)
class AnalysisResult(Result):
    """The answer to a follow-up question, on one metric."""

    metric: str
    queries: int
    seed: int
    definitions: list[str] = field(default_factory=list)
    missing: Shortfall | None = None

    def show_legend(self, out: Terminal, explanations: list[str]) -> None:
        """Prints how to read the figures, with the command's own sentences, and what is missing."""
        sentences = [
            f"{self.metric} over {counted(self.queries, 'query', 'queries')}.",
            "Brackets are 95% intervals.",
        ]
        if self.missing:
            sentences.append(wording.RANGES)
        out.say(" ".join([*sentences, *explanations, *self.definitions]), "dim")
        if self.missing:
            self.missing.show(out)


def score_text(score: Score | None, sign: str = "") -> str:
    """Returns a score for a table's cell, which is empty for None. A difference has `sign` "+"."""
    if score is None:
        return ""
    return wording.figure(score.value, score.range, score.interval, sign)
