"""How busy the job keeps two simulated GPUs: 256 calls at once, at 300 and 150 a second.

python -m benchmarks.replicas [PAIRS [SLOWDOWN]]. On a machine with no core to spare, a slowdown
stretches every call by that factor, which tests the scheduling but not the workers' own speed.
"""

import os
import sys

import numpy as np

from benchmarks.common import run, scratch, study_of, table
from tests.simulator.vllm import StandIn
from tests.support.servers import ray_cluster

SLOTS = 256
# The columns of a replica's calls: when each arrived, got a slot, and ended.
ARRIVED, STARTED, ENDED = range(3)


def slot_use(calls, until):
    """Returns the share of a replica's slots that was busy, from its first call to `until`."""
    times = np.minimum(calls, until)
    busy_seconds = (times[:, ENDED] - times[:, STARTED]).sum()
    return busy_seconds / SLOTS / (until - calls[:, ARRIVED].min())


def main(pairs=30_000, slowdown=1):
    rates = {"0": 300 / slowdown, "1": 150 / slowdown}
    with scratch() as root, ray_cluster({}, "--num-gpus=2") as cluster:
        os.environ |= cluster.environment
        plan = {f"gpu{n}": {"slots": SLOTS, "seconds": SLOTS / rate} for n, rate in rates.items()}
        vllm = StandIn(root / "vllm", **plan)
        result = run(study_of(pairs, root, vllm.judge()), "--ray", cluster.address)
        assert result["pool"]["judged"] == pairs
        calls_by_gpu = {start["gpus"]: np.array(vllm.calls(start)) for start in vllm.starts}
    end = max(calls[:, ENDED].max() for calls in calls_by_gpu.values())
    last_sent = max(calls[:, ARRIVED].max() for calls in calls_by_gpu.values())
    rows = []
    for gpu, calls in sorted(calls_by_gpu.items()):
        # From its first call to the job's last, so that ending early counts as idle.
        seconds = end - calls[:, ARRIVED].min()
        rows.append(
            [
                f"{rates[gpu]:g} a second",
                f"{len(calls):,}",
                f"{seconds:.0f} s",
                f"{slot_use(calls, end):.1%}",
                f"{slot_use(calls, last_sent):.1%}",
                f"{len(calls) / rates[gpu] / seconds:.1%}",
            ]
        )
    table(
        ["Replica", "Pairs", "Time", "Slots in use", "until the last is sent", "Of its rate"], rows
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
