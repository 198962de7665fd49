"""Puts scores and leaderboards into words, for the terminal, Markdown and the report's page."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from evalcluster.errors import counted, examples
from evalcluster.results.base import Interval

if TYPE_CHECKING:
    from evalcluster.scoring.results import Leaderboard, SystemResult

RANGES = "'a to b' is the range that missing grades allow."


class ScoredSystem(Protocol):
    """A system of a leaderboard, or of a corrected one."""

    @property
    def scores(self) -> dict[str, float | None]: ...

    @property
    def ranges(self) -> dict[str, Interval]: ...

    @property
    def intervals(self) -> dict[str, Interval]: ...


class Verdict(NamedTuple):
    """Which system is best: short for a terminal, and as a headline and detail for a report."""

    lines: list[str]
    headline: str
    detail: str


def verdict(board: Leaderboard, prefer: Sequence[str] = ()) -> Verdict:
    """Returns a leaderboard's verdict. `prefer` is the study's setting, which `detail` may name."""
    metric = board.metrics[0]
    leader, *tied = board.best
    if not board.settled:
        return Verdict(
            lines=[f"Undecided on {metric}: any of {examples(board.best, 8)} could be best."],
            headline=f"Undecided: {counted(len(board.best), 'system')} could be best",
            detail=f"Missing grades could change which is best on {metric}: "
            f"{examples(board.best, 5)}.",
        )
    if not tied:
        lines = [f"Best on {metric}: {leader}."]
        if len(board.systems) == 1:
            return Verdict(
                lines=lines,
                headline=f"{leader} is the only system",
                detail="Add another to have a comparison.",
            )
        return Verdict(
            lines=lines,
            headline=f"{leader} is best",
            detail=f"It leads on {metric}, and no system is tied with it.",
        )
    lines = [f"Best on {metric}: {leader}, tied with {examples(tied, 8)}."]
    if board.recommended:
        return Verdict(
            lines=[*lines, f"Recommended among them, by the study's prefer: {board.recommended}."],
            headline=f"Choose {board.recommended}",
            detail=f"{leader} leads on {metric}, tied with {_named_or_counted(tied, 3)}. "
            f"Among tied systems the study chooses by {', then '.join(prefer)}.",
        )
    return Verdict(
        lines=lines,
        headline=f"{leader} leads, tied with {_named_or_counted(tied, 1)}",
        detail=f"On {metric}, {counted(board.queries, 'query', 'queries')} cannot tell them "
        "apart. Choose among them by cost or speed, or add queries.",
    )


def _named_or_counted(systems: Sequence[str], most_named: int) -> str:
    if len(systems) > most_named:
        return counted(len(systems), "other")
    return systems[0] if most_named == 1 else examples(systems)


def figure(
    value: float | None, range_: Interval | None, interval: Interval | None = None, sign: str = ""
) -> str:
    """Returns "0.1234 [0.100, 0.150]", or "0.1000 to 0.2000" if only a range is known.

    For a difference, `sign` is "+".
    """
    if range_:
        return f"{range_[0]:{sign}z.4f} to {range_[1]:{sign}z.4f}"
    if interval:
        return f"{value:{sign}z.4f} [{interval[0]:{sign}z.3f}, {interval[1]:{sign}z.3f}]"
    return f"{value:{sign}z.4f}"


def score(system: ScoredSystem, metric: str) -> str:
    """Returns a system's score, or its range."""
    return figure(system.scores[metric], system.ranges.get(metric))


def score_and_interval(system: ScoredSystem, metric: str) -> str:
    """Returns a system's score with its interval, or its range."""
    return figure(system.scores[metric], system.ranges.get(metric), system.intervals[metric])


def table(board: Leaderboard, dash: str = "–") -> tuple[list[str], list[list[str]]]:
    """Returns the header and the rows of a leaderboard's table."""
    rows = []
    for system in board.systems:
        scores = (score_and_interval(system, metric) for metric in board.metrics)
        rows.append([str(system.group), system.name, *scores, rank(system, dash)])
    return ["Group", "System", *board.metrics, "Rank"], rows


def legend(board: Leaderboard) -> str:
    """Returns the sentences that explain a leaderboard's table."""
    sentences = ["Brackets and ranks are 95% intervals, and a group is tied with its leader."]
    if has_ranges(board):
        sentences.append(RANGES)
    return " ".join([*sentences, *board.definitions])


def score_bounds(system: ScoredSystem, metric: str) -> Interval:
    """Returns the least and the most that a system's score can be."""
    value = system.scores[metric]
    return system.ranges[metric] if value is None else (value, value)


def rank(system: SystemResult, dash: str = "–") -> str:
    """Returns a system's interval of ranks, as "2" or "2–4"."""
    best, worst = system.rank_interval
    return str(best) if best == worst else f"{best}{dash}{worst}"


def chance(probability: float) -> str:
    """Returns a probability as a percentage, which is never rounded down to nothing."""
    return "<0.1%" if probability < 0.001 else f"{probability:.1%}"


def has_ranges(board: Leaderboard) -> bool:
    """Returns whether missing grades leave any score as a range."""
    return any(system.ranges for system in board.systems)


def attribute_names(board: Leaderboard) -> list[str]:
    """Returns the sorted names of all the systems' attributes."""
    return sorted({name for system in board.systems for name in system.attributes})
