"""Says in words what a drift check found, and what to do about it."""

from evalcluster.errors import counted
from evalcluster.workflows.drift.agreement import PairAgreement, SystemAgreement, defined
from evalcluster.workflows.drift.alarms import Alarms, grades_changed


def verdict(
    of_pairs: PairAgreement,
    of_systems: SystemAgreement,
    alarms: Alarms,
    *,
    is_self_check: bool,
    is_incomplete: bool,
) -> list[str]:
    """Returns sentences on whether the grades moved, whether the decision did, and what to do."""
    changed = grades_changed(alarms)
    differing = 1 - (defined(of_pairs.figures["agreement"].value) or 0)
    if not of_pairs.pairs:
        findings = ["No pair could be compared."]
    elif changed:
        findings = [f"The grades moved: {differing:.1%} differ.", _on_decision(of_systems)]
    elif is_incomplete:
        findings = [f"{differing:.1%} of the grades differ, but the check is incomplete."]
    elif is_self_check:
        findings = [
            f"The grades did not move: {differing:.1%} differ, which is the judge's own noise."
        ]
    else:
        findings = [
            f"The grades differ on {differing:.1%} of pairs; two judges always differ.",
            _on_decision(of_systems),
        ]

    if is_self_check and changed:
        advice = "Add no more to this pool: old and new grades would mix. `migrate` moves it."
    elif "retirement" in alarms:
        advice = "Choose a new judge, and move the study with `migrate --to`."
    elif changed:
        advice = "Find out what changed in that judge. If it is meant, give --new-baseline once."
    elif is_incomplete or not of_pairs.pairs:
        advice = "Fix the error, and check again."
    elif alarms or of_systems.decision_moved:
        advice = "Read the pairs that they disagree on; `calibrate` shows which is nearer people."
    else:
        advice = "Nothing to do."
    return [*findings, advice]


def _on_decision(of_systems: SystemAgreement) -> str:
    queries = counted(of_systems.whole_queries, "whole query", "whole queries")
    winner = of_systems.winner
    their_winner = of_systems.their_winner
    if of_systems.decision_moved is None:
        leaders = "" if winner is None else f" ({winner} leads, then {their_winner})"
        return (
            f"Too few to tell whether the decision moved: {queries}{leaders}. "
            "Raise --pairs to have ten."
        )
    if of_systems.decision_moved:
        return (
            f"The decision moved: on {queries}, {their_winner} leads, and {winner} is not tied "
            "with it."
        )
    if winner == their_winner:
        return f"The decision did not move: on {queries}, {winner} still leads."
    return (
        f"The decision did not move: on {queries}, {winner} is tied with the new leader, "
        f"{their_winner}."
    )
