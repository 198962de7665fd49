"""Has a judge changed?

Two gradings of a pair by an unchanged judge could as well have come in the other order. The tests
rest on that alone, so they hold whatever the judge's noise and however it bunches in queries.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from evalcluster.stats.agreement import Figure
from evalcluster.stats.rankings import Floats

# Smaller changes are not worth an alarm, however sure.
LEAST_SHIFT = 0.02
_SHIFT_Z, _AGREEMENT_Z = 2.75, 3.0


class Floor(NamedTuple):
    """How often an unchanged judge gives another grade."""

    flips: float = 0.10  # until it is learned
    pairs: float = np.inf


class Change(NamedTuple):
    shifted: bool
    disagrees: bool


def _beyond(floor: Floor, flips: float, pairs: int, z: float = 2) -> bool:
    rate = max(floor.flips, 1 / pairs)
    return bool(
        flips > floor.flips + z * np.sqrt(rate * (1 - rate) * (1 / pairs + 1 / floor.pairs))
    )


def is_suspect(stored: Floats, fresh: Floats, floor: Floor) -> bool:
    """Whether one fresh pass is odd enough to pay for a second."""
    moves = np.sign(fresh - stored)
    if not len(moves):
        return False
    return abs(moves.mean()) >= LEAST_SHIFT or _beyond(floor, np.abs(moves).mean(), len(moves))


def confirm(stored: Floats, first: Floats, second: Floats, floor: Floor) -> Change:
    """Two fresh passes show the judge's noise today, against which the stored grades are held."""
    moves = np.sign([first - stored, second - stored])
    between = first != second
    # Unchanged, a pair's mean move has three quarters of the variance of one between two passes.
    net, spread = moves.sum() / 2, np.sqrt(0.75 * max(between.sum(), 3))
    shifted = abs(net) >= max(LEAST_SHIFT * len(stored), _SHIFT_Z * spread)
    flips = np.abs(moves).mean(axis=0)
    disagrees = _beyond(floor, flips.mean(), len(stored)) and _differs(
        flips - between, _AGREEMENT_Z
    )
    return Change(bool(shifted), disagrees)


def at_a_glance(stored: Floats, fresh: Floats, floor: Floor) -> Change:
    """For when no second pass can be had. It cannot tell a noisy judge from a changed one."""
    moves = np.sign(fresh - stored)
    disagrees = _beyond(floor, np.abs(moves).mean(), len(moves), 2 * _AGREEMENT_Z)
    return Change(_differs(moves, _AGREEMENT_Z), disagrees)


def since(ours: Floats, then: Floats, now: Floats) -> Change:
    """Another judge on the same pairs as at an earlier check."""
    moves, agreement = np.sign(now - then), (now == ours) * 1.0 - (then == ours)
    return Change(_differs(moves, _AGREEMENT_Z), _differs(agreement, _AGREEMENT_Z))


def moved(then: Figure, now: Figure, queries: int) -> bool:
    """A figure on another sample than at an earlier check, where the queries' own spread counts."""
    gap = abs(now.value - then.value)
    reach = stdtrit(max(queries - 1, 1), 0.9975) * np.hypot(then.error, now.error)
    return bool(gap >= LEAST_SHIFT and gap > reach)


def _differs(differences: Floats, z: float) -> bool:
    least = max(z * np.sqrt((differences**2).sum()), LEAST_SHIFT * len(differences))
    return bool(abs(differences.sum()) > least)
