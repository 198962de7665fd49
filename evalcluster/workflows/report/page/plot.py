"""Draws a chart of dots and lines as SVG.

leather lays out the scales and axes. All colours come from the style sheet, so that one drawing
serves light, dark and print.
"""

import xml.etree.ElementTree as ET
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import leather
from markupsafe import Markup
from rich.cells import cell_len, set_cell_size

from evalcluster.display.text import escape_controls

# In pixels.
_WIDTH, _HEIGHT = 500, 320
_VIEW_BOX = f"20 12 {_WIDTH - 24} {_HEIGHT - 34}"  # which trims leather's margins
_DOT_RADIUS = 4
_CHARACTER_WIDTH = 6.4
_LABEL_HEIGHT = 11

_LONGEST_LABEL = 24  # in characters; a wide one, as in Korean, counts twice

Point = tuple[float, float]
Projection = Callable[[float, float], Point]  # from a point's values to its pixels


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    kind: str  # its class in the style sheet
    title: str  # shown on hovering
    interval: Sequence[float] | None = None  # drawn as a vertical bar
    label: str = ""  # drawn if there is room


@dataclass(frozen=True)
class Line:
    points: Sequence[Point]
    kind: str  # its class in the style sheet


@dataclass(frozen=True)
class Axis:
    name: str | None
    tick_label: Callable[[float], str] = "{:g}".format
    ticks: Sequence[float] | None = None
    includes: Sequence[float] = ()  # values that it spans whatever the data

    def format_tick(self, value: Any, *_: Any) -> str:
        """Returns a tick's label, in the way that leather asks for it."""
        return self.tick_label(float(value))


class _Extent(NamedTuple):
    """The pixels that a dot or a label covers, on one line."""

    left: float
    right: float
    y: float

    def overlaps(self, other: "_Extent") -> bool:
        is_on_same_line = abs(self.y - other.y) < _LABEL_HEIGHT
        return self.left < other.right and other.left < self.right and is_on_same_line


def plot(summary: str, x: Axis, y: Axis, dots: Sequence[Dot], lines: Sequence[Line] = ()) -> Markup:
    """Returns an <svg> element. `summary` describes it for screen readers."""
    points = [point for line in lines for point in line.points]
    points += [(dot.x, value) for dot in dots for value in (dot.y, *(dot.interval or ()))]
    chart = leather.Chart()
    chart.add_series(leather.Series(points), _Marks(dots, lines))
    chart.add_x_scale(*_domain([*(point[0] for point in points), *x.includes]))
    chart.add_x_axis(x.ticks, x.format_tick, escape_controls(x.name) if x.name else None)
    chart.add_y_scale(*_domain([*(point[1] for point in points), *y.includes]))
    chart.add_y_axis(y.ticks, y.format_tick, escape_controls(y.name) if y.name else None)
    attributes = {"class": "chart", "role": "img", "aria-label": escape_controls(summary)}
    svg = ET.Element("svg", attributes, viewBox=_VIEW_BOX)
    svg.append(chart.to_svg_group(_WIDTH, _HEIGHT))
    return Markup(ET.tostring(svg, encoding="unicode"))


def shortened(name: str, width: int) -> str:
    """Returns a name cut to a width. The middle goes, since a sweep's names differ at the end."""
    if cell_len(name) <= width:
        return name
    tail = set_cell_size(name[::-1], width // 2).rstrip()[::-1]
    return f"{set_cell_size(name, width // 2 - 1).rstrip()}…{tail}"


def _domain(values: list[float]) -> tuple[float, float]:
    """Returns the ends of a scale that holds the values, widened if they are all equal."""
    low, high = min(values), max(values)
    if high - low > 1e-9 * abs(high):
        return low, high
    return low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10


class _Marks(leather.Shape):  # type: ignore[misc]
    """Draws the dots, lines and labels inside the axes."""

    def __init__(self, dots: Sequence[Dot], lines: Sequence[Line]) -> None:
        self._dots = dots
        self._lines = lines

    def validate_series(self, series: Any) -> None:
        """Accepts any series. It is there only to tell leather that both axes are numbers."""

    def to_svg(
        self, width: float, height: float, x_scale: Any, y_scale: Any, *_: Any
    ) -> ET.Element:
        def project(x: float, y: float) -> Point:
            left = float(x_scale.project(x, 0, width))
            top = float(y_scale.project(y, height, 0))
            return round(left, 1), round(top, 1)

        def draw_line(parent: ET.Element, kind: str, points: Sequence[Point]) -> None:
            path = " ".join("{},{}".format(*project(*point)) for point in points)
            ET.SubElement(parent, "polyline", {"class": kind}, points=path)

        group = ET.Element("g")
        for line in self._lines:
            draw_line(group, line.kind, line.points)
        for dot in reversed(self._dots):  # so that the first lies on top
            mark = ET.SubElement(group, "g", {"class": f"mark {dot.kind}"})
            ET.SubElement(mark, "title").text = escape_controls(dot.title)
            if dot.interval:
                draw_line(mark, "interval", [(dot.x, end) for end in dot.interval])
            x, y = project(dot.x, dot.y)
            if dot.kind == "alarm":  # a diamond, for those who cannot see its colour
                ET.SubElement(mark, "path", d=f"M{x},{y - 7}l7,7l-7,7l-7,-7z")
            else:
                ET.SubElement(mark, "circle", cx=str(x), cy=str(y), r=str(_DOT_RADIUS))
        self._draw_labels(group, project, width)
        return group

    def _draw_labels(self, group: ET.Element, project: Projection, width: float) -> None:
        """Draws each label beside its dot, if there is a place where it covers nothing else."""
        centres = [project(dot.x, dot.y) for dot in self._dots]
        taken = [_Extent(x - _DOT_RADIUS, x + _DOT_RADIUS, y) for x, y in centres]
        for dot, (x, y) in zip(self._dots, centres, strict=True):
            if not dot.label:
                continue
            text = shortened(escape_controls(dot.label), _LONGEST_LABEL)
            extent = _free_extent(x, y, cell_len(text) * _CHARACTER_WIDTH, width, taken)
            if extent:
                anchor, edge = ("start", extent.left) if extent.left > x else ("end", extent.right)
                attributes = {"class": "label", "text-anchor": anchor}
                label = ET.SubElement(group, "text", attributes, x=f"{edge:g}", y=f"{extent.y + 4}")
                label.text = text
                taken.append(extent)


def _free_extent(
    x: float, y: float, length: float, chart_width: float, taken: list[_Extent]
) -> _Extent | None:
    """Returns the first free place for a label: right or left of a dot, then a line up or down."""
    for label_y, left in product((y, y - 12, y + 12), (x + 8, x - 8 - length)):
        extent = _Extent(left, left + length, label_y)
        is_in_view = -10 <= left <= chart_width + 20 - length
        if is_in_view and not any(extent.overlaps(other) for other in taken):
            return extent
    return None
