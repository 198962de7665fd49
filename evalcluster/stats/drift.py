"""Statistical tests of whether a judge has changed.

If a judge is unchanged, two of its grades for one pair could as well have come in the other order.
The tests assume only that, so they hold however noisy the judge is, and however its noise clusters
within queries.

Arrays of grades have an entry for each sampled pair. A "flip" is a pair whose grade differs between
two passes of judging, and its "move" is the direction: 1 for up, -1 for down, and 0 for no flip.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from evalcluster.stats.agreement import JackknifeEstimate
from evalcluster.stats.rankings import Floats

# The smallest change that raises an alarm, as a share of the pairs. Smaller ones do not matter,
# however certain they are.
_SMALLEST_CHANGE = 0.02
# How many standard errors from "no change" a result must be...
_SHIFT_Z = 2.75  # for grades that two fresh passes both moved up, or down
_CHANGE_Z = 3.0  # for the other alarms
_NOISE_FLOOR_Z = 2  # for a flip rate to count as above the noise floor
# Fewer flips than this between two fresh passes would understate the judge's noise.
_FEWEST_FLIPS = 3


class NoiseFloor(NamedTuple):
    """A judge's noise floor: how often it gives a pair another grade although it is unchanged."""

    flips: float = 0.10  # as a share of the pairs; the default stands until one is measured
    pairs: float = np.inf  # how many pairs that share was measured on


class Change(NamedTuple):
    """The ways in which a judge is found to have changed."""

    shifted: bool  # it grades higher on the whole, or lower
    disagrees: bool  # its rate of disagreement has changed


def is_suspect(stored: Floats, fresh: Floats, floor: NoiseFloor) -> bool:
    """Returns whether one fresh pass differs enough from the stored grades to pay for a second."""
    moves = np.sign(fresh - stored)
    if not len(moves):
        return False
    if abs(moves.mean()) >= _SMALLEST_CHANGE:
        return True
    return _exceeds_noise_floor(floor, np.abs(moves).mean(), len(moves), _NOISE_FLOOR_Z)


def two_pass_change(stored: Floats, first: Floats, second: Floats, floor: NoiseFloor) -> Change:
    """Tests the stored grades against two fresh passes.

    The flips between the two fresh passes show how noisy the judge is today. It has changed if the
    stored grades differ from the fresh ones by more than that noise explains.
    """
    pairs = len(stored)
    moves = np.sign([first - stored, second - stored])
    fresh_flips = first != second

    net_moves = moves.sum() / 2
    # For an unchanged judge, the mean of a pair's two moves has three quarters of the variance of
    # a move between two passes.
    standard_error = np.sqrt(0.75 * max(fresh_flips.sum(), _FEWEST_FLIPS))
    shifted = abs(net_moves) >= max(_SMALLEST_CHANGE * pairs, _SHIFT_Z * standard_error)

    stored_flips = np.abs(moves).mean(axis=0)
    flips_often = _exceeds_noise_floor(floor, stored_flips.mean(), pairs, _NOISE_FLOOR_Z)
    disagrees = flips_often and _differs_from_zero(stored_flips - fresh_flips)
    return Change(shifted=bool(shifted), disagrees=disagrees)


def single_pass_change(stored: Floats, fresh: Floats, floor: NoiseFloor) -> Change:
    """Tests the stored grades against a single fresh pass, for when a second cannot be had.

    One pass cannot tell a noisy judge from a changed one, so the bar for disagreement is doubled.
    """
    moves = np.sign(fresh - stored)
    disagrees = _exceeds_noise_floor(floor, np.abs(moves).mean(), len(moves), 2 * _CHANGE_Z)
    return Change(shifted=_differs_from_zero(moves), disagrees=disagrees)


def change_since(stored: Floats, then: Floats, now: Floats) -> Change:
    """Tests whether a second judge has changed since an earlier check on the same pairs.

    `stored` are the first judge's grades. `then` and `now` are the second's at the two checks.
    """
    moves = np.sign(now - then)
    agreement_gained = (now == stored).astype(np.float64) - (then == stored)
    return Change(shifted=_differs_from_zero(moves), disagrees=_differs_from_zero(agreement_gained))


def has_moved(then: JackknifeEstimate, now: JackknifeEstimate, queries: int) -> bool:
    """Returns whether a statistic has changed between two checks that sampled different pairs.

    The samples are not paired, so the variation between queries counts: this is a two-sided t-test
    at the 0.5% level.
    """
    difference = abs(now.value - then.value)
    margin = stdtrit(max(queries - 1, 1), 0.9975) * np.hypot(then.error, now.error)
    return bool(difference >= _SMALLEST_CHANGE and difference > margin)


def _exceeds_noise_floor(floor: NoiseFloor, flip_rate: float, pairs: int, z: float) -> bool:
    """Returns whether a flip rate seen on `pairs` is over `z` standard errors above the floor."""
    rate = max(floor.flips, 1 / pairs)  # a floor of zero would give no standard error
    standard_error = np.sqrt(rate * (1 - rate) * (1 / pairs + 1 / floor.pairs))
    return bool(flip_rate > floor.flips + z * standard_error)


def _differs_from_zero(differences: Floats) -> bool:
    """Returns whether paired differences sum to more than chance explains, and enough to matter."""
    standard_error = np.sqrt((differences**2).sum())  # of the sum, if the signs are random
    threshold = max(_CHANGE_Z * standard_error, _SMALLEST_CHANGE * len(differences))
    return bool(abs(differences.sum()) > threshold)
