"""The report's charts."""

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
from evalcluster.workflows.drift.history import Series
from evalcluster.workflows.report.findings.costs import Step
from evalcluster.workflows.report.page.plot import Axis, Dot, Line, plot

_MOST_TRADE_OFFS = 6
_LARGEST = 1e24  # that leather can put on an axis
_ALL_LABELLED = 12
_MOST_CHECKS_DRAWN = 60  # as dots; beyond that, a line and its alarms
_LOGARITHMIC_FROM = 50  # the largest value over the smallest


def scales(
    systems: Sequence[SystemResult | CorrectedSystem], metrics: Sequence[str]
) -> dict[str, tuple[float, float]]:
    """For each metric, the ends of a scale that holds every score and interval, in hundredths."""
    found = {}
    for metric in metrics:
        values = [end for s in systems for end in (*s.intervals[metric], *wording.ends(s, metric))]
        values += [s.uncorrected[metric] or values[0] for s in systems if hasattr(s, "uncorrected")]
        found[metric] = math.floor(100 * min(values)) / 100, math.ceil(100 * max(values)) / 100
    return found


def trade_offs(board: Leaderboard, prefer: Sequence[str]) -> dict[str, Markup]:
    """The deciding metric against each number that is known for two systems or more."""
    charts: dict[str, Markup] = {}
    for name in dict.fromkeys([*prefer, *wording.attribute_names(board)]):
        values = ((system, system.attributes.get(name)) for system in board.systems)
        known = [(s, v) for s, v in values if type(v) in (int, float) and abs(v or 0) < _LARGEST]
        if len({value for _, value in known}) > 1 and len(charts) < _MOST_TRADE_OFFS:
            charts[name] = _trade_off(board, name, known)
    return charts


def _trade_off(board: Leaderboard, name: str, known: list[tuple[SystemResult, Any]]) -> Markup:
    metric, values = board.metrics[0], [value for _, value in known]
    axis, xs = Axis(name, _short), values
    if min(values) > 0 and max(values) / min(values) >= _LOGARITHMIC_FROM:
        xs = [math.log10(value) for value in values]
        powers = range(math.floor(min(xs)), math.ceil(max(xs)) + 1)
        ticks = list(powers[:: len(powers) // 7 + 1])
        axis = Axis(f"{name} (log scale)", lambda power: _short(10**power), ticks, powers)
    ys = [sum(wording.ends(system, metric)) / 2 for system, _ in known]
    frontier: list[tuple[float, float]] = []
    sign = -1 if name in HIGHER_IS_BETTER else 1
    for x, y in sorted(zip(xs, ys, strict=True), key=lambda point: (sign * point[0], -point[1])):
        if not frontier or y > frontier[-1][1]:
            frontier.append((x, y))
    dots = [
        Dot(
            x,
            y,
            "best" if system.group == 1 else "rest",
            f"{system.name}: {metric} {wording.score(system, metric)}, {name} {value:,g}",
            system.intervals[metric] if is_named or system.ranges else None,
            system.name if is_named else "",
        )
        for (system, value), x, y in zip(known, xs, ys, strict=True)
        for is_named in [
            len(known) <= _ALL_LABELLED or (x, y) in frontier or system.name in board.best[:5]
        ]
    ]
    # The middle of a range is no score, so it draws no frontier.
    lines = [] if any(metric in s.ranges for s, _ in known) else [Line(frontier, "guide")]
    return plot(f"{metric} against {name}", axis, Axis(metric), dots, lines)


def growth(steps: list[Step]) -> Markup:
    numbered = list(enumerate(steps, 1))
    dots = [
        Dot(
            n,
            step.pool,
            "best" if len(steps) <= 20 else "unseen",
            f"{step.system}: +{step.added:,}",
        )
        for n, step in numbered
    ]
    lines = [
        Line([(0, 0), *((n, step.retrieved) for n, step in numbered)], "guide"),
        Line([(0, 0), *((n, step.pool) for n, step in numbered)], "trend"),
    ]
    systems = Axis("Systems", lambda count: f"{count:.0f}" if count.is_integer() else "")
    return plot("The pool as systems were added", systems, Axis("Pairs", _short), dots, lines)


def over_time(series: Series, figure: str, symbol: str, floor: float | None) -> Markup | None:
    """`floor` is the study's own, for another judge."""
    checks = [check for check in series.checks if check[figure] is not None]
    if not checks:
        return None
    times = [datetime.fromisoformat(check["time"]).timestamp() for check in checks]
    span = times[-1] - times[0]
    xs = [0.04 + 0.92 * (time - times[0]) / span if span else 0.5 for time in times]
    form = "%Y-%m-%d" if span > 3 * 86_400 else "%H:%M:%S" if 0 < span < 600 else "%m-%d %H:%M"

    def written(x: float) -> str:
        return datetime.fromtimestamp(times[0] + (x - 0.04) / 0.92 * span, UTC).strftime(form)

    is_sparse = len(checks) <= _MOST_CHECKS_DRAWN
    dots = [
        Dot(
            x,
            check[figure],
            "alarm" if alarms else "best" if is_sparse else "unseen",
            ", ".join([f"{check['time']}: {symbol} {check[figure]:.3f}", *alarms]),
            check["intervals"].get(figure) if alarms or is_sparse else None,
        )
        for x, check in zip(xs, checks, strict=True)
        # A month of retirement notices would hide the day on which the grades moved.
        for alarms in [[kind for kind in check["alarms"] if kind != "retirement"]]
    ]
    lines = [Line([(dot.x, dot.y) for dot in dots], "trend")]
    if series.is_itself and figure == "kappa":
        noisy = [(x, c) for x, c in zip(xs, checks, strict=True) if c["noise_floor"] is not None]
        floors = [(x, _kappa_of_noise(check)) for x, check in noisy]
        if floors:
            lines.append(Line([(0, floors[0][1]), *floors, (1, floors[-1][1])], "guide"))
    elif floor is not None and not series.is_itself:
        lines.append(Line([(0, floor), (1, floor)], "guide"))
    when = Axis(None, written, [0.04, 0.5, 0.96] if span else [0.5], (0, 1))
    return plot(f"{symbol} over time", when, Axis(None, reaches=(0.8, 1)), dots, lines)


def _kappa_of_noise(check: dict[str, Any]) -> float:
    """The noise floor is a share of grades. This is the κ that so many flips would give."""
    shares = np.array(check["confusion"]) / check["pairs"]
    return float(1 - check["noise_floor"] / (1 - shares.sum(axis=0) @ shares.sum(axis=1)))


def _short(number: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= size:
            return f"{number / size:g}{suffix}"
    return f"{number:g}"


def by_system(systems: list[SystemResult], slices: list[Slice]) -> list[list[SystemResult]]:
    """A row for each system, with its result in each slice."""
    named = [{system.name: system for system in own.systems} for own in slices]
    return [[results[system.name] for results in named] for system in systems]
