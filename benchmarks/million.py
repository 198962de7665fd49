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
from typing import NamedTuple
from urllib.request import urlopen

import psutil

from benchmarks.common import OURS, measured, parts_asked, s3_server, scratch
from benchmarks.production import fill_store, write_study
from evalcluster.cluster.online.quota import Quota
from tests.simulator import Simulator
from tests.simulator.limits import Limits
from tests.support.studies import judge_on


def requests_to(s3):
    """Returns MinIO's count of requests by kind, after waiting for its ten-second refresh."""
    time.sleep(11)
    with urlopen(f"{s3.environment['AWS_ENDPOINT_URL']}/minio/v2/metrics/cluster") as reply:
        metrics = reply.read().decode()
    counts = re.findall(r'minio_s3_requests_total\{api="(\w+)".*} (\S+)', metrics)
    return Counter({kind: round(float(count)) for kind, count in counts})


def quota_seconds(calls=200_000):
    """Returns the processor time of the rate and concurrency limits for one call."""
    quota = Quota(4)
    demand = {"requests": 1, "tokens": 400}
    limiter = quota.rate_limiter
    concurrency = quota.concurrency_limits[None]
    limiter.learn({"requests": 1e12, "tokens": 1e15})
    began = time.process_time()
    for call in range(calls):
        if call % 50 == 0:
            now = call / 1_000
            limiter.refill(now)
        limiter.is_open(now)
        limiter.charge(demand)
        concurrency.take(now)
        limiter.record(None, now, now)
        concurrency.record(None, now, None, now)
        limiter.charge(demand)
    return (time.process_time() - began) / calls


class CallCounter:
    """Stands in for the simulator's list of calls, which would take gigabytes."""

    def __init__(self):
        self.count = 0

    def append(self, call):
        self.count += 1


class ProcessReading(NamedTuple):
    """A process's use of the machine at one moment."""

    cpu_seconds: float  # since it started
    gigabytes: float


def watch(driver):
    """Returns a reading for each second of the driver and its workers, by process id."""
    readings = defaultdict(list)
    while driver.poll() is None:
        with suppress(psutil.Error):
            children = driver.children(recursive=True)
            workers = [child for child in children if "JudgeWorker" in child.cmdline()[0]]
            for process in (driver, *workers):
                times = process.cpu_times()
                gigabytes = process.memory_info().rss / 1e9
                readings[process.pid].append(ProcessReading(times.user + times.system, gigabytes))
        time.sleep(1)
    return readings


def print_usage(driver_readings, readings_by_worker, calls):
    """Prints the processor time for a pair, and the memory, of the driver and of the workers."""
    driver_cpu = driver_readings[-1].cpu_seconds / calls
    driver_peak = max(reading.gigabytes for reading in driver_readings)
    worker_cpu = sum(readings[-1].cpu_seconds for readings in readings_by_worker) / calls
    print(f"Driver: {1e6 * driver_cpu:.0f} µs a pair, {driver_peak:.2f} GB")
    print(f"Of that, the quota: {1e6 * quota_seconds():.1f} µs")
    workers_fed = worker_cpu / driver_cpu
    print(f"Workers: {1e6 * worker_cpu:.0f} µs a pair; one driver feeds {workers_fed:.1f}")
    for readings in readings_by_worker:
        chosen = (readings[int(share * (len(readings) - 1))] for share in (0.1, 0.5, 0.95))
        sizes = (f"{reading.gigabytes:.2f} GB" for reading in chosen)
        print("A worker after a tenth, half and nearly all:", *sizes)


def job(root, s3):
    """Judges the production study on two Ray workers, and prints what that took."""
    with Simulator() as simulator:
        simulator.calls = CallCounter()
        simulator.limits = Limits(requests=600_000)
        write_study(root, judge=judge_on(simulator), store=s3.new_store())
        requests_before = requests_to(s3)
        began = time.perf_counter()
        command = [*OURS, "run", "--yes", "--json", "--ray", "local", "--workers", "2"]
        with (root / "out.json").open("w") as out:
            driver = psutil.Popen(command, cwd=root, stdout=out, stderr=subprocess.DEVNULL)
        readings = watch(driver)
        seconds = time.perf_counter() - began
    pool = json.loads((root / "out.json").read_text())["pool"]
    calls = simulator.calls.count
    assert driver.returncode == 0 and pool["judged"] == pool["pairs"]
    print(f"{pool['pairs']:,} pairs with {calls:,} calls in {seconds:.0f} s")
    driver_readings = readings.pop(driver.pid)
    print_usage(driver_readings, readings.values(), calls)
    print("S3 requests:", dict(requests_to(s3) - requests_before))


def parts(root, s3):
    """Prints `compare`'s time and S3 requests on 10,000 parts, without and with an index."""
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
