"""Whether a judge orders and scores systems as human labels do. What is undefined is NaN."""

import numpy as np

from evalcluster.stats import agreement, bootstrap
from evalcluster.stats.rankings import Floats


def validate(judged: Floats, human: Floats, seed: int) -> dict[str, float]:
    """Both are systems × queries."""
    means = np.round([judged.mean(axis=1), human.mean(axis=1)], 10)
    first, second = np.triu_indices(len(human), 1)
    ours, theirs = np.sign(means[:, first] - means[:, second])
    (drawn,) = bootstrap.resampled_means([human], seed)
    standings = bootstrap.standings(human, human, drawn, drawn)
    apart = np.where(theirs < 0, standings.beats[second, first], standings.beats[first, second])
    same, tied = ours == theirs, ~apart | (theirs == 0)
    can_tie = standings.has_enough_queries  # on fewer, every pair is tied and excused
    return {
        "rho": agreement.rho(means),
        "tau": agreement.tau(means),
        "same_order": same.mean() if len(same) else np.nan,
        "same_order_or_tied": (same | tied).mean() if len(same) and can_tie else np.nan,
        "bias": judged.mean() / human.mean() - 1 if human.any() else np.nan,
    }
