"""For CI: is a new system worse than the old one?"""

from evalcluster.errors import SetupError
from evalcluster.stats.bootstrap import FEWEST_QUERIES
from evalcluster.stats.selection.goals import Gate
from evalcluster.workflows.gate.result import GateResult
from evalcluster.workflows.select.partial_scores import estimated_systems
from evalcluster.workflows.select.rounds import Rounds

_WHY = {
    "better": "{new} is ahead of {old} on {metric}, beyond a tie.",
    "no worse": "{new} is within {tolerance:g} of {old} on {metric}, or ahead of it.",
    "worse": "{new} is behind {old} on {metric}, beyond a tie.",
    "undecided": (
        "On {queries:,} queries, {new} is tied with {old} on {metric}, but may be more than "
        "{tolerance:g} behind."
    ),
    None: "It is not yet known how {new} compares with {old} on {metric}.",
}


def gate(rounds: Rounds, new: str, old: str) -> GateResult:
    pool, terms, both = rounds.pool, rounds.terms, (new, old)
    pool.require(both)
    if new == old:
        raise SetupError(f"A gate takes two systems, and both of these are {new}.")
    goal = Gate(pool.systems.index(new), pool.systems.index(old), terms.tolerance, terms.seed)

    verdict, incomplete = None, f"Under {FEWEST_QUERIES} queries can decide no gate. Add queries."
    if len(pool.queries) >= FEWEST_QUERIES:
        rounds.pursue(goal, both)
        verdict = goal.verdict(rounds.outlook, rounds.risk)
        incomplete = rounds.why_open(f"gate {new} --against {old}")
    if verdict == "undecided":
        incomplete = "More judgments would not tell. Add queries, or raise --tolerance."

    summary, systems = rounds.summary(both), estimated_systems(rounds)
    own, lead = [systems[goal.new], systems[goal.old]], goal.lead(rounds.outlook)
    floor, *_, ceiling = goal.ends(lead)
    is_known = rounds.outlook.is_grounded or not lead.error.any()
    return GateResult(
        **summary,
        systems=own,
        new=new,
        old=old,
        verdict=verdict or "undecided",
        why=_WHY[verdict].format(new=new, old=old, **summary),
        difference=float(lead.middle[0]) if is_known and not lead.reach.any() else None,
        interval=(round(floor, 9), round(ceiling, 9)) if is_known else None,
        incomplete=incomplete if verdict in (None, "undecided") else None,
    )
