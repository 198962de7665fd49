"""Workers as Ray actors."""

import asyncio
import itertools
import socket
from contextlib import suppress
from datetime import date
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from evalcluster.cluster.exchange import Call, ExchangeOptions, WorkerLost, WorkerReport
from evalcluster.cluster.ray.nodes import build_id, require_build
from evalcluster.cluster.ray.placement import Nodes, place
from evalcluster.cluster.ray.session import Environment, set_environment
from evalcluster.cluster.worker import Worker
from evalcluster.errors import SetupError
from evalcluster.gc_tuning import tune_garbage_collector
from evalcluster.judges.judge import Judge
from evalcluster.judges.replies import ServerDown


class JudgeWorker(Worker):
    def __init__(self, job: str, server: str | None, environment: Environment) -> None:
        # An argument, because a runtime environment would show in Ray's job record.
        set_environment(environment)
        tune_garbage_collector()
        super().__init__(job, server)

    async def admit(self, wanted: str) -> None:
        """Its node may have joined after the others were checked."""
        require_build(wanted, f"The Ray node {socket.gethostname()} cannot work. It")


class Actor:
    """Stands for a worker on the cluster. After its death, `start` makes another."""

    def __init__(self, server: str | None, options: dict[str, Any], *arguments: Any) -> None:
        self.server, self._options, self._arguments = server, options, arguments
        self.gpus: float = options.get("num_gpus", 0)
        self._handle: Any = None
        self._placed: Any = None  # the handle that has answered

    async def _place(self) -> None:
        """Before it is sent a judge, which another edition may not even unpickle."""
        if self._handle is None or self._handle is not self._placed:
            await self._ask("admit", build_id())
            self._placed = self._handle

    async def start(self, judge: Judge, store: str, prefix: str) -> None:
        await self._place()
        await self._ask("start", judge, store, prefix)

    async def retires(self, judge: Judge) -> date | None:
        day: date | None = await self._ask("retires", judge)
        return day

    async def exchange(self, chunk: list[Call], terms: ExchangeOptions) -> WorkerReport:
        report: WorkerReport = await self._ask("exchange", chunk, terms)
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

    _failure: ServerDown | None = None

    async def start(self, judge: Judge, store: str, prefix: str) -> None:
        if self._failure:  # it would fail again, after minutes, and hold a GPU meanwhile
            raise self._failure
        minutes = judge.settings.start_minutes
        try:
            await asyncio.wait_for(self._place(), 60 * minutes)
        except TimeoutError:
            raise ServerDown(
                f"Ray found no free place for it within start_minutes = {minutes:g}. "
                "`ray status` shows what holds the GPUs."
            ) from None
        try:
            await super().start(judge, store, prefix)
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


def nodes() -> Nodes:
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def is_connected() -> bool:
    return bool(ray.is_initialized())


def hire(judge: Judge, count: int | None, job: str, environment: Environment) -> list[Actor]:
    placed = place(judge, count, nodes(), int(ray.available_resources().get("CPU", 0)))
    options, environment = placed.options, {**environment, **placed.environment}
    if judge.is_managed:
        names = (f"replica {n + 1}" for n in range(placed.count))
        return [ReplicaActor(name, options, job, None, environment) for name in names]
    called = itertools.islice(itertools.cycle(judge.listed_servers or [None]), placed.count)
    return [Actor(server, options, job, server, environment) for server in called]
