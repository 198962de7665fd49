"""What is known of a pair before it is judged: who retrieved it, and how high."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage

from evalcluster.stats.rankings import Ints, Rankings
from evalcluster.stats.selection.score_estimate import Reals

# Prior variances of a weight, in units of the noise's: shared by all queries, and one query's own.
_LEVEL, _VOTES, _BEST_RANK, _GUIDE, _SYSTEM = (10, 2), (1, 0.03), (1, 0.001), (10, 1), (0.4, 0.75)
# Without this, the first ranks, which are judged most, would speak for a system's later ones.
_SYSTEM_SLOPE = 2
# Without this, the results that a system shares with judged ones would speak for those of its own.
_CIRCLE = 0.5
_FAMILIES = 32


@dataclass(frozen=True)
class Features:
    """A row for each pair, scaled so that every weight has prior variance 1."""

    query: Ints
    shared: sparse.csr_array
    own: sparse.csr_array  # a block of `width` columns for each query
    width: int

    def __getitem__(self, pairs: Ints) -> "Features":
        return Features(self.query[pairs], self.shared[pairs], self.own[pairs], self.width)

    def own_rows(self) -> Reals:
        """Each pair's block."""
        parts = (self.own.data, self.own.indices % self.width, self.own.indptr)
        rows: Reals = sparse.csr_array(parts, (len(self.query), self.width)).toarray()
        return rows


def by_system(rankings: Rankings, values: Reals) -> sparse.csr_array:
    """A value of each result, as pairs × systems."""
    where = (rankings.pair.astype(np.int32), (rankings.list // rankings.queries).astype(np.int32))
    shape = (len(rankings.pair_query), rankings.systems)
    return sparse.csr_array((values.astype(np.float32), where), shape)


def features_of(rankings: Rankings, guide: Reals | None) -> Features:
    """`guide` is another judge's view of each pair, from 0 to 1, or NaN."""
    query, queries = rankings.pair_query, rankings.queries
    discounts = by_system(rankings, 1 / np.log2(rankings.rank + np.float32(1)))
    starts, voters = discounts.indptr[:-1], np.diff(discounts.indptr)
    likeness = _likeness(discounts)
    # Near-copies share one vote, or a sweep over a setting would outvote every other system.
    say = (1 / (likeness**2).sum(axis=1)).astype(np.float32)
    votes = np.log(discounts @ say)
    votes -= (rankings.per_query(votes) / np.bincount(query, None, queries).clip(1))[query]
    columns = [np.ones(len(query)), votes, np.maximum.reduceat(discounts.data, starts) - 0.5]
    priors = [_LEVEL, _VOTES, _BEST_RANK]
    if guide is not None and not np.isnan(guide).all():
        columns.append(np.nan_to_num(guide - np.nanmean(guide)))
        priors.append(_GUIDE)
    shared, own = (
        sparse.csr_array((np.stack(columns, 1) * np.sqrt(scale)).astype(np.float32))
        for scale in zip(*priors, strict=True)
    )

    def alike(values: Reals) -> sparse.csr_array:
        parts = (values.astype(np.float32, copy=False), discounts.indices, discounts.indptr)
        return sparse.csr_array(parts, discounts.shape)

    squares = discounts.data**2 * say[discounts.indices]
    shares = alike(squares / np.repeat(np.add.reduceat(squares, starts), voters))
    slopes = (discounts.data - 0.55) * np.repeat(np.sqrt(_SYSTEM_SLOPE / voters), voters)
    tree = _tree(likeness)
    circles = _circles(tree, discounts, queries / 10) * np.float32(np.sqrt(_CIRCLE))
    shared = sparse.hstack([shared, (shares * _SYSTEM[0]).sqrt(), alike(slopes), circles], "csr")
    own = sparse.hstack([own, (shares @ _families(tree) * _SYSTEM[1]).sqrt()], "csr")
    width = own.shape[1]
    blocks = own.indices + np.repeat(query.astype(np.int32) * width, np.diff(own.indptr))
    own = sparse.csr_array((own.data, blocks, own.indptr), (len(query), queries * width))
    return Features(query, shared, own, width)


def _likeness(discounts: sparse.csr_array) -> Reals:
    """The cosine of every two systems' results."""
    sample = discounts[:: 1 + discounts.shape[0] // 20_000]
    overlap = (sample.T @ sample).toarray() + 1e-6 * np.eye(discounts.shape[1])
    lengths = np.sqrt(np.diag(overlap))
    cosines: Reals = overlap / lengths / lengths[:, None]
    return cosines


def _tree(likeness: Reals) -> Reals:
    """Systems joined into ever larger groups, the most alike first, as SciPy lists them."""
    if len(likeness) == 1:
        return np.empty((0, 4))
    tree: Reals = linkage((1 - likeness[np.triu_indices(len(likeness), 1)]).clip(0), "complete")
    return tree


def _families(tree: Reals) -> sparse.csr_array:
    """Systems × families. Similar systems share a query's weight, which bounds time and memory."""
    systems = len(tree) + 1
    family = fcluster(tree, _FAMILIES, "maxclust") - 1 if systems > _FAMILIES else range(systems)
    return _one_hot(np.asarray(family))


def _circles(tree: Reals, discounts: sparse.csr_array, fewest: float) -> sparse.csr_array:
    """Pairs × groups: the smallest group that holds all the systems that retrieved the pair."""
    systems = len(tree) + 1
    members = [[system] for system in range(systems)]
    smallest = np.diag(np.arange(systems))
    for group, (left, right) in enumerate(tree[:, :2].astype(int), systems):
        smallest[np.ix_(members[left], members[right])] = group
        members.append(members[left] + members[right])
    order = np.array(members[-1], np.int32)  # each group is a stretch of this
    places = np.argsort(order).astype(np.int32)[discounts.indices]
    first, last = (end.reduceat(places, discounts.indptr[:-1]) for end in (np.minimum, np.maximum))
    groups = smallest[order[first], order[last]]
    return _one_hot(groups)[:, np.flatnonzero(np.bincount(groups) >= fewest)]


def _one_hot(columns: Ints) -> sparse.csr_array:
    where = (columns.astype(np.int32), np.arange(len(columns) + 1, dtype=np.int32))
    return sparse.csr_array((np.ones(len(columns), np.float32), *where))
