"""How many workers a judge gets on a cluster, and what each asks of Ray."""

import math
import os
import re
from dataclasses import dataclass, field
from typing import Any

from evalcluster.errors import SetupError, counted
from evalcluster.judges.judge import Judge

# Ray has a record for what an autoscaler can add, but its autoscalers leave it empty.
GPU_NODES = "EVALCLUSTER_GPU_NODES"
_HEAD = "node:__internal_head__"

Nodes = dict[str, dict[str, float]]  # the resources of each live one, by its id


@dataclass(frozen=True)
class Placement:
    count: int
    options: dict[str, Any]  # of each actor
    environment: dict[str, str] = field(default_factory=dict)


def _growth() -> list[tuple[int, int]]:
    """For each kind of GPU node that an autoscaler may add: how many, and the GPUs of one."""
    given = os.environ.get(GPU_NODES, "").strip()
    kinds = [re.fullmatch(r" *([0-9]{1,6})x([0-9]{1,3}) *", kind) for kind in given.split(",")]
    if given and not all(kinds):
        raise SetupError(f"{GPU_NODES} takes NODESxGPUS, such as 8x1 or 8x1,2x4, not {given}.")
    return [(int(kind[1]), int(kind[2])) for kind in kinds if kind and int(kind[1])]


def _total(nodes: Nodes, resource: str) -> int:
    return int(sum(node.get(resource, 0) for node in nodes.values()))


def most_gpus(nodes: Nodes) -> int:
    return max(_total(nodes, "GPU"), sum(count * gpus for count, gpus in _growth()))


def place(judge: Judge, count: int | None, nodes: Nodes, free_cpus: int) -> Placement:
    options: dict[str, Any] = {"scheduling_strategy": "SPREAD"}
    if judge.is_managed:
        count = _replicas(judge, count, nodes)
        if judge.settings.gpus:  # they alone decide the place, on a node that may not exist yet
            return Placement(count, {"num_gpus": judge.settings.gpus, "num_cpus": 0})
    elif judge.is_llm and (lasting := _lasting(nodes)):
        options["label_selector"] = {"ray.io/node-id": f"in({','.join(lasting)})"}
        options["fallback_strategy"] = [{"label_selector": {}}]  # should those nodes go
        free_cpus = max(0, free_cpus - _total(nodes, "CPU") + _total(lasting, "CPU"))
        nodes = lasting
    if judge.listed_servers:
        count = max(count or 0, len(judge.listed_servers))
    cpus, gpus = max(1, _total(nodes, "CPU")), 0 if judge.is_llm else _total(nodes, "GPU")
    # A served judge is bound by its quota long before a few workers are busy.
    count = count or gpus or min(cpus, 4 if judge.is_llm else max(2, cpus // 4))
    # Shares small enough that every worker can be placed, however many were asked for.
    options["num_cpus"] = _share(free_cpus, 2 * count)
    if gpus:
        options["num_gpus"] = _share(gpus, count)
    if judge.is_llm:
        return Placement(count, options)
    threads = min(max(1, cpus // count), os.cpu_count() or 1)  # Ray would leave the model one
    return Placement(count, options, {"OMP_NUM_THREADS": str(threads)})


def _lasting(nodes: Nodes) -> Nodes:
    """Where GPU nodes come and go, the others: any worker keeps its node from scaling down."""
    if not _growth():
        return {}
    return {
        id_: node
        for id_, node in nodes.items()
        if node.get("CPU") and (_HEAD in node or not node.get("GPU"))
    }


def _replicas(judge: Judge, count: int | None, nodes: Nodes) -> int:
    each, sizes = judge.settings.gpus, [int(node.get("GPU", 0)) for node in nodes.values()]
    most = max(sizes + [gpus for _, gpus in _growth()])
    if each > most:
        has = f"no node has more than {most}" if most else "Ray finds none"
        raise SetupError(
            f"A replica of the judge {judge.name} needs {counted(each, 'GPU')}, and {has}. Use a "
            f"cluster that has enough (--ray); if its autoscaler adds them, set {GPU_NODES} "
            f"where the job runs (8x{each} is up to 8 such nodes). Or, under "
            f"[judges.{judge.name}], give a running server's base_url, or change gpus; 0 is for a "
            "CPU build of vLLM."
        )
    fitting = sum(size // each for size in sizes) if each else 1
    return count or judge.settings.replicas or max(fitting, 1)


def _share(units: int, takers: int) -> float:
    return math.floor(1000 / math.ceil(takers / units)) / 1000 if units else 0
