"""Judges that are noisy or have changed: for the simulator, and as arrays for the statistics."""

import random
from collections import Counter

import numpy as np

from evalcluster.stats import drift
from tests.simulator import hashed_grade

# Arguments for `alarm_rate`, by what happened to the judge.
CHANGES = {
    "unchanged, 5% noise": {},
    "5% of grades move up": {"up": 0.05},
    "noise rises to 12%": {"noise": 0.12},
}
_PAIRS = 1000  # in a check of the default size
_USUAL_NOISE = 0.05


def noisy_grader(seed, noise=_USUAL_NOISE, up=0.0):
    """Returns a `Simulator.grade` that gives another grade than the true one by chance `noise`.

    A share `up` of the pairs is always graded one higher. A grade depends on the seed, the pair and
    how often it was asked about, and so not on the order in which calls arrive.
    """
    times_asked = Counter()

    def grade(query, document, top):
        true_grade = hashed_grade(query, document, top)
        if true_grade < top and hashed_grade(document, query, 999) < 1000 * up:
            true_grade += 1
        times_asked[query, document] += 1
        chance = random.Random(f"{seed} {query} {document} {times_asked[query, document]}")
        if chance.random() < noise:
            return (true_grade + chance.randint(1, top)) % (top + 1)
        return true_grade

    return grade


def run_check(folder, **options):
    """Runs `drift` against one judge, and returns that check."""
    (check,) = folder.study.drift(progress=False, **options).checks
    return check


def _with_noise(rng, true_grades, noise):
    """Returns the grades, from 0 to 3, with a share `noise` moved to a neighbouring grade."""
    step = rng.choice([-1, 1], len(true_grades))
    step[true_grades == 0] = 1
    step[true_grades == 3] = -1
    return (true_grades + step * (rng.random(len(true_grades)) < noise)).astype(float)


def alarm_rate(checks, earlier, noise=_USUAL_NOISE, up=0.0):
    """Returns the share of simulated checks that raise an alarm, by the statistics alone.

    The stored grades have the usual noise, as do the `earlier` checks that set the noise floor.
    """
    rng = np.random.default_rng(0)
    alarms = 0
    for _ in range(checks):
        true_grades = rng.choice(4, _PAIRS, p=[0.35, 0.25, 0.2, 0.2])
        stored = _with_noise(rng, true_grades, _USUAL_NOISE)
        flips = [
            np.mean(_with_noise(rng, true_grades, _USUAL_NOISE) != stored) for _ in range(earlier)
        ]
        floor = (
            drift.NoiseFloor(np.mean(flips), _PAIRS * earlier) if earlier else drift.NoiseFloor()
        )
        raised = rng.choice(np.flatnonzero(true_grades < 3), round(_PAIRS * up), replace=False)
        true_grades[raised] += 1
        first = _with_noise(rng, true_grades, noise)
        second = _with_noise(rng, true_grades, noise)
        is_suspect = drift.is_suspect(stored, first, floor)
        if is_suspect and any(drift.two_pass_change(stored, first, second, floor)):
            alarms += 1
    return alarms / checks
