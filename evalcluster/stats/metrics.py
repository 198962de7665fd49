"""A metric is a measure with its settings: a value that prints as it parses."""

import ast
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalcluster.errors import SetupError, suggest
from evalcluster.stats.measures import ALIASES, MEASURES, Fraction, Measure
from evalcluster.stats.rankings import Bounds, Floats, Rankings

_SPELLING = re.compile(r"(\w+)\s*(?:\((.{0,500})\))?\s*(?:@\s*(\d{1,9}))?")
_NAMES = {name.lower(): name for name in MEASURES} | {k.lower(): v for k, v in ALIASES.items()}
_SETTINGS = {"relevant": ("rel",), "gain": ("dcg", "gains"), "judged": ()}

UNPOOLED = -1.0  # as a grade, it is worth nothing under every measure


@dataclass(frozen=True)
class Metric:
    name: str
    cutoff: int | None = None
    rel: float | None = None
    exponential: bool = False
    gains: tuple[tuple[float, float], ...] = ()

    @property
    def measure(self) -> Measure:
        return MEASURES[self.name]

    def __str__(self) -> str:
        settings = [f"rel={self.rel:g}"] if self.rel is not None else []
        settings += ["dcg='exp-log2'"] * self.exponential
        if self.gains:
            settings.append("gains={" + ",".join(f"{g:g}:{v:g}" for g, v in self.gains) + "}")
        inner = f"({','.join(settings)})" if settings else ""
        return f"{self.name}{inner}" + (f"@{self.cutoff}" if self.cutoff else "")

    def bounds(
        self, rankings: Rankings, grades: Floats, relevant_from: float, top_grade: int | None
    ) -> Bounds:
        """The least and the most that each system can score on each query.

        A missing grade is NaN. It could be anything from 0 to `top_grade`; with no `top_grade`
        it is worth nothing, as in trec_eval.
        """
        return self.divided(*self.fractions(rankings, grades, relevant_from, top_grade))

    def fractions(
        self, rankings: Rankings, grades: Floats, relevant_from: float, top_grade: int | None
    ) -> tuple[Fraction, Fraction]:
        """With missing grades at their least worth, and at their most."""
        top, missing = rankings.top(self.cutoff), np.isnan(grades)
        worth = self.worth(grades, relevant_from)
        least = most = 0.0
        if top_grade is not None and self.measure.worth != "judged" and missing.any():
            possible = self.worth(np.arange(top_grade + 1.0), relevant_from)
            least, most = possible.min(), possible.max()
        low = self.measure.fraction(top, np.where(missing, least, worth), self.cutoff)
        if least == most:
            return low, low
        return low, self.measure.fraction(top, np.where(missing, most, worth), self.cutoff)

    def divided(self, low: Fraction, high: Fraction) -> Bounds:
        if low is high:
            score = self._divide(*low)
            return score, score
        return self._divide(low[0], high[1]), self._divide(high[0], low[1])

    def worth(self, grades: Floats, relevant_from: float) -> Floats:
        if self.measure.worth == "judged":
            return (grades >= 0).astype(np.float64)  # trec_eval marks unjudged pairs below 0
        if self.measure.worth == "relevant":
            return (grades >= (relevant_from if self.rel is None else self.rel)).astype(np.float64)
        gain = np.maximum(grades, 0)
        if self.exponential:
            gain = 2**gain - 1
        for grade, value in self.gains:
            gain[grades == grade] = value
        return gain

    def _divide(self, numerator: Floats, denominator: Floats | float) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = np.minimum(numerator / denominator, self.measure.at_most)
        return np.where(numerator > 0, ratio, 0.0)


def parse_metric(text: str) -> Metric:
    match = _SPELLING.fullmatch(text.strip())
    if not match:
        raise SetupError(f"Cannot read the metric {text!r}. Write it like nDCG@10 or P(rel=2)@5.")
    word, inner, cutoff = match.groups()
    name = _NAMES.get(word.lower())
    if name is None:
        raise SetupError(
            f"Unknown metric {text!r}. {suggest(word, MEASURES)} A cut-off follows @, as in P@10."
        )
    if (cutoff and not int(cutoff)) or (not cutoff and MEASURES[name].per_rank):
        raise SetupError(f"The metric {text!r} needs a cut-off of 1 or more, as in {name}@10.")
    try:
        settings = _settings(inner or "", _SETTINGS[MEASURES[name].worth])
    except (ValueError, SyntaxError, TypeError, KeyError, AttributeError, OverflowError):
        raise SetupError(
            f"Cannot use the settings of the metric {text!r}. nDCG and DCG take dcg='exp-log2' or "
            "gains={0:0,1:1,2:3}, Judged takes none, and the others take rel=2."
        ) from None
    return Metric(name, int(cutoff) if cutoff else None, **settings)


def _settings(inner: str, allowed: tuple[str, ...]) -> dict[str, Any]:
    call: Any = ast.parse(f"metric({inner})", mode="eval").body
    given = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
    gains = tuple(sorted((float(g), float(v)) for g, v in given.get("gains", {}).items()))
    rel = float(given["rel"]) if "rel" in given else None
    numbers = [rel or 0, *(number for pair in gains for number in pair)]
    if call.args or set(given) - set(allowed) or not all(0 <= n < np.inf for n in numbers):
        raise ValueError(inner)
    exponential = {"log2": False, "exp-log2": True}[given.get("dcg", "log2")]
    return {"rel": rel, "exponential": exponential, "gains": gains}
