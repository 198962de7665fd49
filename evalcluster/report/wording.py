"""A leaderboard in words, for a reader who will see no terminal."""

from collections.abc import Sequence
from typing import NamedTuple

from evalcluster.errors import counted, examples
from evalcluster.results import CorrectedSystem, Leaderboard, SystemResult


class Verdict(NamedTuple):
    headline: str
    detail: str


def verdict(board: Leaderboard, prefer: Sequence[str]) -> Verdict:
    metric, (leader, *tied) = board.metrics[0], board.best
    if len(board.systems) == 1:
        return Verdict(f"{leader} is the only system", "Add another to have a comparison.")
    if not board.settled:
        return Verdict(
            f"Undecided: {counted(len(board.best), 'system')} could be best",
            f"Missing grades could change which is best on {metric}: {examples(board.best, 5)}.",
        )
    if not tied:
        return Verdict(f"{leader} is best", f"It leads on {metric}, and no system is tied with it.")
    others = examples(tied) if len(tied) <= 3 else counted(len(tied), "other")
    if board.recommended:
        return Verdict(
            f"Choose {board.recommended}",
            f"{leader} leads on {metric}, tied with {others}. Among tied systems the study chooses "
            f"by {', then '.join(prefer)}.",
        )
    return Verdict(
        f"{leader} leads, tied with {tied[0] if len(tied) == 1 else counted(len(tied), 'other')}",
        f"On {metric}, {counted(board.queries, 'query', 'queries')} cannot tell them apart. "
        "Choose among them by cost or speed, or add queries.",
    )


def score(system: SystemResult | CorrectedSystem, metric: str) -> str:
    value = system.scores[metric]
    return "{:.3f} to {:.3f}".format(*system.ranges[metric]) if value is None else f"{value:.4f}"


def ends(system: SystemResult | CorrectedSystem, metric: str) -> tuple[float, float]:
    """The least and the most that the score can be."""
    value = system.scores[metric]
    return system.ranges[metric] if value is None else (value, value)


def rank(system: SystemResult) -> str:
    return "–".join(map(str, dict.fromkeys(system.rank_interval)))


def chance(probability: float) -> str:
    return "<0.1%" if probability < 0.001 else f"{probability:.1%}"


def has_ranges(board: Leaderboard) -> bool:
    return any(system.ranges for system in board.systems)


def attribute_names(board: Leaderboard) -> list[str]:
    return sorted({name for system in board.systems for name in system.attributes})
