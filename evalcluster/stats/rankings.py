"""Every system's ranked results, as flat arrays."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Bounds = tuple[Floats, Floats]  # the least and the most, as systems × queries

_RESULTS_AT_ONCE = 200_000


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
    first: int = 0  # the number of the first list, in a block
    # Metrics share cut-offs, and each cut is a pass over every result.
    _tops: dict[int, "Rankings | None"] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def top(self, cutoff: int | None) -> "Rankings":
        if cutoff is None:
            return self
        if cutoff not in self._tops:
            self._tops[cutoff] = self._cut(cutoff) if cutoff < self.rank.max(initial=0) else None
        return self._tops[cutoff] or self

    def _cut(self, cutoff: int) -> "Rankings":
        kept = np.flatnonzero(self.rank <= cutoff)
        return replace(self, list=self.list[kept], rank=self.rank[kept], pair=self.pair[kept])

    def by_block(self, sums: Callable[["Rankings"], Floats]) -> Floats:
        """What `sums` gives, a few systems at a time: that is quicker, and takes less memory."""
        if len(self.list) <= _RESULTS_AT_ONCE or self.systems == 1:
            return sums(self)
        step = max(_RESULTS_AT_ONCE * self.systems // len(self.list), 1)

        def block(system: int) -> "Rankings":
            count, first = min(step, self.systems - system), system * self.queries
            ends = np.array([first, first + count * self.queries], self.list.dtype)
            own = slice(*np.searchsorted(self.list, ends))
            arrays = self.list[own], self.rank[own], self.pair[own]
            return Rankings(count, self.queries, *arrays, self.pair_query, first)

        with ThreadPoolExecutor(4) as threads:
            return np.concatenate(list(threads.map(sums, map(block, range(0, self.systems, step)))))

    def total(self, values: Floats | None = None, where: Ints | None = None) -> Floats:
        """Sums over each list, as systems × queries; `where` picks the results that count."""
        lists = self.list if where is None else self.list[where]
        sums = np.bincount(lists - self.first, values, self.systems * self.queries)
        return sums.astype(np.float64).reshape(self.systems, self.queries)

    def per_query(self, values: Floats) -> Floats:
        """Sums of a value of each pair over each query."""
        return np.bincount(self.pair_query, values, self.queries).astype(np.float64)


def starts(groups: Ints) -> Ints:
    """Where each stretch of equal values begins."""
    is_start = np.ones(len(groups), bool)
    is_start[1:] = groups[1:] != groups[:-1]
    return np.flatnonzero(is_start)


def places(groups: Ints) -> Ints:
    """1, 2, 3, ... within each stretch of equal values."""
    first = starts(groups)
    return np.arange(1, len(groups) + 1) - np.repeat(first, np.diff(first, append=len(groups)))
