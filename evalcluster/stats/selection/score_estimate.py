"""What a decision needs to know of a partly judged pool."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from evalcluster.stats.rankings import Floats, Ints

Flags = NDArray[np.bool_]
Reals = NDArray[Any]  # of either precision: the large ones are 32-bit


@dataclass(frozen=True)
class ScoreRange:
    """Scores or their differences, as systems × queries, once the whole pool is judged.

    Their means lie between those of `low` and `high`, give or take a deviation of `error`.
    """

    low: Floats
    high: Floats
    error: Floats

    @property
    def middle(self) -> Floats:
        middle: Floats = (self.low + self.high).mean(axis=1) / 2
        return middle

    @property
    def reach(self) -> Floats:
        """From the middle to either end."""
        reach: Floats = (self.high - self.low).mean(axis=1) / 2
        return reach


@dataclass(frozen=True)
class OpenQuestion:
    """What is still to be shown: that the leader's lead over each rival errs by under `slack`."""

    leader: int
    rivals: Ints
    slack: Floats
    least_slack: float  # however the leads turn out
    risk: float  # that may remain


@dataclass(frozen=True)
class Round:
    number: int  # from 0
    left: int | None  # after this one, if rounds are limited
    bought: int  # in earlier rounds
    open: Flags  # the pairs that can be judged
    random: np.random.Generator


class ScoreEstimate(Protocol):
    @property
    def leader(self) -> int: ...

    @property
    def is_grounded(self) -> bool:
        """Enough is judged for the errors to be believed."""

    def scores(self) -> ScoreRange: ...

    def leads(self, leader: int) -> ScoreRange:
        """Of `leader` over every system."""

    def pick(self, question: OpenQuestion, round_: Round) -> Ints:
        """The pairs to judge next; none if no open pair bears on the question."""
