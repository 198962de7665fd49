"""Scores and leaderboards in words, the same in a terminal, in Markdown and on a page."""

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


def figure(
    value: float | None, range_: Interval | None, interval: Interval | None = None, sign: str = ""
) -> str:
    """`sign` is + for a difference."""
    if range_:
        return f"{range_[0]:{sign}z.4f} to {range_[1]:{sign}z.4f}"
    around = f" [{interval[0]:{sign}z.3f}, {interval[1]:{sign}z.3f}]" if interval else ""
    return f"{value:{sign}z.4f}{around}"


def score(system: ScoredSystem, metric: str) -> str:
    return figure(system.scores[metric], system.ranges.get(metric))


def score_and_interval(system: ScoredSystem, metric: str) -> str:
    return figure(system.scores[metric], system.ranges.get(metric), system.intervals[metric])


def table(board: Leaderboard, dash: str = "–") -> tuple[list[str], list[list[str]]]:
    """Its header and its rows."""
    rows = [
        [str(s.group), s.name, *(score_and_interval(s, m) for m in board.metrics), rank(s, dash)]
        for s in board.systems
    ]
    return ["Group", "System", *board.metrics, "Rank"], rows


def legend(board: Leaderboard) -> str:
    brackets = "Brackets and ranks are 95% intervals, and a group is tied with its leader."
    return " ".join([brackets, *[RANGES] * has_ranges(board), *board.definitions])


def ends(system: ScoredSystem, metric: str) -> tuple[float, float]:
    """The least and the most that the score can be."""
    value = system.scores[metric]
    return system.ranges[metric] if value is None else (value, value)


def rank(system: SystemResult, dash: str = "–") -> str:
    return dash.join(map(str, dict.fromkeys(system.rank_interval)))


def chance(probability: float) -> str:
    return "<0.1%" if probability < 0.001 else f"{probability:.1%}"


def has_ranges(board: Leaderboard) -> bool:
    return any(system.ranges for system in board.systems)


def attribute_names(board: Leaderboard) -> list[str]:
    return sorted({name for system in board.systems for name in system.attributes})
