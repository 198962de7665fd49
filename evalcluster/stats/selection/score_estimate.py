"""The interface between a decision and an estimate of the scores on a partly judged pool."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from evalcluster.stats.rankings import Floats, Ints

Flags = NDArray[np.bool_]
Reals = NDArray[Any]  # floats of either precision: large arrays are 32-bit


@dataclass(frozen=True)
class ScoreRange:
    """What scores, or differences between scores, will be once the whole pool is judged.

    Each system's mean lies between the means of `low` and `high`, give or take its standard error.
    """

    low: Floats  # systems × queries
    high: Floats  # systems × queries
    error: Floats  # the standard error of each system's mean

    @property
    def middle(self) -> Floats:
        """The midpoint of each system's range."""
        midpoint: Floats = (self.low + self.high).mean(axis=1) / 2
        return midpoint

    @property
    def half_width(self) -> Floats:
        """Half the width of each system's range."""
        half_width: Floats = (self.high - self.low).mean(axis=1) / 2
        return half_width


@dataclass(frozen=True)
class OpenQuestion:
    """What is still to be shown: that no estimated lead is too high by more than its margin."""

    leader: int
    rivals: Ints
    margin: Floats  # for each rival, how far the lead over it can fall before the decision changes
    smallest_margin: float  # the margin that remains however the leads turn out
    risk: float  # the probability of a wrong decision that is acceptable


@dataclass(frozen=True)
class Round:
    """One round of judging."""

    number: int  # counted from 0
    left: int | None  # how many rounds may follow this one; None if there is no limit
    bought: int  # how many pairs earlier rounds sent to the judge
    open: Flags  # for each pair, whether it can be judged
    random: np.random.Generator


class ScoreEstimate(Protocol):
    """An estimate of every system's score from the grades so far."""

    @property
    def leader(self) -> int:
        """The index of the system that is ahead."""

    @property
    def has_enough_grades(self) -> bool:
        """Whether enough pairs are judged for the standard errors to be believed."""

    def scores(self) -> ScoreRange:
        """Returns every system's score."""

    def leads(self, leader: int) -> ScoreRange:
        """Returns the score of `leader` minus every system's score."""

    def pick(self, question: OpenQuestion, round_: Round) -> Ints:
        """Returns the pairs to judge next: none, if no open pair bears on the question."""
