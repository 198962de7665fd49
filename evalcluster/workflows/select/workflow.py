"""Finds the best system with as few judgments as it takes."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from evalcluster.errors import examples
from evalcluster.grading.session import JudgingSession
from evalcluster.results.base import fields_of
from evalcluster.scoring.comparison import study_leaderboard
from evalcluster.scoring.leaderboard import recommend
from evalcluster.scoring.results import Leaderboard
from evalcluster.scoring.wording import has_ranges
from evalcluster.stats import bootstrap
from evalcluster.stats.selection.goals import Best, Swaps, risks
from evalcluster.workflows.select.result import Selection
from evalcluster.workflows.select.rounds import DecisionOptions, Rounds

_Z_ONE_SIDED_95 = 1.645


@dataclass(frozen=True)
class _Rivals:
    """How the other systems stand against the leader. Each list starts with the leader."""

    order: list[int]  # every system, by its estimated gap to the leader
    undecided: list[str]  # could still beat it by more than the tolerance
    contenders: list[str]  # may be as good
    maybe_tied: list[str]  # are or may be tied with it, on other queries
    surely_tied: list[str]  # are tied with it, however the unjudged pairs turn out

    @property
    def lead(self) -> str:
        """Whether the leader would stay ahead on other queries."""
        if len(self.surely_tied) > 1:
            return "tie"
        return "unclear" if len(self.maybe_tied) > 1 else "holds"


def select(
    session: JudgingSession, judge: str | None, options: DecisionOptions, *, finish: bool
) -> Selection:
    """Judges until a system is known to be within the tolerance of the best.

    With `finish`, it goes on to judge all results of the systems that may be as good.
    """
    rounds = Rounds(session, judge, options)
    goal = Best(options.tolerance)
    is_decided = rounds.judge_until_answered(goal)
    rivals = _rivals(rounds)
    while finish and is_decided and rounds.judge_in_full(rivals.contenders):
        is_decided = rounds.judge_until_answered(goal)  # more grades can reopen the question
        rivals = _rivals(rounds)
    finished = _leaderboard_of(rounds, rivals.contenders) if finish and is_decided else None

    command = "select --finish" if finish else "select"
    incomplete = None
    if not is_decided:
        problem = f"Any of {examples(rivals.undecided, 8)} could still be best."
        incomplete = f"{problem} {rounds.why_unanswered(command)}"
    elif finished and has_ranges(finished):
        incomplete = f"The contenders are not judged in full. {rounds.why_unanswered(command)}"

    config = session.workspace.config
    tied = rivals.surely_tied if is_decided else []
    recommended, notes = recommend(tied, config.attributes, config.settings.prefer)
    if not bootstrap.has_enough_queries(len(rounds.pool.queries)) and len(rivals.order) > 1:
        notes.append(bootstrap.TOO_FEW)
    decision = rounds.decision()
    decision = replace(decision, systems=[decision.systems[system] for system in rivals.order])
    return Selection(
        **fields_of(decision),
        winner=rivals.contenders[0] if is_decided else None,
        undecided=[] if is_decided else rivals.undecided,
        contenders=rivals.contenders,
        best=rivals.maybe_tied,
        lead=rivals.lead,
        recommended=recommended,
        finished=finished,
        notes=decision.notes + notes,
        incomplete=incomplete,
    )


def _rivals(rounds: Rounds) -> _Rivals:
    estimate = rounds.partial_pool.estimate
    tolerance = rounds.options.tolerance
    query_count = len(rounds.pool.queries)
    leader = estimate.leader
    leads = estimate.leads(leader)
    is_rival = np.arange(len(rounds.pool.systems)) != leader
    order = np.lexsort((np.round(leads.middle, 10), is_rival))

    def leader_and(is_chosen: NDArray[np.bool]) -> list[str]:
        chosen = (system for system in order if is_chosen[system] or system == leader)
        return [rounds.pool.systems[system] for system in chosen]

    swaps = Swaps.of(leads, rounds.options.seed)
    maybe_tied = bootstrap.is_tied(swaps.expected, query_count)
    least_lead = leads.middle - leads.half_width
    may_be_close = least_lead - _Z_ONE_SIDED_95 * leads.error < tolerance
    risk_of_being_better = risks(least_lead + tolerance + bootstrap.EQUAL_WITHIN, leads.error)
    could_be_better = risk_of_being_better > rounds.risk / len(order)
    return _Rivals(
        order=order.tolist(),
        undecided=leader_and(could_be_better | (not estimate.has_enough_grades)),
        contenders=leader_and(maybe_tied | may_be_close),
        maybe_tied=leader_and(maybe_tied),
        surely_tied=leader_and(maybe_tied & bootstrap.is_tied(swaps.least, query_count)),
    )


def _leaderboard_of(rounds: Rounds, contenders: list[str]) -> Leaderboard:
    """Returns the leaderboard that a study of only these systems would have."""
    partial_pool = rounds.partial_pool
    pool = rounds.pool.narrowed(systems=contenders)
    pair_status = partial_pool.pair_status[partial_pool.results_of(contenders)]
    bounds = partial_pool.grades.bounds(pool, pair_status)
    return study_leaderboard(partial_pool.grades, pool, bounds, rounds.options.seed)
