"""20,000 pairs with a fifth of the replies faulty; and two jobs on one pool."""

import random
import time

from benchmarks.common import count_wrong_grades, run, s3_server, scratch, study_of, table
from tests.simulator import Simulator
from tests.support.studies import finish, judge_on

PAIRS = 20_000
ON_RAY = ("--ray", "local", "--workers", "2")
TRANSIENT_FAULTS = ["429", "500", "529", "reset", "hang", "torn"]


def faulty(root, s3, name, faults):
    """Returns the row for a job that meets `faults`, and is run again until no pair has failed."""
    with Simulator() as simulator:
        rng = random.Random(0)
        simulator.fault = lambda _: rng.choice(faults) if rng.random() < 0.2 else None
        folder = study_of(PAIRS, root, judge_on(simulator), store=s3.new_store())
        began = time.monotonic()
        runs = 1
        while run(folder, *ON_RAY, "--retry-failed")["pool"]["failed"]:
            runs += 1
        seconds = time.monotonic() - began
        wrong = count_wrong_grades(folder, simulator)
        return [name, str(runs), f"{len(simulator.calls):,}", str(wrong), f"{seconds:.0f} s"]


def together(root, s3):
    """Returns the row for two jobs that judge one pool at the same time."""
    with Simulator() as simulator:
        simulator.latency = lambda call: 0.2
        folder = study_of(PAIRS, root, judge_on(simulator), store=s3.new_store())
        began = time.monotonic()
        jobs = [folder.spawn("run", "--yes", "--json", *ON_RAY) for _ in range(2)]
        shares = " + ".join(f"{finish(job).json['calls']:,}" for job in jobs)
        seconds = time.monotonic() - began
        wrong = count_wrong_grades(folder, simulator)
        calls = f"{shares} = {len(simulator.calls):,}"
        return ["two jobs at once", "1", calls, str(wrong), f"{seconds:.0f} s"]


if __name__ == "__main__":
    with scratch() as root, s3_server() as s3:
        rows = [
            faulty(root, s3, "no faults", [None]),
            faulty(root, s3, "passing faults", TRANSIENT_FAULTS),
            faulty(root, s3, "and replies cut off by the model", [*TRANSIENT_FAULTS, "cut-off"]),
            together(root, s3),
        ]
    table(["Case", "Runs", "Calls", "Grades unlike a clean run's", "Time"], rows)
