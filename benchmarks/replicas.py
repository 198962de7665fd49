"""How busy the job keeps two simulated GPUs: 256 calls at once, at 300 and 150 a second."""

import os
import sys

import numpy as np

from benchmarks.common import run, scratch, study_of, table
from tests.servers import ray_cluster
from tests.simulator.vllm import StandIn

SLOTS, RATES = 256, {"0": 300, "1": 150}


def main(pairs):
    with scratch() as root, ray_cluster({}, "--num-gpus=2") as cluster:
        os.environ |= cluster.environment
        plan = {f"gpu{n}": {"slots": SLOTS, "seconds": SLOTS / rate} for n, rate in RATES.items()}
        vllm = StandIn(root / "vllm", **plan)
        result = run(study_of(pairs, root, vllm.judge()), "--ray", cluster.address)
        assert result["pool"]["judged"] == pairs
        calls = {start["gpus"]: np.array(vllm.calls(start)) for start in vllm.starts}
    end, rows = max(own[:, 2].max() for own in calls.values()), []
    for gpu, own in sorted(calls.items()):
        # From its first call to the job's last, so that ending early counts as idle.
        seconds = end - own[:, 0].min()
        held = (own[:, 2] - own[:, 1]).sum() / SLOTS / seconds
        served = len(own) / RATES[gpu] / seconds
        rows.append([f"{RATES[gpu]} a second", f"{len(own):,}", f"{seconds:.0f} s"])
        rows[-1] += [f"{held:.1%}", f"{served:.1%}"]
    table(["Replica", "Pairs", "Time", "Slots in use", "Of its rate"], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 30_000)
