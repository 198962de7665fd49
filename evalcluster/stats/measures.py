"""The definition of each measure. To add one, add an entry to `MEASURES`.

A measure sees a pair's grade as a value: the gain for a graded measure such as nDCG, and 1 or 0 for
a binary one. It is a numerator over a denominator, and neither may fall when a pair's value rises.
That rule is what lets a score be bounded while some grades are missing.

In this module `top` is the rankings down to the cut-off, and `values` has an entry for each pair.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from evalcluster.stats.rankings import (
    Floats,
    Ints,
    Rankings,
    group_starts,
    positions_in_group,
)

# Takes `top` and `values`, and returns a sum for each ranked list: systems × queries.
ListSum = Callable[[Rankings, Floats], Floats]


class ScoreFraction(NamedTuple):
    """Scores before the division."""

    numerator: Floats  # systems × queries
    denominator: Floats | float  # of any shape that broadcasts to the numerator's


@dataclass(frozen=True)
class Measure:
    """How to compute a score. With no `denominator`, `ideal` or `per_rank`, it is the numerator."""

    numerator: ListSum
    denominator: ListSum | None = None
    # A denominator that comes from the pool: what the best possible ranking would get on each
    # query. It also takes the cut-off.
    ideal: Callable[[Rankings, Floats, int | None], Floats] | None = None
    # A pair's value: 1 if it is relevant, its gain, or 1 if it is judged.
    value_kind: Literal["relevant", "gain", "judged"] = "relevant"
    # Whether the denominator is the cut-off. Such a measure needs one.
    per_rank: bool = False
    # The highest possible score.
    at_most: float = 1.0

    @property
    def uses_pool(self) -> bool:
        """Whether a score depends on pairs that the system did not retrieve."""
        return self.ideal is not None

    def fraction(self, top: Rankings, values: Floats, cutoff: int | None) -> ScoreFraction:
        """Returns the numerator and denominator of every system's score on every query."""

        def summed(list_sum: ListSum) -> Floats:
            return top.map_blocks(lambda block: list_sum(block, values))

        numerator = summed(self.numerator)
        if self.ideal:
            return ScoreFraction(numerator, self.ideal(top, values, cutoff))
        if self.denominator:
            return ScoreFraction(numerator, summed(self.denominator))
        if self.per_rank:
            return ScoreFraction(numerator, float(cutoff or 1))
        return ScoreFraction(numerator, 1.0)


def _hits(top: Rankings, values: Floats) -> Ints:
    """Returns the indices of the results whose value is above zero."""
    return np.flatnonzero(values.take(top.pair) > 0)


def _hit_count(top: Rankings, values: Floats) -> Floats:
    return top.sum_per_list(where=_hits(top, values))


def _has_hit(top: Rankings, values: Floats) -> Floats:
    return np.sign(_hit_count(top, values))


def _result_count(top: Rankings, values: Floats) -> Floats:
    return top.sum_per_list()


def _sum_of_precisions(top: Rankings, values: Floats) -> Floats:
    """Returns the sum, over each list's hits, of the precision at the hit's rank."""
    hits = _hits(top, values)
    return top.sum_per_list(positions_in_group(top.list[hits]) / top.rank[hits], where=hits)


def _reciprocal_rank(top: Rankings, values: Floats) -> Floats:
    hits = _hits(top, values)
    first_hits = hits[group_starts(top.list[hits])]
    return top.sum_per_list(1 / top.rank[first_hits], where=first_hits)


def _dcg(top: Rankings, values: Floats) -> Floats:
    hits = _hits(top, values)
    return top.sum_per_list(values[top.pair[hits]] / np.log2(top.rank[hits] + 1.0), where=hits)


def _ideal_dcg(top: Rankings, values: Floats, cutoff: int | None) -> Floats:
    """Returns the DCG of each query's pairs when they are ranked by gain: 1 × queries."""
    pairs = np.flatnonzero(values > 0)
    gains = values[pairs]
    levels = np.unique(gains)
    # Sorting one integer that encodes the query and the gain is several times faster than sorting
    # by both.
    keys = top.pair_query[pairs] * np.int64(len(levels)) + np.searchsorted(levels, gains)
    query, level = np.divmod(np.sort(keys)[::-1], len(levels))
    # Each result points at its level in place of its pair, so the levels serve as the values.
    ideal = Rankings(
        systems=1,
        queries=top.queries,
        list=query,
        rank=positions_in_group(query),
        pair=level,
        pair_query=top.pair_query,
    )
    return _dcg(ideal.top(cutoff), levels)


def _relevant_in_pool(top: Rankings, values: Floats, cutoff: int | None) -> Floats:
    """Returns how many relevant pairs each query has, retrieved or not."""
    return top.per_query(values)


MEASURES = {
    "P": Measure(_hit_count, per_rank=True),
    "R": Measure(_hit_count, ideal=_relevant_in_pool),
    "nDCG": Measure(_dcg, ideal=_ideal_dcg, value_kind="gain"),
    "DCG": Measure(_dcg, value_kind="gain", at_most=np.inf),
    "AP": Measure(_sum_of_precisions, ideal=_relevant_in_pool),
    "APfound": Measure(_sum_of_precisions, denominator=_hit_count),
    "RR": Measure(_reciprocal_rank),
    "Success": Measure(_has_hit),
    "Judged": Measure(_hit_count, denominator=_result_count, value_kind="judged"),
}
ALIASES = {"MAP": "AP", "MRR": "RR", "Precision": "P", "Recall": "R"}
