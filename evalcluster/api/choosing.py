"""Choosing among systems with few judgments."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from evalcluster.api.base import StudyBase
from evalcluster.api.options import Paying, checked, spending_on

if TYPE_CHECKING:
    from evalcluster.results import GateResult, Selection

TOLERANCE, CONFIDENCE = 0.01, 0.95


class Choosing(StudyBase):
    def select(
        self,
        *,
        tolerance: float = TOLERANCE,
        confidence: float = CONFIDENCE,
        finish: bool = False,
        rounds: int | None = None,
        guide: str | None = None,
        judge: str | None = None,
        seed: int = 0,
        **paying: Unpack[Paying],
    ) -> Selection:
        """Finds a system within `tolerance` of the best, judging only what bears on that.

        `finish` then judges the contenders' own results in full. `rounds` limits the rounds of
        judging (5 in batch mode). `guide` names a cheap judge whose grades help to choose pairs.
        """
        from evalcluster.workflows.choosing.rounds import Rounds, Terms
        from evalcluster.workflows.choosing.select import select

        terms = Terms(tolerance, confidence, rounds, guide, checked(seed))
        with spending_on(self._open(), **paying) as spending:
            return select(Rounds(spending, judge, terms), finish)

    def gate(
        self,
        new: str,
        against: str,
        *,
        tolerance: float = TOLERANCE,
        confidence: float = CONFIDENCE,
        rounds: int | None = None,
        guide: str | None = None,
        judge: str | None = None,
        seed: int = 0,
        **paying: Unpack[Paying],
    ) -> GateResult:
        """Says whether `new` is better, no worse or worse, and stops judging once it knows."""
        from evalcluster.workflows.choosing.gate import gate
        from evalcluster.workflows.choosing.rounds import Rounds, Terms

        terms = Terms(tolerance, confidence, rounds, guide, checked(seed))
        with spending_on(self._open(), **paying) as spending:
            return gate(Rounds(spending, judge, terms), new, against)
