"""How often a drift check alarms: on simulated judges, and on published label sets."""

import numpy as np

from benchmarks.common import scratch, table
from tests.simulator import Simulator
from tests.support.collections import dl21_study, replaying
from tests.support.drifting import CHANGES, alarm_rate
from tests.support.studies import judge_on

CHECKS = 2_000
SEEDS = 5


def simulated():
    """Prints the alarm rate of each simulated judge, by the number of earlier checks."""
    rows = [
        [name, *(f"{alarm_rate(CHECKS, earlier, **change):.2%}" for earlier in (0, 1, 5))]
        for name, change in CHANGES.items()
    ]
    table(["Simulated judge", "No earlier check", "One", "Five"], rows)


def replayed(name, stored, passes):
    """Returns the row for checks that are answered from published label sets.

    `stored` names the set that the pool is judged with. The sets in `passes` then answer in turn.
    """
    with scratch() as root, Simulator() as simulator:
        judges = {"main": judge_on(simulator, model="gpt-6-luna", rubric="four-level")}
        study = dl21_study(root, judges)
        simulator.grade = replaying(stored)
        study.run(progress=False)
        checks = []
        for seed in range(SEEDS):
            simulator.grade = replaying(*passes)
            checks += study.drift(seed=seed, progress=False).checks
    differ = np.mean([1 - check.agreement for check in checks])
    return [name, f"{differ:.1%}", f"{sum(check.alarm for check in checks)} of {SEEDS}"]


if __name__ == "__main__":
    simulated()
    repeats = [f"repeats/llama3.2.umbrela.{number}" for number in (2, 3, 4)]
    rows = [
        replayed("Llama 3.2, its own repeats", "qrels/llama3.2.umbrela", repeats),
        replayed("GPT-4 swapped for GPT-4o", "qrels/gpt-4.umbrela", ["qrels/gpt-4o.umbrela"]),
        replayed("The same, pool10 labels", "qrels/gpt-4.pool10", ["qrels/gpt-4o.pool10"]),
    ]
    table(["Published labels", "Grades that differ", "Alarms"], rows)
