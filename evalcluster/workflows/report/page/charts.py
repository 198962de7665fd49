"""Turns the report's findings into charts. The templates call these functions."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
from markupsafe import Markup

from evalcluster.scoring import wording
from evalcluster.scoring.leaderboard import HIGHER_IS_BETTER
from evalcluster.scoring.results import Leaderboard, SystemResult
from evalcluster.workflows.by_tag.result import Slice
from evalcluster.workflows.calibrate.result import CorrectedSystem
from evalcluster.workflows.drift.history import CheckSeries
from evalcluster.workflows.drift.result import Check
from evalcluster.workflows.report.findings.costs import GrowthStep
from evalcluster.workflows.report.page.plot import Axis, Dot, Line, Point, plot

_MOST_TRADE_OFFS = 6
_LARGEST_VALUE = 1e24  # that leather can put on an axis
_LOG_SCALE_FROM = 50  # the ratio of an attribute's largest value to its smallest
_MOST_SYSTEMS_ALL_LABELLED = 12
# With more steps or checks than these, a chart has a line with no dots but its alarms.
_MOST_STEPS_AS_DOTS = 20
_MOST_CHECKS_AS_DOTS = 60
# A time axis runs from 0 to 1, and the checks take up this part of it.
_TIME_START, _TIME_WIDTH, _TIME_END = 0.04, 0.92, 0.96


def scales(
    systems: Sequence[SystemResult | CorrectedSystem], metrics: Sequence[str]
) -> dict[str, tuple[float, float]]:
    """Returns for each metric the ends of a scale, in hundredths, that holds all of its figures."""
    ends = {}
    for metric in metrics:
        values: list[float] = []
        for system in systems:
            values += [*system.intervals[metric], *wording.score_bounds(system, metric)]
            if isinstance(system, CorrectedSystem) and (uncorrected := system.uncorrected[metric]):
                values.append(uncorrected)
        ends[metric] = math.floor(100 * min(values)) / 100, math.ceil(100 * max(values)) / 100
    return ends


def trade_offs(board: Leaderboard, prefer: Sequence[str]) -> dict[str, Markup]:
    """Returns a chart of the deciding metric against each numeric attribute that varies."""
    charts: dict[str, Markup] = {}
    for attribute in dict.fromkeys([*prefer, *wording.attribute_names(board)]):
        systems = [
            system for system in board.systems if _is_plottable(system.attributes.get(attribute))
        ]
        varies = len({system.attributes[attribute] for system in systems}) > 1
        if varies and len(charts) < _MOST_TRADE_OFFS:
            charts[attribute] = _trade_off(board, attribute, systems)
    return charts


def _is_plottable(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _LARGEST_VALUE  # a bool is no number here


def _trade_off(board: Leaderboard, attribute: str, systems: list[SystemResult]) -> Markup:
    metric = board.metrics[0]
    values = [system.attributes[attribute] for system in systems]
    x_axis, xs = _attribute_axis(attribute, values)
    ys = [sum(wording.score_bounds(system, metric)) / 2 for system in systems]
    points = list(zip(xs, ys, strict=True))
    frontier = _pareto_frontier(points, higher_is_better=attribute in HIGHER_IS_BETTER)
    dots = []
    for system, value, (x, y) in zip(systems, values, points, strict=True):
        is_labelled = (
            len(systems) <= _MOST_SYSTEMS_ALL_LABELLED
            or (x, y) in frontier
            or system.name in board.best[:5]
        )
        score = wording.score(system, metric)
        dots.append(
            Dot(
                x,
                y,
                kind="best" if system.group == 1 else "rest",
                title=f"{system.name}: {metric} {score}, {attribute} {value:,g}",
                interval=system.intervals[metric] if is_labelled or system.ranges else None,
                label=system.name if is_labelled else "",
            )
        )
    # The middle of a range is no score, so no frontier is drawn through it.
    has_ranges = any(metric in system.ranges for system in systems)
    lines = [] if has_ranges else [Line(frontier, "guide")]
    return plot(f"{metric} against {attribute}", x_axis, Axis(metric), dots, lines)


def _attribute_axis(attribute: str, values: list[float]) -> tuple[Axis, list[float]]:
    """Returns a linear or logarithmic axis, and each value's position on it."""
    if min(values) <= 0 or max(values) / min(values) < _LOG_SCALE_FROM:
        return Axis(attribute, _abbreviated), values
    xs = [math.log10(value) for value in values]
    powers = range(math.floor(min(xs)), math.ceil(max(xs)) + 1)
    ticks = list(powers[:: len(powers) // 7 + 1])
    return Axis(
        f"{attribute} (log scale)", lambda power: _abbreviated(10**power), ticks, powers
    ), xs


def _pareto_frontier(points: list[Point], *, higher_is_better: bool) -> list[Point]:
    """Returns the points that score higher than every point with a better x."""
    sign = -1 if higher_is_better else 1
    frontier: list[Point] = []
    for x, y in sorted(points, key=lambda point: (sign * point[0], -point[1])):
        if not frontier or y > frontier[-1][1]:
            frontier.append((x, y))
    return frontier


def growth(steps: list[GrowthStep]) -> Markup:
    """Returns a chart of the pool's size, and of all that was retrieved, as systems were added."""
    numbered = list(enumerate(steps, 1))
    kind = "best" if len(steps) <= _MOST_STEPS_AS_DOTS else "unseen"
    dots = [Dot(x, step.pool, kind, f"{step.system}: +{step.added:,}") for x, step in numbered]
    lines = [
        Line([(0, 0), *((x, step.retrieved) for x, step in numbered)], "guide"),
        Line([(0, 0), *((x, step.pool) for x, step in numbered)], "trend"),
    ]
    x_axis = Axis("Systems", lambda count: f"{count:.0f}" if count.is_integer() else "")
    return plot("The pool as systems were added", x_axis, Axis("Pairs", _abbreviated), dots, lines)


def over_time(
    series: CheckSeries, figure: str, symbol: str, minimum: float | None
) -> Markup | None:
    """Returns a chart of `kappa` or `rho` over a series' checks, or None if it was never defined.

    `minimum` is the study's setting for that figure, which applies to checks by another judge.
    """
    checks = [check for check in series.checks if getattr(check, figure) is not None]
    if not checks:
        return None
    x_axis, xs = _time_axis([datetime.fromisoformat(check.time).timestamp() for check in checks])
    shows_all = len(checks) <= _MOST_CHECKS_AS_DOTS
    dots = []
    for x, check in zip(xs, checks, strict=True):
        value = getattr(check, figure)
        # A month of retirement notices would hide the day on which the grades moved.
        alarms = [kind for kind in check.alarms if kind != "retirement"]
        kind = "best" if shows_all else "unseen"
        dots.append(
            Dot(
                x,
                value,
                kind="alarm" if alarms else kind,
                title=", ".join([f"{check.time}: {symbol} {value:.3f}", *alarms]),
                interval=check.intervals.get(figure) if alarms or shows_all else None,
            )
        )
    lines = [Line([(dot.x, dot.y) for dot in dots], "trend")]
    if series.is_self_check and figure == "kappa":
        floors = [
            (x, _kappa_at_noise_floor(check, check.noise_floor))
            for x, check in zip(xs, checks, strict=True)
            if check.noise_floor is not None
        ]
        if floors:
            lines.append(Line([(0, floors[0][1]), *floors, (1, floors[-1][1])], "guide"))
    elif not series.is_self_check and minimum is not None:
        lines.append(Line([(0, minimum), (1, minimum)], "guide"))
    return plot(f"{symbol} over time", x_axis, Axis(None, includes=(0.8, 1)), dots, lines)


def _time_axis(times: list[float]) -> tuple[Axis, list[float]]:
    """Returns an axis labelled with dates or times of day, and each timestamp's position on it."""
    start = times[0]
    seconds = times[-1] - start
    if seconds > 3 * 24 * 60 * 60:
        pattern = "%Y-%m-%d"
    elif 0 < seconds < 10 * 60:
        pattern = "%H:%M:%S"
    else:
        pattern = "%m-%d %H:%M"

    def label(x: float) -> str:
        time = start + (x - _TIME_START) / _TIME_WIDTH * seconds
        return datetime.fromtimestamp(time, UTC).strftime(pattern)

    if not seconds:
        return Axis(None, label, ticks=[0.5], includes=(0, 1)), [0.5] * len(times)
    xs = [_TIME_START + _TIME_WIDTH * (time - start) / seconds for time in times]
    return Axis(None, label, ticks=[_TIME_START, 0.5, _TIME_END], includes=(0, 1)), xs


def _kappa_at_noise_floor(check: Check, noise_floor: float) -> float:
    """Returns the κ that the check would have if exactly that share of its grades had flipped."""
    shares = np.array(check.confusion) / check.pairs
    chance_agreement = shares.sum(axis=0) @ shares.sum(axis=1)
    return float(1 - noise_floor / (1 - chance_agreement))


def _abbreviated(number: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= size:
            return f"{number / size:g}{suffix}"
    return f"{number:g}"


def by_system(systems: list[SystemResult], slices: list[Slice]) -> list[list[SystemResult]]:
    """Returns a row for each system, with its result in each slice."""
    results_by_name = [{system.name: system for system in slice_.systems} for slice_ in slices]
    return [[results[system.name] for results in results_by_name] for system in systems]
