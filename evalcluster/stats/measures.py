"""What each metric means.

A measure is a numerator over a denominator, and neither falls when a pair's worth rises. That is
what lets a score be bounded while some grades are missing. A pair's worth is its gain for the
graded measures, and 1 or 0 for the others.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evalcluster.stats.rankings import Floats, Ints, Rankings, places, starts

Fraction = tuple[Floats, Floats | float]
Sums = Callable[[Rankings, Floats], Floats]  # of the top results and each pair's worth


@dataclass(frozen=True)
class Measure:
    numerator: Sums
    denominator: Sums | None = None
    # Or, as the denominator: what the best ranking of the pool would get on each query.
    ideal: Callable[[Rankings, Floats, int | None], Floats] | None = None
    worth: Literal["relevant", "gain", "judged"] = "relevant"
    per_rank: bool = False  # divided by the cut-off, which it therefore needs
    at_most: float = 1.0

    @property
    def uses_pool(self) -> bool:
        """Whether the score depends on pairs that the system did not retrieve."""
        return self.ideal is not None

    def fraction(self, top: Rankings, worth: Floats, cutoff: int | None) -> Fraction:
        def summed(sums: Sums) -> Floats:
            return top.by_block(lambda block: sums(block, worth))

        if self.ideal:
            return summed(self.numerator), self.ideal(top, worth, cutoff)
        if self.denominator:
            return summed(self.numerator), summed(self.denominator)
        return summed(self.numerator), float(cutoff or 1) if self.per_rank else 1.0


def _hits(top: Rankings, worth: Floats) -> Ints:
    return np.flatnonzero(worth.take(top.pair) > 0)


def _found(top: Rankings, worth: Floats) -> Floats:
    return top.total(where=_hits(top, worth))


def _precisions(top: Rankings, worth: Floats) -> Floats:
    hits = _hits(top, worth)
    return top.total(places(top.list[hits]) / top.rank[hits], hits)


def _reciprocal_rank(top: Rankings, worth: Floats) -> Floats:
    hits = _hits(top, worth)
    first = hits[starts(top.list[hits])]
    return top.total(1 / top.rank[first], first)


def _dcg(top: Rankings, worth: Floats) -> Floats:
    hits = _hits(top, worth)
    return top.total(worth[top.pair[hits]] / np.log2(top.rank[hits] + 1.0), hits)


def _ideal_dcg(top: Rankings, worth: Floats, cutoff: int | None) -> Floats:
    gaining = np.flatnonzero(worth > 0)
    gains = worth[gaining]
    levels = np.unique(gains)
    # Sorting one whole number for the query and the gain is several times faster than sorting both.
    keys = top.pair_query[gaining] * np.int64(len(levels)) + np.searchsorted(levels, gains)
    query, level = np.divmod(np.sort(keys)[::-1], len(levels))
    ideal = Rankings(1, top.queries, query, places(query), level, top.pair_query)
    return _dcg(ideal.top(cutoff), levels)


def _all_relevant(top: Rankings, worth: Floats, _: int | None) -> Floats:
    return top.per_query(worth)


MEASURES = {
    "P": Measure(_found, per_rank=True),
    "R": Measure(_found, ideal=_all_relevant),
    "nDCG": Measure(_dcg, ideal=_ideal_dcg, worth="gain"),
    "DCG": Measure(_dcg, worth="gain", at_most=np.inf),
    "AP": Measure(_precisions, ideal=_all_relevant),
    "APfound": Measure(_precisions, _found),
    "RR": Measure(_reciprocal_rank),
    "Success": Measure(lambda top, worth: np.sign(_found(top, worth))),
    "Judged": Measure(_found, lambda top, _: top.total(), worth="judged"),
}
ALIASES = {"MAP": "AP", "MRR": "RR", "Precision": "P", "Recall": "R"}
