"""Find the best system with as few judgments as it takes."""

from dataclasses import dataclass

import numpy as np

from evalcluster.errors import examples
from evalcluster.scoring.comparison import board_of
from evalcluster.scoring.leaderboard import recommend
from evalcluster.scoring.results import Leaderboard
from evalcluster.stats import bootstrap
from evalcluster.stats.selection.goals import Best, Swaps, risks
from evalcluster.workflows.select.partial_scores import estimated_systems
from evalcluster.workflows.select.result import Selection
from evalcluster.workflows.select.rounds import Rounds


@dataclass(frozen=True)
class _Field:
    """The systems by name, the leader first in each list."""

    order: list[int]
    undecided: list[str]
    contenders: list[str]
    tied: list[str]  # or perhaps so
    surely_tied: list[str]


def select(rounds: Rounds, finish: bool) -> Selection:
    goal, workspace = Best(rounds.terms.tolerance), rounds.session.workspace
    is_decided = rounds.pursue(goal)
    field = _field(rounds, goal)
    while finish and is_decided and rounds.finish(field.contenders):
        is_decided = rounds.pursue(goal)  # more grades can reopen the question
        field = _field(rounds, goal)
    finished = _finished(rounds, field.contenders) if finish and is_decided else None

    incomplete = None
    if not is_decided:
        undecided = f"Any of {examples(field.undecided, 8)} could still be best."
        incomplete = f"{undecided} {rounds.why_open('select' + ' --finish' * finish)}"
    elif finished and any(system.ranges for system in finished.systems):
        incomplete = f"The contenders are not judged in full. {rounds.why_open('select --finish')}"
    tied = field.surely_tied if is_decided else []
    recommended, notes = recommend(tied, workspace.attributes, workspace.settings.prefer)
    if len(rounds.pool.queries) < bootstrap.FEWEST_QUERIES and len(field.order) > 1:
        notes.append(bootstrap.TOO_FEW)
    summary, systems = rounds.summary(), estimated_systems(rounds)
    return Selection(
        **summary | {"notes": summary["notes"] + notes},
        systems=[systems[one] for one in field.order],
        winner=field.contenders[0] if is_decided else None,
        undecided=[] if is_decided else field.undecided,
        contenders=field.contenders,
        best=field.tied,
        lead="tie" if field.surely_tied[1:] else "unclear" if field.tied[1:] else "holds",
        recommended=recommended,
        finished=finished,
        incomplete=incomplete,
    )


def _field(rounds: Rounds, goal: Best) -> _Field:
    outlook = rounds.outlook
    leader = outlook.leader
    leads = outlook.leads(leader)
    numbers = np.arange(len(leads.error))
    order = np.lexsort((np.round(leads.middle, 10), numbers != leader))

    def named(chosen: np.ndarray) -> list[str]:
        return [rounds.pool.systems[one] for one in order if chosen[one] or one == leader]

    swaps, least = Swaps.of(leads, rounds.terms.seed), leads.middle - leads.reach
    are_few = len(rounds.pool.queries) < bootstrap.FEWEST_QUERIES
    tied = (swaps.expected > bootstrap.TIED_ABOVE) | are_few
    slack = least + goal.tolerance + bootstrap.EQUAL_WITHIN
    at_risk = risks(slack, leads.error) > rounds.risk / len(order)
    return _Field(
        order=order.tolist(),
        undecided=named(at_risk | (not outlook.is_grounded)),
        contenders=named(tied | (least - 1.645 * leads.error < goal.tolerance)),
        tied=named(tied),
        surely_tied=named((swaps.least > bootstrap.TIED_ABOVE) & tied | are_few),
    )


def _finished(rounds: Rounds, contenders: list[str]) -> Leaderboard:
    judge_grades, pool = rounds.judge_grades, rounds.pool.narrowed(systems=contenders)
    pair_status = rounds.pair_status[rounds.results_of(contenders)]
    return board_of(judge_grades, pool, judge_grades.bounds(pool, pair_status), rounds.terms.seed)
