"""SVG charts. leather lays out the scales and axes; the style sheet gives every colour, so that
one drawing serves light, dark and print."""

import xml.etree.ElementTree as ET
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import leather
from markupsafe import Markup
from rich.cells import cell_len, set_cell_size

from evalcluster.display.text import escape_controls

_WIDTH, _HEIGHT = 500, 320
_LABEL_CELLS, _CELL_WIDTH, _LINE_HEIGHT = 24, 6.4, 14

Point = tuple[float, float]
Projection = Callable[[float, float], Point]


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    kind: str  # its class in the style sheet
    title: str  # shown on hovering
    interval: Sequence[float] | None = None
    label: str = ""  # drawn if there is room


@dataclass(frozen=True)
class Line:
    points: Sequence[Point]
    kind: str


@dataclass(frozen=True)
class Axis:
    name: str | None
    written: Callable[[float], str] = "{:g}".format
    ticks: Sequence[float] | None = None
    reaches: Sequence[float] = ()  # values that it spans whatever the data


def plot(summary: str, x: Axis, y: Axis, dots: Sequence[Dot], lines: Sequence[Line] = ()) -> Markup:
    points = [point for line in lines for point in line.points]
    points += [(dot.x, value) for dot in dots for value in (dot.y, *(dot.interval or ()))]
    chart = leather.Chart()
    chart.add_series(leather.Series(points), _Marks(dots, lines))
    for axis, values, add_scale, add_axis in (
        (x, [point[0] for point in points], chart.add_x_scale, chart.add_x_axis),
        (y, [point[1] for point in points], chart.add_y_scale, chart.add_y_axis),
    ):
        add_scale(*_domain([*values, *axis.reaches]))
        name = axis.name and escape_controls(axis.name)
        add_axis(axis.ticks, lambda value, *_, axis=axis: axis.written(float(value)), name)
    attributes = {"class": "chart", "role": "img", "aria-label": escape_controls(summary)}
    svg = ET.Element(
        "svg", attributes, viewBox=f"20 12 {_WIDTH - 24} {_HEIGHT - 34}"
    )  # less margin
    svg.append(chart.to_svg_group(_WIDTH, _HEIGHT))
    return Markup(ET.tostring(svg, encoding="unicode"))


def shortened(name: str, cells: int) -> str:
    """Cut in the middle: the names of a sweep differ at their ends."""
    if cell_len(name) <= cells:
        return name
    tail = set_cell_size(name[::-1], cells // 2).rstrip()[::-1]
    return f"{set_cell_size(name, cells // 2 - 1).rstrip()}…{tail}"


def _domain(values: list[float]) -> Point:
    low, high = min(values), max(values)
    if high - low > 1e-9 * abs(high):
        return low, high
    return low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10


class _Marks(leather.Shape):  # type: ignore[misc]
    def __init__(self, dots: Sequence[Dot], lines: Sequence[Line]) -> None:
        self._dots, self._lines = dots, lines

    def validate_series(self, series: Any) -> None:
        """The series only tells leather that both axes are numbers."""

    def to_svg(self, width: float, height: float, across: Any, up: Any, *_: Any) -> ET.Element:
        def at(x: float, y: float) -> Point:
            place = across.project(x, 0, width), up.project(y, height, 0)
            return round(float(place[0]), 1), round(float(place[1]), 1)

        def stroke(parent: ET.Element, kind: str, points: Sequence[Point]) -> None:
            path = " ".join("{},{}".format(*at(*point)) for point in points)
            ET.SubElement(parent, "polyline", {"class": kind}, points=path)

        group = ET.Element("g")
        for line in self._lines:
            stroke(group, line.kind, line.points)
        for dot in reversed(self._dots):  # the first lies on top
            mark = ET.SubElement(group, "g", {"class": f"mark {dot.kind}"})
            ET.SubElement(mark, "title").text = escape_controls(dot.title)
            if dot.interval:
                stroke(mark, "interval", [(dot.x, end) for end in dot.interval])
            x, y = at(dot.x, dot.y)
            if dot.kind == "alarm":  # a shape of its own, for those who cannot see its colour
                ET.SubElement(mark, "path", d=f"M{x},{y - 7}l7,7l-7,7l-7,-7z")
            else:
                ET.SubElement(mark, "circle", cx=str(x), cy=str(y), r="4")
        self._label(group, at, width)
        return group

    def _label(self, group: ET.Element, at: Projection, width: float) -> None:
        """Beside its dot, on the first side where it covers no other dot or label."""
        taken = [(x - 4, x + 4, y) for x, y in (at(dot.x, dot.y) for dot in self._dots)]
        for dot in filter(lambda dot: dot.label, self._dots):
            text, (x, y) = shortened(escape_controls(dot.label), _LABEL_CELLS), at(dot.x, dot.y)
            long = cell_len(text) * _CELL_WIDTH
            for left, level in ((a, b) for b in (y, y - 12, y + 12) for a in (x + 8, x - 8 - long)):
                if -10 <= left <= width + 20 - long and not any(
                    left < end and start < left + long and abs(level - other) < _LINE_HEIGHT - 3
                    for start, end, other in taken
                ):
                    side, edge = ("start", left) if left > x else ("end", left + long)
                    style = {"class": "label", "text-anchor": side}
                    ET.SubElement(group, "text", style, x=f"{edge:g}", y=f"{level + 4}").text = text
                    taken.append((left, left + long, level))
                    break
