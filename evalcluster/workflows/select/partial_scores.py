"""Systems' scores from a partly judged pool."""

import numpy as np

from evalcluster.stats.bootstrap import EQUAL_WITHIN
from evalcluster.stats.selection.bounded import Bounded
from evalcluster.workflows.select.decision import EstimatedSystem
from evalcluster.workflows.select.rounds import Rounds


def estimated_systems(rounds: Rounds) -> list[EstimatedSystem]:
    """In the pool's order."""
    metric, outlook = str(rounds.metric), rounds.outlook
    span, sure = outlook.scores(), rounds.bounded().scores()
    least, most = sure.middle - sure.reach, sure.middle + sure.reach
    margin = span.reach + 1.96 * span.error
    low, middle, high = (np.clip(span.middle + side * margin, least, most) for side in (-1, 0, 1))
    is_open = sure.reach > EQUAL_WITHIN
    has_score = ~is_open | (outlook.is_grounded and not isinstance(outlook, Bounded))
    low, high = np.where(has_score, low, least), np.where(has_score, high, most)
    return [
        EstimatedSystem(
            name,
            {metric: float(middle[one]) if has_score[one] else None},
            {metric: (float(low[one]), float(high[one]))},
            bool(is_open[one]),
        )
        for one, name in enumerate(rounds.pool.systems)
    ]
