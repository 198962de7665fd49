"""A whole job of a million pairs through Ray into S3; and a store of 10,000 parts.

Usage: python -m benchmarks.million [job] [parts]
"""

import json
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress
from urllib.request import urlopen

import psutil

from benchmarks.common import OURS, measured, parts_asked, s3_server, scratch
from benchmarks.production import fill_store, write_study
from evalcluster.cluster.online.quota import Quota
from tests.simulator import Simulator
from tests.simulator.limits import Limits
from tests.support.studies import judge_on


def requests_to(s3):
    """As MinIO counts them. It refreshes its counts every ten seconds."""
    time.sleep(11)
    with urlopen(f"{s3.environment['AWS_ENDPOINT_URL']}/minio/v2/metrics/cluster") as reply:
        found = re.findall(r'minio_s3_requests_total\{api="(\w+)".*} (\S+)', reply.read().decode())
    return Counter({kind: round(float(count)) for kind, count in found})


def quota_seconds(calls=200_000):
    """Returns the processor time of the rate and concurrency limits for one call."""
    quota, demand = Quota(4), {"requests": 1, "tokens": 400}
    limiter = quota.rate_limiter
    concurrency = quota.concurrency_limits[None]
    limiter.learn({"requests": 1e12, "tokens": 1e15})
    began = time.process_time()
    for call in range(calls):
        if call % 50 == 0:
            limiter.refill(now := call / 1_000)
        limiter.is_open(now)
        limiter.charge(demand)
        concurrency.take(now)
        limiter.record(None, now, now)
        concurrency.record(None, now, None, now)
        limiter.charge(demand)
    return (time.process_time() - began) / calls


class Count(Counter):
    """In place of the simulator's list of calls, which would take gigabytes."""

    def append(self, call):
        self["all"] += 1


def job(root, s3):
    with Simulator() as server:
        server.calls, server.limits = Count(), Limits(requests=600_000)
        write_study(root, judge=judge_on(server), store=s3.new_store())
        before, began = requests_to(s3), time.perf_counter()
        command = [*OURS, "run", "--yes", "--json", "--ray", "local", "--workers", "2"]
        with (root / "out.json").open("w") as out:
            driver = psutil.Popen(command, cwd=root, stdout=out, stderr=subprocess.DEVNULL)
        samples = defaultdict(list)
        while driver.poll() is None:
            with suppress(psutil.Error):
                workers = [p for p in driver.children(True) if "JudgeWorker" in p.cmdline()[0]]
                for process in (driver, *workers):
                    used = sum(process.cpu_times()[:2]), process.memory_info().rss / 1e9
                    samples[process.pid].append(used)
            time.sleep(1)
        seconds = time.perf_counter() - began
    pool, calls = json.loads((root / "out.json").read_text())["pool"], server.calls["all"]
    assert driver.returncode == 0 and pool["judged"] == pool["pairs"]
    own = samples.pop(driver.pid)
    driving = own[-1][0] / calls
    working = sum(worker[-1][0] for worker in samples.values()) / calls
    print(f"{pool['pairs']:,} pairs with {calls:,} calls in {seconds:.0f} s")
    print(f"Driver: {1e6 * driving:.0f} µs a pair, {max(size for _, size in own):.2f} GB")
    print(f"Of that, the quota: {1e6 * quota_seconds():.1f} µs")
    print(f"Workers: {1e6 * working:.0f} µs a pair; one driver feeds {working / driving:.1f}")
    for worker in samples.values():
        sizes = (worker[int(share * (len(worker) - 1))][1] for share in (0.1, 0.5, 0.95))
        print("A worker after a tenth, half and nearly all:", *(f"{s:.2f} GB" for s in sizes))
    print("S3 requests:", dict(requests_to(s3) - before))


def parts(root, s3):
    fill_store(write_study(root, store=s3.new_store()), rows_per_part=98)
    for when in ("before any job has indexed them", "after"):
        before = requests_to(s3)
        seconds = measured([*OURS, "compare"], cwd=root).seconds
        print(f"compare, {when}: {seconds:.1f} s, {(requests_to(s3) - before).total():,} requests")
        measured([*OURS, "run"], cwd=root)


if __name__ == "__main__":
    for part in parts_asked([job, parts], sys.argv[1:]):
        with scratch() as root, s3_server() as s3:
            part(root, s3)
