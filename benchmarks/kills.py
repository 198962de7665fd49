"""Kills workers, the driver, the S3 server and compaction at random moments of one job."""

import os
import random
import signal
import sys
import time
from collections import defaultdict

from benchmarks.common import s3_server, scratch, study_of, table
from tests.simulator import Simulator
from tests.simulator.limits import Limits
from tests.support.servers import ray_cluster, wait_until, workers_under
from tests.support.studies import finish, judge_on

RATE, LATENCY = 100, 0.3  # calls a second, and seconds for each
VICTIMS = ("worker", "driver", "S3 server", "compaction")


class Trial:
    def __init__(self, simulator, s3, cluster, folder):
        self.simulator, self.s3, self.cluster, self.folder = simulator, s3, cluster, folder
        self.chance, self.seen, self.lost, self.kills = random.Random(0), {}, 0, []
        self.start()

    def start(self):
        options = ("--yes", "--ray", self.cluster.address, "--workers", 2)
        self.job = self.folder.spawn("run", *options)

    def kill(self, victim):
        calls = len(self.simulator.calls)
        wait_until(lambda: len(self.simulator.calls) > calls + 30)
        time.sleep(self.chance.uniform(0, 4))
        if victim == "worker":
            self.chance.choice(wait_until(lambda: workers_under(self.cluster.head))).kill()
        elif victim == "compaction":
            self.kill_compaction()
        elif victim == "S3 server":
            self.s3.kill()
            self.s3.start()
        else:
            self.job.kill()
            assert finish(self.job).status == -signal.SIGKILL
            wait_until(lambda: not workers_under(self.cluster.head))
        self.kills.append((time.monotonic(), victim))
        self.check_rows()
        if self.job.poll() is not None:
            self.start()

    def kill_compaction(self):
        """Half of the time just as its new file appears, before the old ones are gone."""
        prefix = self.folder.settings["store"].split("/")[-1] + "/judgments"

        def merged():
            items = self.s3.client.list_objects_v2(Bucket="tests", Prefix=prefix).get(
                "Contents", []
            )
            return {item["Key"] for item in items if "/rollup-" in item["Key"]}

        before, compaction = merged(), self.folder.spawn("store", "compact")
        deadline = time.monotonic() + self.chance.choice([30, self.chance.uniform(0.8, 1.6)])
        while merged() <= before and compaction.poll() is None and time.monotonic() < deadline:
            pass
        compaction.kill()
        finish(compaction)

    def check_rows(self):
        rows = {row["id"]: row for row in self.folder.rows()}
        self.lost += sum(rows.get(key) != row for key, row in self.seen.items())
        self.seen = rows

    def paid_again(self):
        """For each kill, the calls just before it whose pairs had to be bought again."""
        calls, again = defaultdict(list), [0] * len(self.kills)
        for call in self.simulator.billed:
            calls[call.pair].append(call.at)
        for wasted in (at for times in calls.values() for at in times[:-1]):
            later = [index for index, (when, _) in enumerate(self.kills) if when >= wasted]
            # What a worker held may be lost by the next kill that can lose it, not the very next.
            fatal = [index for index in later if self.kills[index][1] in VICTIMS[:2]]
            again[(fatal or later or [-1])[0]] += 1
        return again


def main(count):
    with (
        scratch() as root,
        s3_server() as s3,
        Simulator() as simulator,
        ray_cluster(s3.environment, "--num-cpus=2") as cluster,
    ):
        os.environ |= cluster.environment
        simulator.limits, simulator.latency = Limits(requests=60 * RATE), lambda call: LATENCY
        folder = study_of(count * 600, root, judge_on(simulator), store=s3.new_store())
        trial = Trial(simulator, s3, cluster, folder)
        victims = [VICTIMS[index % 4] for index in range(count)]
        trial.chance.shuffle(victims)
        for victim in victims:
            trial.kill(victim)
        simulator.limits = Limits(requests=600_000)
        assert finish(trial.job).status == 0
        trial.check_rows()
        again = list(zip(victims, trial.paid_again(), strict=True))
        rows = [
            [victim, str(len(own)), f"{sum(own) / len(own):.0f}", str(max(own))]
            for victim in VICTIMS
            for own in [[calls for killed, calls in again if killed == victim]]
        ]
        table(["Killed", "Times", "Calls paid again, mean", "Most"], rows)
        wrong = len(folder.expected_grades(simulator).items() - folder.grades().items())
        print(f"Allowed for a kill: {RATE * (5 + LATENCY):.0f} (in flight, and five seconds)")
        print(f"Stored rows lost or changed: {trial.lost}. Wrong or missing grades: {wrong}.")
        print(f"Damaged files: {len(folder.study.store.verify().damaged)}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
