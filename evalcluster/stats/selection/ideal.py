"""Ideal DCG, from how many of a query's pairs are expected to reach each level of worth."""

from dataclasses import dataclass

import numpy as np

from evalcluster.stats.rankings import Ints, Rankings
from evalcluster.stats.selection.grades import Prediction
from evalcluster.stats.selection.score_estimate import Reals

# Three points that stand for a normal distribution.
_POINTS, _SHARES = np.sqrt(3) * np.array([[-1], [0], [1]]), np.array([1, 4, 1]) / 6
_OVERRATED = 3  # one deviation of the odds of a level, as a factor


@dataclass(frozen=True)
class Ideal:
    """For each query."""

    value: Reals
    variance: Reals  # relative to the value's square
    doubt: Reals  # for each pair, its share of that


class IdealModel:
    def __init__(self, rankings: Rankings, copies: Ints, levels: Reals, cutoff: int | None) -> None:
        """A pair stands for its `copies`. The levels rise."""
        self._rankings, self._copies, self._levels = rankings, copies, levels
        self._sizes = rankings.per_query(copies.astype(np.float64))
        counts = np.arange(int(min(cutoff or np.inf, self._sizes.max())) + 1)
        self._filled = counts, np.append(0, np.cumsum(1 / np.log2(counts[1:] + 1)))

    def _total(self, values: Reals) -> Reals:
        return self._rankings.per_query(values * self._copies)

    def estimate(self, prediction: Prediction, is_low: bool = False) -> Ideal:
        """`is_low` gives what it would be if the model overrated every unjudged pair."""
        levels, known, total = self._levels, prediction.known, self._total
        ideal, doubts = levels[0] * np.interp(self._sizes, *self._filled), np.zeros(len(known))
        for step, chance in zip(np.diff(levels), prediction.reaches, strict=True):
            if is_low:
                chance = np.where(known, chance, chance / (chance + _OVERRATED * (1 - chance)))
            doubt = np.where(known, 0, (chance * (1 - chance)).clip(1e-6))
            deviation = np.sqrt(total(doubt * self._copies) + total(doubt * prediction.sway) ** 2)
            counts = np.maximum(
                total(chance) + _POINTS * deviation * (not is_low), total(chance * known)
            )
            ideal = ideal + step * np.interp(counts, *self._filled)
            doubts += step * doubt
        # A query on which any system scores has at least one relevant document.
        seen = -np.diff(prediction.reaches @ known.astype(np.float32), append=0)
        usual = np.average(levels[1:], weights=seen.clip(0) + 0.1)
        found = total(prediction.worth * known) > 0
        ideal = np.maximum(ideal, np.where(found | (levels[0] > 0), 1e-9, usual))
        value = _SHARES @ ideal
        doubts /= self._rankings.per_query(doubts).clip(1e-30)[self._rankings.pair_query]
        return Ideal(value, _SHARES @ (ideal / value - 1) ** 2, doubts)
