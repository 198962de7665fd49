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


def main(pairs=30_000, slowdown=1):
    rates = {"0": 300 / slowdown, "1": 150 / slowdown}
    with scratch() as root, ray_cluster({}, "--num-gpus=2") as cluster:
        os.environ |= cluster.environment
        plan = {f"gpu{n}": {"slots": SLOTS, "seconds": SLOTS / rate} for n, rate in rates.items()}
        vllm = StandIn(root / "vllm", **plan)
        result = run(study_of(pairs, root, vllm.judge()), "--ray", cluster.address)
        assert result["pool"]["judged"] == pairs
        calls = {start["gpus"]: np.array(vllm.calls(start)) for start in vllm.starts}
    end, rows = max(own[:, 2].max() for own in calls.values()), []
    last_sent = max(own[:, 0].max() for own in calls.values())
    for gpu, own in sorted(calls.items()):
        # From its first call to the job's last, so that ending early counts as idle.
        seconds = end - own[:, 0].min()
        held = (own[:, 2] - own[:, 1]).sum() / SLOTS / seconds
        times = np.minimum(own, last_sent)
        before = (times[:, 2] - times[:, 1]).sum() / SLOTS / (last_sent - own[:, 0].min())
        served = len(own) / rates[gpu] / seconds
        rows.append([f"{rates[gpu]:g} a second", f"{len(own):,}", f"{seconds:.0f} s"])
        rows[-1] += [f"{held:.1%}", f"{before:.1%}", f"{served:.1%}"]
    table(
        ["Replica", "Pairs", "Time", "Slots in use", "until the last is sent", "Of its rate"], rows
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
