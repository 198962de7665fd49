"""Simulated drift checks of 1,000 pairs, on the statistics alone."""

import numpy as np

from evalcluster.stats import drift

CHANGES = {
    "unchanged, 5% noise": {},
    "5% of grades move up": {"up": 0.05},
    "noise rises to 12%": {"noise": 0.12},
}


def grading(random, truth, noise):
    """Noise moves a grade to a neighbouring one."""
    step = np.where(truth == 0, 1, np.where(truth == 3, -1, random.choice([-1, 1], len(truth))))
    return (truth + step * (random.random(len(truth)) < noise)).astype(float)


def alarm_rate(checks, earlier, noise=0.05, up=0.0):
    """The stored grades, and those of `earlier` checks, have 5% noise too."""
    random, alarms = np.random.default_rng(0), 0
    for _ in range(checks):
        truth = random.choice(4, 1000, p=[0.35, 0.25, 0.2, 0.2])
        stored = grading(random, truth, 0.05)
        flips = [np.mean(grading(random, truth, 0.05) != stored) for _ in range(earlier)]
        floor = drift.Floor(np.mean(flips), 1000 * earlier) if earlier else drift.Floor()
        truth[random.choice(np.flatnonzero(truth < 3), round(1000 * up), replace=False)] += 1
        first, second = (grading(random, truth, noise) for _ in range(2))
        suspect = drift.is_suspect(stored, first, floor)
        alarms += suspect and any(drift.confirm(stored, first, second, floor))
    return alarms / checks
