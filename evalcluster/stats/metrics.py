"""Metrics: measures with their settings, such as `nDCG@10` or `P(rel=2)@5`."""

import ast
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalcluster.errors import SetupError, suggest
from evalcluster.stats.measures import ALIASES, MEASURES, Measure, ScoreFraction
from evalcluster.stats.rankings import Bounds, Floats, Rankings

# The grade of a pair that is outside the pool. Its value is zero under every measure.
UNPOOLED = -1.0

# NAME(SETTINGS)@CUTOFF, where the last two are optional.
_SYNTAX = re.compile(r"(\w+)\s*(?:\((.{0,500})\))?\s*(?:@\s*(\d{1,9}))?")
_NAME_BY_LOWER_CASE = {
    **{name.lower(): name for name in MEASURES},
    **{alias.lower(): name for alias, name in ALIASES.items()},
}
# The settings that a measure takes, by its `worth`.
_ALLOWED_SETTINGS = {"relevant": ("rel",), "gain": ("dcg", "gains"), "judged": ()}


@dataclass(frozen=True)
class Metric:
    """A measure with its settings. `parse_metric(str(metric))` gives the same metric back."""

    name: str  # a key of MEASURES
    cutoff: int | None = None
    rel: float | None = None  # the lowest relevant grade, if not the default
    exponential: bool = False  # whether the gain is 2^grade - 1, and not the grade itself
    gains: tuple[tuple[float, float], ...] = ()  # (grade, gain), for grades whose gain is stated

    @property
    def measure(self) -> Measure:
        return MEASURES[self.name]

    def __str__(self) -> str:
        settings = []
        if self.rel is not None:
            settings.append(f"rel={self.rel:g}")
        if self.exponential:
            settings.append("dcg='exp-log2'")
        if self.gains:
            gains = ",".join(f"{grade:g}:{gain:g}" for grade, gain in self.gains)
            settings.append(f"gains={{{gains}}}")
        text = self.name
        if settings:
            text += f"({','.join(settings)})"
        if self.cutoff:
            text += f"@{self.cutoff}"
        return text

    def bounds(
        self, rankings: Rankings, grades: Floats, relevant_from: float, top_grade: int | None
    ) -> Bounds:
        """Returns the lowest and the highest score that each system can have on each query.

        `grades` has an entry for each pair, which is NaN if the grade is missing. A missing grade
        could be anything from 0 to `top_grade`. With no `top_grade` it counts as not relevant, as
        in trec_eval.
        """
        low, high = self.fractions(rankings, grades, relevant_from, top_grade)
        return self.bounds_from_fractions(low, high)

    def fractions(
        self, rankings: Rankings, grades: Floats, relevant_from: float, top_grade: int | None
    ) -> tuple[ScoreFraction, ScoreFraction]:
        """Returns the scores' fractions with missing grades at their lowest and highest value.

        If the missing grades can make no difference, the two are the same object.
        """
        top = rankings.top(self.cutoff)
        is_missing = np.isnan(grades)
        values = self.values(grades, relevant_from)
        lowest = highest = 0.0
        if top_grade is not None and self.measure.value_kind != "judged" and is_missing.any():
            possible_values = self.values(np.arange(top_grade + 1.0), relevant_from)
            lowest = possible_values.min()
            highest = possible_values.max()
        low = self.measure.fraction(top, np.where(is_missing, lowest, values), self.cutoff)
        if lowest == highest:
            return low, low
        return low, self.measure.fraction(top, np.where(is_missing, highest, values), self.cutoff)

    def bounds_from_fractions(self, low: ScoreFraction, high: ScoreFraction) -> Bounds:
        """Returns the scores' bounds: each extreme numerator over the opposite denominator."""
        if low is high:
            scores = self._divide(low.numerator, low.denominator)
            return scores, scores
        return (
            self._divide(low.numerator, high.denominator),
            self._divide(high.numerator, low.denominator),
        )

    def values(self, grades: Floats, relevant_from: float) -> Floats:
        """Returns each grade's value to this metric: its gain, or else 1 or 0."""
        if self.measure.value_kind == "judged":
            return (grades >= 0).astype(np.float64)  # trec_eval marks unjudged pairs below 0
        if self.measure.value_kind == "relevant":
            threshold = relevant_from if self.rel is None else self.rel
            return (grades >= threshold).astype(np.float64)
        gains = np.maximum(grades, 0)
        if self.exponential:
            gains = 2**gains - 1
        for grade, gain in self.gains:
            gains[grades == grade] = gain
        return gains

    def _divide(self, numerator: Floats, denominator: Floats | float) -> Floats:
        """Returns the ratio, capped at the highest possible score. Zero over zero is zero."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = np.minimum(numerator / denominator, self.measure.at_most)
        return np.where(numerator > 0, ratio, 0.0)


def parse_metric(text: str) -> Metric:
    """Returns the metric that `text` names, spelled as in ir_measures but in any letter case."""
    match = _SYNTAX.fullmatch(text.strip())
    if not match:
        raise SetupError(f"Cannot read the metric {text!r}. Write it like nDCG@10 or P(rel=2)@5.")
    name_text, settings_text, cutoff_text = match.groups()
    name = _NAME_BY_LOWER_CASE.get(name_text.lower())
    if name is None:
        raise SetupError(
            f"Unknown metric {text!r}. {suggest(name_text, MEASURES)} "
            "A cut-off follows @, as in P@10."
        )
    measure = MEASURES[name]
    cutoff = int(cutoff_text) if cutoff_text else None
    if cutoff == 0 or (cutoff is None and measure.per_rank):
        raise SetupError(f"The metric {text!r} needs a cut-off of 1 or more, as in {name}@10.")
    try:
        settings = _parse_settings(settings_text or "", _ALLOWED_SETTINGS[measure.value_kind])
    except (ValueError, SyntaxError, TypeError, KeyError, AttributeError, OverflowError):
        raise SetupError(
            f"Cannot use the settings of the metric {text!r}. nDCG and DCG take dcg='exp-log2' or "
            "gains={0:0,1:1,2:3}, Judged takes none, and the others take rel=2."
        ) from None
    return Metric(name, cutoff, **settings)


def _parse_settings(text: str, allowed: tuple[str, ...]) -> dict[str, Any]:
    """Returns the fields of `Metric` for the text in its brackets: Python keyword arguments.

    Bad text raises one of several built-in errors, which the caller turns into one message.
    """
    call: Any = ast.parse(f"metric({text})", mode="eval").body
    arguments = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
    if call.args or set(arguments) - set(allowed):
        raise ValueError(text)
    gain_by_grade = arguments.get("gains", {})
    gains = tuple(sorted((float(grade), float(gain)) for grade, gain in gain_by_grade.items()))
    rel = float(arguments["rel"]) if "rel" in arguments else None
    numbers = [rel or 0, *(number for grade_and_gain in gains for number in grade_and_gain)]
    if not all(0 <= number < np.inf for number in numbers):
        raise ValueError(text)
    exponential = {"log2": False, "exp-log2": True}[arguments.get("dcg", "log2")]
    return {"rel": rel, "exponential": exponential, "gains": gains}
