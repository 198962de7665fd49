"""Workers as Ray actors."""

import math
import os
from datetime import date
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from evalcluster.cluster.exchange import Call, Report, Terms, WorkerLost
from evalcluster.cluster.ray_session import Environment, set_environment
from evalcluster.cluster.worker import Worker
from evalcluster.errors import SetupError
from evalcluster.folders import is_s3
from evalcluster.judges.judge import Judge


class JudgeWorker(Worker):
    def __init__(self, job: str, environment: Environment) -> None:
        # An argument, because a runtime environment would show in Ray's job record.
        set_environment(environment)
        super().__init__(job)


class Actor:
    """Stands for a worker on the cluster. After its death, `start` makes another."""

    def __init__(self, options: dict[str, Any], *arguments: Any) -> None:
        self._options, self._arguments = options, arguments
        self._handle: Any = None

    async def start(self, judge: Judge, store: str, shelf: str) -> None:
        if self._handle is None:
            self._handle = ray.remote(JudgeWorker).options(**self._options).remote(*self._arguments)
        await self._ask("start", judge, store, shelf)

    async def retires(self, judge: Judge) -> date | None:
        if self._handle is None:
            raise WorkerLost("It has not started.")
        day: date | None = await self._ask("retires", judge)
        return day

    async def exchange(self, chunk: list[Call], terms: Terms) -> Report:
        report: Report = await self._ask("exchange", chunk, terms)
        return report

    async def _ask(self, method: str, *arguments: Any) -> Any:
        try:
            return await getattr(self._handle, method).remote(*arguments)
        except RayError as error:
            if isinstance(error, RayTaskError) and isinstance(error.cause, SetupError):
                raise error.cause from None
            await self.close()
            if "No module named 'evalcluster" in str(error):
                raise SetupError(
                    "A Ray node lacks evalcluster. Install it on every node."
                ) from None
            raise WorkerLost(str(error).strip().splitlines()[-1][:300]) from None

    async def close(self) -> None:
        if self._handle is not None:
            ray.kill(self._handle)
            self._handle = None


def _nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def check_store(store: str) -> None:
    if not is_s3(store) and (count := len(_nodes())) > 1:
        raise SetupError(
            f"The cluster has {count} nodes, which cannot all see the folder {store}. "
            'Set store = "s3://BUCKET/PREFIX".'
        )


def hire(judge: Judge, count: int | None, job: str, environment: Environment) -> list[Actor]:
    nodes = _nodes()
    cpus = max(1, int(sum(node.get("CPU", 0) for node in nodes)))
    gpus = 0 if judge.is_served else int(sum(node.get("GPU", 0) for node in nodes))
    # A served judge is bound by its quota long before a few workers are busy.
    count = count or gpus or min(cpus, 4 if judge.is_served else max(2, cpus // 4))
    # Shares small enough that every worker can be placed, however many were asked for.
    free = int(ray.available_resources().get("CPU", 0))
    options: dict[str, Any] = {"num_cpus": _share(free, 2 * count), "scheduling_strategy": "SPREAD"}
    if gpus:
        options["num_gpus"] = _share(gpus, count)
    if not judge.is_served:  # Ray would leave the model one thread
        threads = min(max(1, cpus // count), os.cpu_count() or 1)
        environment = {**environment, "OMP_NUM_THREADS": str(threads)}
    return [Actor(options, job, environment) for _ in range(count)]


def _share(units: int, takers: int) -> float:
    return math.floor(1000 / math.ceil(takers / units)) / 1000 if units else 0
