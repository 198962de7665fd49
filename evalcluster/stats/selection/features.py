"""The regression's features: what is known of a pair before it is judged.

That is which systems retrieved it and at what ranks, and perhaps a cheaper judge's grade.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage

from evalcluster.stats.rankings import Ints, Rankings
from evalcluster.stats.selection.score_estimate import Reals


class _PriorVariance(NamedTuple):
    """The prior variances of a feature's weights, in units of the noise variance."""

    shared: float  # of the weight that all queries share
    per_query: float  # of the weight that each query has on top


_INTERCEPT_PRIOR = _PriorVariance(10, 2)
_VOTES_PRIOR = _PriorVariance(1, 0.03)
_BEST_RANK_PRIOR = _PriorVariance(1, 0.001)
_GUIDE_PRIOR = _PriorVariance(10, 1)
_SYSTEM_PRIOR = _PriorVariance(0.4, 0.75)
# Each system has a slope over ranks. Without it, the system's first ranks, which are judged most,
# would speak for its later ones.
_SYSTEM_SLOPE_PRIOR = 2
# What only one cluster of systems retrieves has a weight of its own. Without it, the results that a
# system shares with well-judged systems would speak for those that it alone retrieves.
_CLUSTER_PRIOR = 0.5
_MAX_FAMILIES = 32
# The similarity of systems is measured on up to this many pairs.
_SIMILARITY_SAMPLE = 20_000


@dataclass(frozen=True)
class Features:
    """A row of features for each pair, scaled so that every weight has prior variance 1."""

    query: Ints  # each pair's query
    shared: sparse.csr_array  # pairs × the weights that all queries share
    per_query: sparse.csr_array  # pairs × (queries * width); a pair fills only its query's block
    width: int  # how many weights each query has

    def __getitem__(self, pairs: Ints) -> "Features":
        return Features(self.query[pairs], self.shared[pairs], self.per_query[pairs], self.width)

    def per_query_rows(self) -> Reals:
        """Returns each pair's block of `per_query`, as a dense pairs × width array."""
        blocks = self.per_query
        csr_parts = (blocks.data, blocks.indices % self.width, blocks.indptr)
        rows: Reals = sparse.csr_array(csr_parts, (len(self.query), self.width)).toarray()
        return rows


def by_system(rankings: Rankings, values: Reals) -> sparse.csr_array:
    """Arranges `values`, which has an entry for each result, as a pairs × systems matrix."""
    rows = rankings.pair.astype(np.int32)
    columns = (rankings.list // rankings.queries).astype(np.int32)
    shape = (len(rankings.pair_query), rankings.systems)
    return sparse.csr_array((values.astype(np.float32), (rows, columns)), shape)


def build_features(rankings: Rankings, guide: Reals | None) -> Features:
    """Returns every pair's features. `guide` has another judge's grades, from 0 to 1, or NaN."""
    query = rankings.pair_query
    discounts = by_system(rankings, 1 / np.log2(rankings.rank + np.float32(1)))
    similarity = _cosine_similarity(discounts)
    # Near-copies share one vote, or a sweep over a setting would outvote every other system.
    vote_weights = (1 / (similarity**2).sum(axis=1)).astype(np.float32)
    shared_summary, per_query_summary = _summary_features(rankings, discounts, vote_weights, guide)

    def like_discounts(values: Reals) -> sparse.csr_array:
        """Returns a pairs × systems matrix that has `values` where `discounts` has its own."""
        csr_parts = (values.astype(np.float32, copy=False), discounts.indices, discounts.indptr)
        return sparse.csr_array(csr_parts, discounts.shape)

    row_starts = discounts.indptr[:-1]
    voters = np.diff(discounts.indptr)  # how many systems retrieved each pair
    squares = discounts.data**2 * vote_weights[discounts.indices]
    # Each system's share in a pair. A pair's shares add up to 1.
    shares = like_discounts(squares / np.repeat(np.add.reduceat(squares, row_starts), voters))
    slopes = (discounts.data - 0.55) * np.repeat(np.sqrt(_SYSTEM_SLOPE_PRIOR / voters), voters)
    tree = _cluster_tree(similarity)
    clusters = _smallest_clusters(tree, discounts, min_pairs=rankings.queries / 10)

    shared_columns = [
        shared_summary,
        (shares * _SYSTEM_PRIOR.shared).sqrt(),
        like_discounts(slopes),
        clusters * np.float32(np.sqrt(_CLUSTER_PRIOR)),
    ]
    shared = sparse.hstack(shared_columns, "csr")
    family_shares = (shares @ _families(tree) * _SYSTEM_PRIOR.per_query).sqrt()
    rows = sparse.hstack([per_query_summary, family_shares], "csr")

    # Move each pair's row into its query's block of columns.
    width = rows.shape[1]
    columns = rows.indices + np.repeat(query.astype(np.int32) * width, np.diff(rows.indptr))
    shape = (len(query), rankings.queries * width)
    return Features(
        query, shared, sparse.csr_array((rows.data, columns, rows.indptr), shape), width
    )


def _summary_features(
    rankings: Rankings, discounts: sparse.csr_array, vote_weights: Reals, guide: Reals | None
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Returns the features that name no system: intercept, votes, best rank and guide.

    They come twice: scaled for the shared weights, and scaled for the per-query weights.
    """
    query = rankings.pair_query
    votes = np.log(discounts @ vote_weights)
    pairs_per_query = np.bincount(query, minlength=rankings.queries).clip(1)
    votes -= (rankings.per_query(votes) / pairs_per_query)[query]
    best_discount = np.maximum.reduceat(discounts.data, discounts.indptr[:-1])
    columns = [np.ones(len(query)), votes, best_discount - 0.5]
    priors = [_INTERCEPT_PRIOR, _VOTES_PRIOR, _BEST_RANK_PRIOR]
    if guide is not None and not np.isnan(guide).all():
        columns.append(np.nan_to_num(guide - np.nanmean(guide)))
        priors.append(_GUIDE_PRIOR)

    def scaled(variances: list[float]) -> sparse.csr_array:
        return sparse.csr_array((np.stack(columns, 1) * np.sqrt(variances)).astype(np.float32))

    return scaled([prior.shared for prior in priors]), scaled([prior.per_query for prior in priors])


def _cosine_similarity(discounts: sparse.csr_array) -> Reals:
    """Returns the cosine similarity of every two systems' results: systems × systems."""
    sample = discounts[:: 1 + discounts.shape[0] // _SIMILARITY_SAMPLE]
    overlap = (sample.T @ sample).toarray() + 1e-6 * np.eye(discounts.shape[1])
    lengths = np.sqrt(np.diag(overlap))
    cosines: Reals = overlap / lengths / lengths[:, None]
    return cosines


def _cluster_tree(similarity: Reals) -> Reals:
    """Returns the hierarchical clustering of the systems, as a SciPy linkage matrix."""
    if len(similarity) == 1:
        return np.empty((0, 4))
    distances = (1 - similarity[np.triu_indices(len(similarity), 1)]).clip(0)
    tree: Reals = linkage(distances, "complete")
    return tree


def _families(tree: Reals) -> sparse.csr_array:
    """Returns each system's family of similar systems, one-hot: systems × families.

    The systems of a family share their per-query weights, which bounds time and memory.
    """
    systems = len(tree) + 1
    if systems <= _MAX_FAMILIES:
        return _one_hot(np.arange(systems))
    return _one_hot(fcluster(tree, _MAX_FAMILIES, "maxclust") - 1)


def _smallest_clusters(
    tree: Reals, discounts: sparse.csr_array, min_pairs: float
) -> sparse.csr_array:
    """Returns, for each pair, the smallest cluster that holds every system that retrieved it.

    The result is one-hot, pairs × clusters. Clusters with under `min_pairs` pairs get no column.
    """
    systems = len(tree) + 1
    members = [[system] for system in range(systems)]
    common_cluster = np.diag(np.arange(systems))  # the smallest that holds each two systems
    for cluster, (left, right) in enumerate(tree[:, :2].astype(int), systems):
        common_cluster[np.ix_(members[left], members[right])] = cluster
        members.append(members[left] + members[right])
    # In this order every cluster's systems are adjacent, so the cluster that holds a pair's first
    # and last system holds all of them.
    leaf_order = np.array(members[-1], np.int32)
    positions = np.argsort(leaf_order).astype(np.int32)[discounts.indices]
    first = np.minimum.reduceat(positions, discounts.indptr[:-1])
    last = np.maximum.reduceat(positions, discounts.indptr[:-1])
    clusters = common_cluster[leaf_order[first], leaf_order[last]]
    return _one_hot(clusters)[:, np.flatnonzero(np.bincount(clusters) >= min_pairs)]


def _one_hot(columns: Ints) -> sparse.csr_array:
    """Returns a matrix in which each row has a single 1, in its entry of `columns`."""
    row_starts = np.arange(len(columns) + 1, dtype=np.int32)
    ones = np.ones(len(columns), np.float32)
    return sparse.csr_array((ones, columns.astype(np.int32), row_starts))
