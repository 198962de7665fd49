"""Kills workers, the driver, the S3 server and compaction at random moments of one job."""

import os
import random
import signal
import sys
import time
from collections import defaultdict
from typing import NamedTuple

from benchmarks.common import count_wrong_grades, s3_server, scratch, study_of, table
from tests.simulator import Simulator
from tests.simulator.limits import Limits
from tests.support.servers import ray_cluster, wait_until, workers_under
from tests.support.studies import finish, judge_on

RATE = 100  # calls a second
LATENCY = 0.3  # seconds for each call
VICTIMS = ("worker", "driver", "S3 server", "compaction")
HOLD_UNSAVED_GRADES = ("worker", "driver")


class Kill(NamedTuple):
    at: float  # by `time.monotonic`, as are the simulator's calls
    victim: str


class Trial:
    """A job that is started again whenever it dies, and a record of what the kills lost."""

    def __init__(self, simulator, s3, cluster, folder):
        self.simulator = simulator
        self.s3 = s3
        self.cluster = cluster
        self.folder = folder
        self.rng = random.Random(0)
        self.stored_rows = {}  # by id, as of the last check
        self.lost_rows = 0
        self.kills = []
        self.start()

    def start(self):
        options = ("--yes", "--ray", self.cluster.address, "--workers", 2)
        self.job = self.folder.spawn("run", *options)

    def kill(self, victim):
        """Kills one of `VICTIMS` at a random moment while the job is judging."""
        calls = len(self.simulator.calls)
        wait_until(lambda: len(self.simulator.calls) > calls + 30)
        time.sleep(self.rng.uniform(0, 4))
        if victim == "worker":
            self.rng.choice(wait_until(lambda: workers_under(self.cluster.head))).kill()
        elif victim == "compaction":
            self.kill_compaction()
        elif victim == "S3 server":
            self.s3.kill()
            self.s3.start()
        else:
            self.job.kill()
            assert finish(self.job).status == -signal.SIGKILL
            wait_until(lambda: not workers_under(self.cluster.head))
        self.kills.append(Kill(time.monotonic(), victim))
        self.check_rows()
        if self.job.poll() is not None:
            self.start()

    def kill_compaction(self):
        """Starts a compaction, and kills it.

        Half of the time, that is just as its new file appears, before the old ones are gone.
        """
        prefix = self.folder.settings["store"].split("/")[-1] + "/judgments"

        def rollups():
            listing = self.s3.client.list_objects_v2(Bucket="tests", Prefix=prefix)
            keys = (item["Key"] for item in listing.get("Contents", []))
            return {key for key in keys if "/rollup-" in key}

        before = rollups()
        compaction = self.folder.spawn("store", "compact")
        deadline = time.monotonic() + self.rng.choice([30, self.rng.uniform(0.8, 1.6)])
        while rollups() <= before and compaction.poll() is None and time.monotonic() < deadline:
            pass
        compaction.kill()
        finish(compaction)

    def check_rows(self):
        """Counts the stored rows that have gone or changed since the last check."""
        rows = {row["id"]: row for row in self.folder.rows()}
        self.lost_rows += sum(rows.get(key) != row for key, row in self.stored_rows.items())
        self.stored_rows = rows

    def paid_again(self):
        """Returns, for each kill, how many calls it lost, so that they were paid for again."""
        times_by_pair = defaultdict(list)
        for call in self.simulator.billed:
            times_by_pair[call.pair].append(call.at)
        wasted_calls = [0] * len(self.kills)
        for times in times_by_pair.values():
            for called_at in times[:-1]:
                wasted_calls[self._kill_that_lost(called_at)] += 1
        return wasted_calls

    def _kill_that_lost(self, called_at):
        """Returns the index of the kill to blame for losing a call made at that time.

        That is the next kill that can lose a grade, which may not be the very next.
        """
        later = [index for index, kill in enumerate(self.kills) if kill.at >= called_at]
        for index in later:
            if self.kills[index].victim in HOLD_UNSAVED_GRADES:
                return index
        return later[0] if later else len(self.kills) - 1


def main(count):
    """Makes `count` kills during one job, and prints what they cost."""
    with (
        scratch() as root,
        s3_server() as s3,
        Simulator() as simulator,
        ray_cluster(s3.environment, "--num-cpus=2") as cluster,
    ):
        os.environ |= cluster.environment
        simulator.limits = Limits(requests=60 * RATE)
        simulator.latency = lambda call: LATENCY
        folder = study_of(count * 600, root, judge_on(simulator), store=s3.new_store())
        trial = Trial(simulator, s3, cluster, folder)
        victims = [VICTIMS[index % 4] for index in range(count)]
        trial.rng.shuffle(victims)
        for victim in victims:
            trial.kill(victim)
        simulator.limits = Limits(requests=600_000)
        assert finish(trial.job).status == 0
        trial.check_rows()
        wasted_by_victim = defaultdict(list)
        for victim, calls in zip(victims, trial.paid_again(), strict=True):
            wasted_by_victim[victim].append(calls)
        rows = []
        for victim in VICTIMS:
            wasted = wasted_by_victim[victim]
            mean = sum(wasted) / len(wasted)
            rows.append([victim, str(len(wasted)), f"{mean:.0f}", str(max(wasted))])
        table(["Killed", "Times", "Calls paid again, mean", "Most"], rows)
        wrong = count_wrong_grades(folder, simulator)
        print(f"Allowed for a kill: {RATE * (5 + LATENCY):.0f} (in flight, and five seconds)")
        print(f"Stored rows lost or changed: {trial.lost_rows}. Wrong or missing grades: {wrong}.")
        print(f"Damaged files: {len(folder.study.store.verify().damaged)}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
