"""How many pairs a round takes."""

from dataclasses import dataclass

from evalcluster.stats.selection.score_estimate import Round

FIRST_PAIRS = 100
_FEWEST = 20
# By the number of rounds left: the last must do whatever the grades turn out to be.
_HOPES = (-2.0, 0.0, 1.0, 2.0)


@dataclass(frozen=True)
class Size:
    """Between `least` and `most`, enough to decide if each lead is `hope` deviations larger."""

    least: int
    most: int
    hope: float


def size_of(round_: Round, known: int) -> Size:
    pairs, bought = len(round_.open), round_.bought
    if known < FIRST_PAIRS and round_.left != 0:
        first = FIRST_PAIRS if round_.left is None else max(2 * FIRST_PAIRS, pairs // 200)
        return Size(first, first, 0)
    if round_.left is None:
        return Size(max(_FEWEST, bought // 8), max(3 * _FEWEST, bought * 3 // 5), 1.5)
    hope = _HOPES[min(round_.left, len(_HOPES) - 1)]
    return Size(max(_FEWEST, FIRST_PAIRS - known, bought * 2 // 5), pairs, hope)
