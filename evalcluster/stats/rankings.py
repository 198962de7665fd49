"""Every system's ranked results, as flat arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]


@dataclass(frozen=True)
class Rankings:
    """One entry for each result, in order of list and then rank.

    A list is one system's results for one query; its number is system × queries + query.
    """

    systems: int
    queries: int
    list: Ints
    rank: Ints  # from 1
    pair: Ints  # index into the grades
    pair_query: Ints  # for each pair, its query

    def top(self, cutoff: int | None) -> "Rankings":
        if cutoff is None or cutoff >= self.rank.max(initial=0):
            return self
        kept = np.flatnonzero(self.rank <= cutoff)
        return Rankings(
            self.systems,
            self.queries,
            self.list[kept],
            self.rank[kept],
            self.pair[kept],
            self.pair_query,
        )

    def total(self, values: Floats | None = None, where: Ints | None = None) -> Floats:
        """Sums over each list, as systems × queries; `where` picks the results that count."""
        lists = self.list if where is None else self.list[where]
        sums = np.bincount(lists, values, self.systems * self.queries)
        return sums.astype(np.float64).reshape(self.systems, self.queries)

    def per_query(self, values: Floats) -> Floats:
        """Sums of a value of each pair over each query."""
        return np.bincount(self.pair_query, values, self.queries).astype(np.float64)


def places(groups: Ints) -> Ints:
    """1, 2, 3, ... within each stretch of equal values."""
    index = np.arange(len(groups))
    starts = np.diff(groups, prepend=-1) != 0
    return index - np.maximum.accumulate(index * starts) + 1
