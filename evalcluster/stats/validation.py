"""Measures whether a judge orders and scores systems as human labels do."""

import numpy as np

from evalcluster.stats import agreement, bootstrap
from evalcluster.stats.rankings import Floats


def validate(judged: Floats, human: Floats, seed: int) -> dict[str, float]:
    """Compares the scores under a judge with those under human labels (both systems × queries).

    Returns these statistics, with NaN for any that is undefined:

    - `rho`, `tau`: the rank correlations between the two leaderboards.
    - `same_order`: the share of pairs of systems that both put in the same order.
    - `same_order_or_tied`: the same, but a pair that is tied under human labels also counts.
    - `bias`: by what share the judge's mean score is above the human one.
    """
    means = np.round([judged.mean(axis=1), human.mean(axis=1)], 10)
    first, second = np.triu_indices(len(human), 1)  # every pair of systems
    judged_order, human_order = np.sign(means[:, first] - means[:, second])
    is_same_order = judged_order == human_order

    (human_draws,) = bootstrap.resampled_means([human], seed)
    beats = bootstrap.compare_resampled(human, human, human_draws, human_draws).beats
    is_separated = np.where(human_order < 0, beats[second, first], beats[first, second])
    is_tied = ~is_separated | (human_order == 0)

    same_order = same_order_or_tied = np.nan
    if len(is_same_order):
        same_order = is_same_order.mean()
        # With too few queries every pair is tied, so the share would always be 1.
        if bootstrap.has_enough_queries(human.shape[1]):
            same_order_or_tied = (is_same_order | is_tied).mean()
    return {
        "rho": agreement.rho(means),
        "tau": agreement.tau(means),
        "same_order": same_order,
        "same_order_or_tied": same_order_or_tied,
        "bias": judged.mean() / human.mean() - 1 if human.any() else np.nan,
    }
