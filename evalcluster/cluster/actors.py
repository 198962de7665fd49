"""Workers as Ray actors."""

import asyncio
import itertools
import math
import os
from contextlib import suppress
from datetime import date
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from evalcluster.cluster.exchange import Call, Report, Terms, WorkerLost
from evalcluster.cluster.ray_session import Environment, set_environment
from evalcluster.cluster.worker import Worker
from evalcluster.collecting import collect_seldom
from evalcluster.errors import SetupError, counted
from evalcluster.judges.judge import Judge
from evalcluster.judges.replies import ServerDown


class JudgeWorker(Worker):
    def __init__(self, job: str, server: str | None, environment: Environment) -> None:
        # An argument, because a runtime environment would show in Ray's job record.
        set_environment(environment)
        collect_seldom()
        super().__init__(job, server)

    async def ping(self) -> None:
        return None


class Actor:
    """Stands for a worker on the cluster. After its death, `start` makes another."""

    def __init__(self, server: str | None, options: dict[str, Any], *arguments: Any) -> None:
        self.server, self._options, self._arguments = server, options, arguments
        self.gpus: float = options.get("num_gpus", 0)
        self._handle: Any = None

    async def start(self, judge: Judge, store: str, shelf: str) -> None:
        await self._ask("start", judge, store, shelf)

    async def retires(self, judge: Judge) -> date | None:
        day: date | None = await self._ask("retires", judge)
        return day

    async def exchange(self, chunk: list[Call], terms: Terms) -> Report:
        report: Report = await self._ask("exchange", chunk, terms)
        return report

    async def _ask(self, method: str, *arguments: Any) -> Any:
        if self._handle is None:
            self._handle = ray.remote(JudgeWorker).options(**self._options).remote(*self._arguments)
        try:
            return await getattr(self._handle, method).remote(*arguments)
        except RayError as error:
            if isinstance(error, RayTaskError) and isinstance(error.cause, SetupError):
                raise error.cause from None
            self._kill()
            if "No module named 'evalcluster" in str(error):
                raise SetupError(
                    "A Ray node lacks evalcluster. Install it on every node."
                ) from None
            raise WorkerLost(str(error).strip().splitlines()[-1][:300]) from None

    def _kill(self) -> None:
        if self._handle is not None:
            ray.kill(self._handle)
            self._handle = None

    async def close(self) -> None:
        self._kill()


class ReplicaActor(Actor):
    """A worker with a vLLM server beside it, which may have to wait for its GPUs."""

    _placed: Any = None  # the handle that has answered
    _failure: ServerDown | None = None

    async def start(self, judge: Judge, store: str, shelf: str) -> None:
        if self._failure:  # it would fail again, after minutes, and hold a GPU meanwhile
            raise self._failure
        minutes = judge.settings.start_minutes
        try:
            await asyncio.wait_for(self._ask("ping"), 60 * minutes)
        except TimeoutError:
            raise ServerDown(
                f"Ray found no free place for it within start_minutes = {minutes:g}. "
                "`ray status` shows what holds the GPUs."
            ) from None
        self._placed = self._handle
        try:
            await super().start(judge, store, shelf)
        except ServerDown as error:
            self._failure = error
            self._kill()
            raise

    async def retires(self, judge: Judge) -> date | None:
        return judge.retires

    async def close(self) -> None:
        """Waits for the server's end, so that its GPUs are really free."""
        if self._handle is not None and self._handle is self._placed:
            with suppress(WorkerLost, TimeoutError):
                await asyncio.wait_for(self._ask("close"), 20)
        self._kill()


def _nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def is_connected() -> bool:
    return bool(ray.is_initialized())


def _node_kinds() -> list[tuple[float, float]]:
    """The GPUs of each kind of node that an autoscaler may add, and how many such nodes."""
    from ray._private.state import state

    config = None if ray.util.client.ray.is_connected() else state.get_cluster_config()
    return [
        (group.resources.get("GPU", 0), math.inf if group.max_count < 0 else group.max_count)
        for group in (config.node_group_configs if config else [])
        if group.max_count and group.resources.get("GPU", 0)
    ]


def most_gpus() -> float:
    present = sum(node.get("GPU", 0) for node in _nodes())
    return max(present, sum(gpus * count for gpus, count in _node_kinds()))


def hire(judge: Judge, count: int | None, job: str, environment: Environment) -> list[Actor]:
    nodes, servers = _nodes(), judge.listed_servers
    cpus = max(1, int(sum(node.get("CPU", 0) for node in nodes)))
    gpus = 0 if judge.is_served else int(sum(node.get("GPU", 0) for node in nodes))
    if judge.is_managed:
        count = _replicas(judge, count, nodes)
    elif servers:
        count = max(count or 0, len(servers))
    # A served judge is bound by its quota long before a few workers are busy.
    count = count or gpus or min(cpus, 4 if judge.is_served else max(2, cpus // 4))
    # Shares small enough that every worker can be placed, however many were asked for.
    free = int(ray.available_resources().get("CPU", 0))
    options: dict[str, Any] = {"num_cpus": _share(free, 2 * count), "scheduling_strategy": "SPREAD"}
    if judge.is_managed:
        if judge.settings.gpus:  # they alone decide the place, on a node that may not exist yet
            options = {"num_gpus": judge.settings.gpus, "num_cpus": 0}
        return [
            ReplicaActor(f"replica {n + 1}", options, job, None, environment) for n in range(count)
        ]
    if gpus:
        options["num_gpus"] = _share(gpus, count)
    if not judge.is_served:  # Ray would leave the model one thread
        threads = min(max(1, cpus // count), os.cpu_count() or 1)
        environment = {**environment, "OMP_NUM_THREADS": str(threads)}
    called = itertools.islice(itertools.cycle(servers or [None]), count)
    return [Actor(server, options, job, server, environment) for server in called]


def _replicas(judge: Judge, count: int | None, nodes: list[dict[str, float]]) -> int:
    each = judge.settings.gpus
    fitting = sum(int(node.get("GPU", 0)) // each for node in nodes) if each else 1
    if not fitting and not any(gpus >= each for gpus, _ in _node_kinds()):
        most = int(max(node.get("GPU", 0) for node in nodes))
        has = f"no node has more than {most}" if most else "Ray finds none"
        raise SetupError(
            f"A replica of the judge {judge.name} needs {counted(each, 'GPU')}, and {has}. Use a "
            f"cluster that has enough (--ray). Or, under [judges.{judge.name}], give a running "
            "server's base_url, or change gpus; 0 is for a CPU build of vLLM."
        )
    return count or judge.settings.replicas or max(fitting, 1)


def _share(units: int, takers: int) -> float:
    return math.floor(1000 / math.ceil(takers / units)) / 1000 if units else 0
