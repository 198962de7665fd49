"""The decisions: which system is best, and whether a new one is worse than an old one."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from scipy.special import ndtr

from evalcluster.stats import bootstrap
from evalcluster.stats.rankings import Floats
from evalcluster.stats.selection.score_estimate import OpenQuestion, ScoreEstimate, ScoreRange

Verdict = Literal["better", "no worse", "worse", "undecided"]
_EQUAL = bootstrap.EQUAL_WITHIN


def risk_for(confidence: float) -> float:
    """The risk at which to stop, by the model's own reckoning: 0.001 for 95%.

    It is far below 1 - confidence, since the question is asked after every round, and the model is
    only roughly true.
    """
    return float(0.001 * ((1 - confidence) / 0.05) ** 1.3)


def risks(slack: Floats, error: Floats) -> Floats:
    chances: Floats = ndtr(slack / -error.clip(1e-15))
    return chances


def is_answered(question: OpenQuestion, outlook: ScoreEstimate) -> bool:
    error = outlook.leads(question.leader).error[question.rivals]
    is_sure = risks(question.slack, error).sum() <= question.risk
    return bool(is_sure and (outlook.is_grounded or not error.any()))


class Goal(Protocol):
    def question(self, outlook: ScoreEstimate, risk: float) -> OpenQuestion: ...


@dataclass(frozen=True)
class Best:
    """No system beats the leader by more than the tolerance."""

    tolerance: float

    def question(self, outlook: ScoreEstimate, risk: float) -> OpenQuestion:
        leader = outlook.leader
        least = outlook.leads(leader).low.mean(axis=1)
        rivals = np.delete(np.arange(len(least)), leader)
        allowed = self.tolerance + _EQUAL
        return OpenQuestion(leader, rivals, least[rivals] + allowed, allowed, risk)


@dataclass(frozen=True)
class Swaps:
    """How often other queries would put each system above the leader."""

    expected: Floats
    least: Floats  # if the unjudged pairs go the leader's way

    @classmethod
    def of(cls, leads: ScoreRange, seed: int) -> "Swaps":
        low, high, noise = _draws(leads, seed)
        margin = 1.645 * leads.error[:, None]

        def share(draws: Floats) -> Floats:
            halves: Floats = ((draws < -_EQUAL).mean(axis=1) + (draws <= _EQUAL).mean(axis=1)) / 2
            return halves

        return cls(share(low + np.sqrt(2) * noise), share(high + margin))


def _draws(leads: ScoreRange, seed: int) -> tuple[Floats, Floats, Floats]:
    """The bootstrap of both ends; and the spread that unjudged grades would add to it."""
    is_one = leads.low is leads.high
    means = bootstrap.resampled_means([leads.low] if is_one else [leads.low, leads.high], seed)
    noise = leads.error[:, None] * np.random.default_rng([seed, 1]).normal(size=bootstrap.DRAWS)
    return means[0], means[-1], noise


@dataclass(frozen=True)
class Gate:
    """The verdict that the bootstrap would give with the whole pool judged."""

    new: int
    old: int
    tolerance: float
    seed: int

    def lead(self, outlook: ScoreEstimate) -> ScoreRange:
        leads, old = outlook.leads(self.new), slice(self.old, self.old + 1)
        low = leads.low[old]
        return ScoreRange(
            low, low if leads.low is leads.high else leads.high[old], leads.error[old]
        )

    def ends(self, lead: ScoreRange) -> tuple[float, float, float, float]:
        """The bootstrap's 5% point at its lowest and highest, then its 95% point likewise."""
        low, high, noise = _draws(lead, self.seed)

        def point(draws: Floats, share: float) -> float:
            return float(np.quantile([draws - _EQUAL, draws + _EQUAL], share))  # equal counts half

        tail = bootstrap.TIED_ABOVE
        floors = point(low + noise, tail), point(high, tail)
        return *floors, point(low, 1 - tail), point(high + noise, 1 - tail)

    def _margins(self, ends: tuple[float, float, float, float]) -> dict[Verdict, float]:
        """By how much each verdict holds. The first that does is the one."""
        floor, floor_at_most, ceiling_at_least, ceiling = ends
        allowed = self.tolerance + 2 * _EQUAL
        may_be_worse = -allowed - floor_at_most
        return {
            "better": floor,
            "no worse": floor + allowed,
            "worse": min(may_be_worse, -ceiling),
            "undecided": min(may_be_worse, ceiling_at_least),
        }

    def question(self, outlook: ScoreEstimate, risk: float) -> OpenQuestion:
        ends = self.ends(self.lead(outlook))
        margins = self._margins(ends)
        # What looks better is not left at "no worse".
        return self._asking(margins["better"] if ends[1] > 0 else max(margins.values()), risk)

    def _asking(self, margin: float, risk: float) -> OpenQuestion:
        return OpenQuestion(self.new, np.array([self.old]), np.array([margin]), 0, risk)

    def verdict(self, outlook: ScoreEstimate, risk: float) -> Verdict | None:
        """None while more judgments could tell."""
        for verdict, margin in self._margins(self.ends(self.lead(outlook))).items():
            if is_answered(self._asking(margin, risk), outlook):
                return verdict
        return None
