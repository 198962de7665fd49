"""How many pairs a round judges."""

from dataclasses import dataclass

from evalcluster.stats.selection.score_estimate import Round

# The first round's size. The model's standard errors are not believed on fewer grades.
FIRST_PAIRS = 100
_SMALLEST_ROUND = 20
# A round's optimism, by the number of rounds left after it. The last round is pessimistic, because
# it has to decide whatever the grades turn out to be.
_OPTIMISM_BY_ROUNDS_LEFT = (-2.0, 0.0, 1.0, 2.0)
_OPTIMISM_WITHOUT_LIMIT = 1.5


@dataclass(frozen=True)
class RoundSize:
    """Within its limits, a round takes as many pairs as should be enough to decide."""

    minimum: int
    maximum: int
    optimism: float  # the round assumes that each lead grows by this many standard errors


def round_size(round_: Round, judged: int) -> RoundSize:
    """Returns the limits of a round, given how many pairs have a grade. Rounds grow as they go."""
    pool_size = len(round_.open)
    if judged < FIRST_PAIRS and round_.left != 0:
        size = FIRST_PAIRS if round_.left is None else max(2 * FIRST_PAIRS, pool_size // 200)
        return RoundSize(minimum=size, maximum=size, optimism=0)
    if round_.left is None:
        return RoundSize(
            minimum=max(_SMALLEST_ROUND, round_.bought // 8),
            maximum=max(3 * _SMALLEST_ROUND, round_.bought * 3 // 5),
            optimism=_OPTIMISM_WITHOUT_LIMIT,
        )
    return RoundSize(
        minimum=max(_SMALLEST_ROUND, FIRST_PAIRS - judged, round_.bought * 2 // 5),
        maximum=pool_size,
        optimism=_OPTIMISM_BY_ROUNDS_LEFT[min(round_.left, len(_OPTIMISM_BY_ROUNDS_LEFT) - 1)],
    )
