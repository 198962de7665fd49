"""Decides how many workers a judge gets on a cluster, and what resources each asks of Ray."""

import math
import os
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evalcluster.errors import SetupError, counted
from evalcluster.judges.judge import Judge

# The variable that says which GPU nodes an autoscaler may add. Ray has a record for that, but its
# autoscalers leave it empty.
GPU_NODES = "EVALCLUSTER_GPU_NODES"
_HEAD_RESOURCE = "node:__internal_head__"  # only the head node has it
# A served judge reaches its quota long before this many workers are busy.
_MOST_LLM_WORKERS = 4
_CPUS_PER_CROSS_ENCODER = 4

# The resources of each live node, by its id.
Nodes = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Placement:
    """How many actors to create, and how."""

    count: int
    options: dict[str, Any]  # Ray's options for each actor
    environment: dict[str, str] = field(default_factory=dict)  # variables for each actor


class _GpuNodeGroup(NamedTuple):
    """A kind of node that an autoscaler may add."""

    most_nodes: int
    gpus_per_node: int


def most_gpus(nodes: Nodes) -> int:
    """Returns how many GPUs the cluster has or, if that is more, can grow to."""
    when_grown = sum(group.most_nodes * group.gpus_per_node for group in _autoscaled_groups())
    return max(_total(nodes, "GPU"), when_grown)


def place(judge: Judge, count: int | None, nodes: Nodes, free_cpus: int) -> Placement:
    """Returns the placement of the judge's workers. `count` is how many the user asked for."""
    options: dict[str, Any] = {"scheduling_strategy": "SPREAD"}
    if judge.is_managed:
        count = _replica_count(judge, count, nodes)
        if judge.settings.gpus:  # GPUs alone decide the place, on a node that may not exist yet
            return Placement(count, {"num_gpus": judge.settings.gpus, "num_cpus": 0})
    elif judge.is_llm and (permanent_nodes := _permanent_nodes(nodes)):
        options["label_selector"] = {"ray.io/node-id": f"in({','.join(permanent_nodes)})"}
        options["fallback_strategy"] = [{"label_selector": {}}]  # in case those nodes go too
        # Ray does not say where the free CPUs are, so assume that the other nodes are idle.
        free_cpus = max(0, free_cpus - _total(nodes, "CPU") + _total(permanent_nodes, "CPU"))
        nodes = permanent_nodes

    cpus = max(1, _total(nodes, "CPU"))
    gpus = 0 if judge.is_llm else _total(nodes, "GPU")
    if judge.listed_servers:
        count = max(count or 0, len(judge.listed_servers))
    if not count:
        count = _default_count(judge, cpus, gpus)
    # The shares are small enough that every worker can be placed, however many were asked for.
    options["num_cpus"] = _even_share(free_cpus, 2 * count)
    if gpus:
        options["num_gpus"] = _even_share(gpus, count)
    if judge.is_llm:
        return Placement(count, options)
    # Ray would give a cross-encoder only one thread.
    threads = min(max(1, cpus // count), os.cpu_count() or 1)
    return Placement(count, options, {"OMP_NUM_THREADS": str(threads)})


def _default_count(judge: Judge, cpus: int, gpus: int) -> int:
    """Returns how many workers a judge that starts no replicas gets, unless the user says."""
    if judge.is_llm:
        return min(cpus, _MOST_LLM_WORKERS)
    return gpus or min(cpus, max(2, cpus // _CPUS_PER_CROSS_ENCODER))


def _replica_count(judge: Judge, count: int | None, nodes: Nodes) -> int:
    """Returns how many vLLM replicas to start. Raises SetupError if no node can hold one."""
    needed = judge.settings.gpus
    gpus_by_node = [int(node.get("GPU", 0)) for node in nodes.values()]
    largest = max(gpus_by_node + [group.gpus_per_node for group in _autoscaled_groups()])
    if needed > largest:
        shortage = f"no node has more than {largest}" if largest else "Ray finds none"
        raise SetupError(
            f"A replica of the judge {judge.name} needs {counted(needed, 'GPU')}, and {shortage}. "
            f"Use a cluster that has enough (--ray); if its autoscaler adds them, set {GPU_NODES} "
            f"where the job runs (8x{needed} is up to 8 such nodes). Or, under "
            f"[judges.{judge.name}], give a running server's base_url, or change gpus; 0 is for a "
            "CPU build of vLLM."
        )
    fitting_now = sum(gpus // needed for gpus in gpus_by_node) if needed else 1
    return count or judge.settings.replicas or max(fitting_now, 1)


def _autoscaled_groups() -> list[_GpuNodeGroup]:
    """Returns the kinds of GPU node that an autoscaler may add, as the environment lists them."""
    setting = os.environ.get(GPU_NODES, "").strip()
    if not setting:
        return []
    groups = []
    for entry in setting.split(","):
        match = re.fullmatch(r" *([0-9]{1,6})x([0-9]{1,3}) *", entry)
        if not match:
            raise SetupError(
                f"{GPU_NODES} takes NODESxGPUS, such as 8x1 or 8x1,2x4, not {setting}."
            )
        groups.append(_GpuNodeGroup(int(match[1]), int(match[2])))
    return [group for group in groups if group.most_nodes]


def _permanent_nodes(nodes: Nodes) -> Nodes:
    """Returns the nodes that stay while GPU nodes come and go; none if there is no autoscaler.

    Workers that need no GPU belong there, since any worker keeps its node from scaling down.
    """
    if not _autoscaled_groups():
        return {}
    return {
        node_id: resources
        for node_id, resources in nodes.items()
        if resources.get("CPU") and (_HEAD_RESOURCE in resources or not resources.get("GPU"))
    }


def _total(nodes: Nodes, resource: str) -> int:
    return int(sum(resources.get(resource, 0) for resources in nodes.values()))


def _even_share(units: int, workers: int) -> float:
    """Returns the part of one CPU or GPU that lets `workers` fit on `units`, rounded down."""
    if not units:
        return 0
    workers_per_unit = math.ceil(workers / units)
    return math.floor(1000 / workers_per_unit) / 1000
