"""Decides whether a new system is worse than an old one, as a check in CI."""

from dataclasses import replace

from evalcluster.errors import SetupError
from evalcluster.grading.session import JudgingSession
from evalcluster.results.base import fields_of
from evalcluster.stats.bootstrap import FEWEST_QUERIES, has_enough_queries
from evalcluster.stats.selection.goals import Gate, Verdict
from evalcluster.workflows.gate.result import GateResult
from evalcluster.workflows.select.decision import Decision
from evalcluster.workflows.select.rounds import DecisionOptions, Rounds


def gate(
    session: JudgingSession, judge: str | None, options: DecisionOptions, new: str, old: str
) -> GateResult:
    """Judges the two systems' results until the verdict of the whole pool is known."""
    rounds = Rounds(session, judge, options)
    pool = rounds.pool
    pool.require([new, old])
    if new == old:
        raise SetupError(f"A gate takes two systems, and both of these are {new}.")
    goal = Gate(pool.systems.index(new), pool.systems.index(old), options.tolerance, options.seed)

    verdict = None  # while more judgments could tell
    incomplete = None
    if not has_enough_queries(len(pool.queries)):
        incomplete = f"Under {FEWEST_QUERIES} queries can decide no gate. Add queries."
    else:
        rounds.judge_until_answered(goal, [new, old])
        verdict = goal.verdict(rounds.partial_pool.estimate, rounds.risk)
        if verdict is None:
            incomplete = rounds.why_unanswered(f"gate {new} --against {old}")
        elif verdict == "undecided":
            incomplete = "More judgments would not tell. Add queries, or raise --tolerance."

    decision = rounds.decision([new, old])
    decision = replace(decision, systems=[decision.systems[goal.new], decision.systems[goal.old]])
    estimate = rounds.partial_pool.estimate
    lead = goal.lead(estimate)
    difference = interval = None
    if estimate.has_enough_grades or not lead.error.any():
        low, *_, high = goal.ends(lead)
        interval = (round(low, 9), round(high, 9))
        if not lead.half_width.any():
            difference = float(lead.middle[0])
    return GateResult(
        **fields_of(decision),
        new=new,
        old=old,
        verdict=verdict or "undecided",
        why=_why(verdict, new, old, decision),
        difference=difference,
        interval=interval,
        notes=decision.notes,
        incomplete=incomplete,
    )


def _why(verdict: Verdict | None, new: str, old: str, decision: Decision) -> str:
    metric = decision.metric
    match verdict:
        case "better":
            return f"{new} is ahead of {old} on {metric}, beyond a tie."
        case "no worse":
            return f"{new} is within {decision.tolerance:g} of {old} on {metric}, or ahead of it."
        case "worse":
            return f"{new} is behind {old} on {metric}, beyond a tie."
        case "undecided":
            return (
                f"On {decision.queries:,} queries, {new} is tied with {old} on {metric}, but may "
                f"be more than {decision.tolerance:g} behind."
            )
        case None:
            return f"It is not yet known how {new} compares with {old} on {metric}."
