"""Every system's ranked results, held as flat arrays so that metrics need no Python loops."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
# The lowest and the highest that each score can be, each as systems × queries.
Bounds = tuple[Floats, Floats]

# Larger rankings are summed in blocks of about this many results, on this many threads.
_RESULTS_PER_BLOCK = 200_000
_THREADS = 4


@dataclass(frozen=True)
class Rankings:
    """The results of all systems on all queries, sorted by list and then by rank.

    A list is one system's results for one query. Its number is `system * queries + query`.
    """

    systems: int
    queries: int
    list: Ints  # for each result, the number of its list
    rank: Ints  # for each result, counted from 1
    pair: Ints  # for each result, the index of its (query, document) pair, and so of its grade
    pair_query: Ints  # for each pair, the index of its query
    first_list: int = 0  # the number of the first list; above 0 only in a block of `map_blocks`
    # The results of `top`, because metrics share cut-offs and each cut is a pass over every result.
    # None means that the cut-off removes nothing.
    _top_by_cutoff: dict[int, "Rankings | None"] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def top(self, cutoff: int | None) -> "Rankings":
        """Returns the results down to rank `cutoff`, or all of them for None."""
        if cutoff is None:
            return self
        if cutoff not in self._top_by_cutoff:
            if cutoff < self.rank.max(initial=0):
                self._top_by_cutoff[cutoff] = self.subset(np.flatnonzero(self.rank <= cutoff))
            else:
                self._top_by_cutoff[cutoff] = None
        return self._top_by_cutoff[cutoff] or self

    def subset(self, results: Ints) -> "Rankings":
        """Returns only the results at these ascending indices. All numbering stays the same."""
        return replace(
            self, list=self.list[results], rank=self.rank[results], pair=self.pair[results]
        )

    def map_blocks(self, compute: Callable[["Rankings"], Floats]) -> Floats:
        """Returns what `compute(self)` would (systems × queries), a few systems at a time.

        On large rankings that is quicker, and takes less memory.
        """
        if len(self.list) <= _RESULTS_PER_BLOCK or self.systems == 1:
            return compute(self)
        block_size = max(_RESULTS_PER_BLOCK * self.systems // len(self.list), 1)
        blocks = (self._block(start, block_size) for start in range(0, self.systems, block_size))
        with ThreadPoolExecutor(_THREADS) as threads:
            return np.concatenate(list(threads.map(compute, blocks)))

    def _block(self, first_system: int, block_size: int) -> "Rankings":
        """Returns a view of the results of up to `block_size` consecutive systems."""
        systems = min(block_size, self.systems - first_system)
        first_list = first_system * self.queries
        list_range = np.array([first_list, first_list + systems * self.queries], self.list.dtype)
        start, end = np.searchsorted(self.list, list_range)
        return Rankings(
            systems=systems,
            queries=self.queries,
            list=self.list[start:end],
            rank=self.rank[start:end],
            pair=self.pair[start:end],
            pair_query=self.pair_query,
            first_list=first_list,
        )

    def sum_per_list(self, values: Floats | None = None, where: Ints | None = None) -> Floats:
        """Returns the sum of `values` over each list, as systems × queries.

        `where` has the indices of the results that count; by default, all do. `values` has an entry
        for each of those. Without it, the results are counted.
        """
        lists = self.list if where is None else self.list[where]
        sums = np.bincount(lists - self.first_list, values, self.systems * self.queries)
        return sums.astype(np.float64).reshape(self.systems, self.queries)

    def per_query(self, values: Floats) -> Floats:
        """Returns each query's sum of `values`, which has an entry for each pair."""
        return np.bincount(self.pair_query, values, self.queries).astype(np.float64)


def group_starts(groups: Ints) -> Ints:
    """Returns where each group of adjacent equal values begins: [7, 7, 9] gives [0, 2]."""
    is_start = np.ones(len(groups), bool)
    is_start[1:] = groups[1:] != groups[:-1]
    return np.flatnonzero(is_start)


def positions_in_group(groups: Ints) -> Ints:
    """Counts from 1 within each group of adjacent equal values: [7, 7, 9] gives [1, 2, 1]."""
    starts = group_starts(groups)
    sizes = np.diff(starts, append=len(groups))
    return np.arange(1, len(groups) + 1) - np.repeat(starts, sizes)
