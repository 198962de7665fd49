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


@dataclass(frozen=True)
class Measure:
    fraction: Callable[[Rankings, Floats, int | None], Fraction]  # given the top results only
    worth: Literal["relevant", "gain", "judged"] = "relevant"
    needs_cutoff: bool = False
    at_most: float = 1.0
    uses_pool: bool = False  # the denominator counts pairs that the system did not retrieve


def _hits(top: Rankings, worth: Floats) -> Ints:
    return np.flatnonzero((worth > 0).take(top.pair))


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


MEASURES = {
    "P": Measure(lambda t, w, k: (_found(t, w), float(k or 1)), needs_cutoff=True),
    "R": Measure(lambda t, w, k: (_found(t, w), t.per_query(w)), uses_pool=True),
    "nDCG": Measure(lambda t, w, k: (_dcg(t, w), _ideal_dcg(t, w, k)), "gain", uses_pool=True),
    "DCG": Measure(lambda t, w, k: (_dcg(t, w), 1.0), "gain", at_most=np.inf),
    "AP": Measure(lambda t, w, k: (_precisions(t, w), t.per_query(w)), uses_pool=True),
    "APfound": Measure(lambda t, w, k: (_precisions(t, w), _found(t, w))),
    "RR": Measure(lambda t, w, k: (_reciprocal_rank(t, w), 1.0)),
    "Success": Measure(lambda t, w, k: (np.sign(_found(t, w)), 1.0)),
    "Judged": Measure(lambda t, w, k: (_found(t, w), t.total()), "judged"),
}
ALIASES = {"MAP": "AP", "MRR": "RR", "Precision": "P", "Recall": "R"}
