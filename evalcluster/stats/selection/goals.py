"""The decisions: which system is best, and whether a new one is worse than an old one.

The `repr` of `Best` and `Gate` is part of a stored key, so their names and fields must not change.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np
from scipy.special import ndtr  # the normal distribution function

from evalcluster.stats import bootstrap
from evalcluster.stats.bootstrap import EQUAL_WITHIN
from evalcluster.stats.rankings import Floats
from evalcluster.stats.selection.score_estimate import OpenQuestion, ScoreEstimate, ScoreRange

Verdict = Literal["better", "no worse", "worse", "undecided"]

_ONE_SIDED_95_Z = 1.645


def risk_for(confidence: float) -> float:
    """Returns the model's probability of a wrong decision at which judging stops: 0.001 for 95%.

    It is far below 1 - confidence, since the question is asked after every round, and the model is
    only roughly true.
    """
    return float(0.001 * ((1 - confidence) / 0.05) ** 1.3)


def risks(margin: Floats, standard_error: Floats) -> Floats:
    """Returns the probability that each estimate is too high by more than its margin."""
    probabilities: Floats = ndtr(margin / -standard_error.clip(1e-15))
    return probabilities


def is_answered(question: OpenQuestion, estimate: ScoreEstimate) -> bool:
    """Returns whether the risks over all rivals add up to no more than the question accepts."""
    standard_error = estimate.leads(question.leader).error[question.rivals]
    is_sure = risks(question.margin, standard_error).sum() <= question.risk
    return bool(is_sure and (estimate.has_enough_grades or not standard_error.any()))


class Goal(Protocol):
    """A decision to be reached by judging."""

    def question(self, estimate: ScoreEstimate, risk: float) -> OpenQuestion:
        """Returns what must be shown to reach the decision that the estimate now points to."""


@dataclass(frozen=True)
class Best:
    """The goal of showing that no system beats the leader by more than the tolerance."""

    tolerance: float

    def question(self, estimate: ScoreEstimate, risk: float) -> OpenQuestion:
        leader = estimate.leader
        lowest_leads = estimate.leads(leader).low.mean(axis=1)
        rivals = np.delete(np.arange(len(lowest_leads)), leader)
        allowed = self.tolerance + EQUAL_WITHIN
        return OpenQuestion(
            leader,
            rivals,
            margin=lowest_leads[rivals] + allowed,
            smallest_margin=allowed,
            risk=risk,
        )


@dataclass(frozen=True)
class Swaps:
    """Each system's swap probability: how often other queries would put it above the leader."""

    expected: Floats
    least: Floats  # if the unjudged pairs turn out in the leader's favour

    @classmethod
    def of(cls, leads: ScoreRange, seed: int) -> "Swaps":
        """Returns the swap probabilities from a bootstrap of the leader's leads."""
        low, high, noise = _bootstrap(leads, seed)
        margin = _ONE_SIDED_95_Z * leads.error[:, None]
        return cls(
            expected=_share_negative(low + np.sqrt(2) * noise),
            least=_share_negative(high + margin),
        )


def _share_negative(draws: Floats) -> Floats:
    """Returns the share of each row that is below zero. A draw of zero counts half."""
    below = (draws < -EQUAL_WITHIN).mean(axis=1)
    below_or_equal = (draws <= EQUAL_WITHIN).mean(axis=1)
    share: Floats = (below + below_or_equal) / 2
    return share


class _LeadDraws(NamedTuple):
    """A bootstrap of leads. Each array is systems × draws."""

    low: Floats  # the means of the lower bounds
    high: Floats  # the means of the upper bounds
    noise: Floats  # random errors of the size that the unjudged grades would add


def _bootstrap(leads: ScoreRange, seed: int) -> _LeadDraws:
    ((low, high),) = bootstrap.resampled([(leads.low, leads.high)], seed)
    noise = leads.error[:, None] * np.random.default_rng([seed, 1]).normal(size=bootstrap.DRAWS)
    return _LeadDraws(low, high, noise)


class LeadQuantiles(NamedTuple):
    """The bootstrap's 5% and 95% quantiles of a lead, as low and as high as each may turn out."""

    lower_at_least: float
    lower_at_most: float
    upper_at_least: float
    upper_at_most: float


@dataclass(frozen=True)
class Gate:
    """The goal of finding the verdict that the bootstrap would give with the whole pool judged."""

    new: int
    old: int
    tolerance: float
    seed: int

    def lead(self, estimate: ScoreEstimate) -> ScoreRange:
        """Returns the new system's score minus the old one's, as a single row."""
        leads = estimate.leads(self.new)
        old_row = slice(self.old, self.old + 1)
        low = leads.low[old_row]
        high = low if leads.low is leads.high else leads.high[old_row]  # so it is resampled once
        return ScoreRange(low, high, leads.error[old_row])

    def ends(self, lead: ScoreRange) -> LeadQuantiles:
        """Returns the ranges of the two ends of the lead's 90% bootstrap interval."""
        low, high, noise = _bootstrap(lead, self.seed)

        def quantile(draws: Floats, share: float) -> float:
            # Each draw counts once just below its value and once just above, so that a draw that
            # equals a threshold counts half.
            return float(np.quantile([draws - EQUAL_WITHIN, draws + EQUAL_WITHIN], share))

        tail = bootstrap.TIED_ABOVE
        return LeadQuantiles(
            lower_at_least=quantile(low + noise, tail),
            lower_at_most=quantile(high, tail),
            upper_at_least=quantile(low, 1 - tail),
            upper_at_most=quantile(high + noise, 1 - tail),
        )

    def question(self, estimate: ScoreEstimate, risk: float) -> OpenQuestion:
        ends = self.ends(self.lead(estimate))
        margins = self._margins(ends)
        if ends.lower_at_most > 0:  # a system that may be "better" is not left at "no worse"
            return self._question_for(margins["better"], risk)
        return self._question_for(max(margins.values()), risk)

    def verdict(self, estimate: ScoreEstimate, risk: float) -> Verdict | None:
        """Returns the first verdict that is shown to hold, or None if it takes more judgments."""
        for verdict, margin in self._margins(self.ends(self.lead(estimate))).items():
            if is_answered(self._question_for(margin, risk), estimate):
                return verdict
        return None

    def _margins(self, ends: LeadQuantiles) -> dict[Verdict, float]:
        """Returns by how much each verdict holds, in order of precedence. Below 0, it does not."""
        allowed = self.tolerance + 2 * EQUAL_WITHIN
        may_be_worse = -allowed - ends.lower_at_most
        return {
            "better": ends.lower_at_least,
            "no worse": ends.lower_at_least + allowed,
            "worse": min(may_be_worse, -ends.upper_at_most),
            "undecided": min(may_be_worse, ends.upper_at_least),
        }

    def _question_for(self, margin: float, risk: float) -> OpenQuestion:
        return OpenQuestion(
            self.new, np.array([self.old]), margin=np.array([margin]), smallest_margin=0, risk=risk
        )
