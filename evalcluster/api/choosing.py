"""Choosing among systems with few judgments."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from evalcluster.api.base import StudyBase
from evalcluster.api.options import JudgingOptions, checked, judging_session

if TYPE_CHECKING:
    from evalcluster.workflows.gate.result import GateResult
    from evalcluster.workflows.select.result import Selection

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
        **paying: Unpack[JudgingOptions],
    ) -> Selection:
        """Finds a system within `tolerance` of the best, judging only what bears on that.

        `finish` then judges the contenders' own results in full. `rounds` limits the rounds of
        judging (5 in batch mode). `guide` names a cheap judge whose grades help to choose pairs.
        """
        from evalcluster.workflows.select.rounds import DecisionOptions, Rounds
        from evalcluster.workflows.select.workflow import select

        terms = DecisionOptions(tolerance, confidence, rounds, guide, checked(seed))
        with judging_session(self._open(), **paying) as session:
            return select(Rounds(session, judge, terms), finish)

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
        **paying: Unpack[JudgingOptions],
    ) -> GateResult:
        """Says whether `new` is better, no worse or worse, and stops judging once it knows."""
        from evalcluster.workflows.gate.workflow import gate
        from evalcluster.workflows.select.rounds import DecisionOptions, Rounds

        terms = DecisionOptions(tolerance, confidence, rounds, guide, checked(seed))
        with judging_session(self._open(), **paying) as session:
            return gate(Rounds(session, judge, terms), new, against)
