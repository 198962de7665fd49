"""Workers as Ray actors, and the driver's handles to them."""

import asyncio
import itertools
import socket
from contextlib import suppress
from datetime import date
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from evalcluster.cluster.exchange import ExchangeOptions, JudgeCall, WorkerLost, WorkerReport
from evalcluster.cluster.ray.nodes import build_id, lacks_evalcluster, last_line, require_build
from evalcluster.cluster.ray.placement import Nodes, place
from evalcluster.cluster.ray.session import Environment, set_environment
from evalcluster.cluster.worker import Worker
from evalcluster.errors import SetupError
from evalcluster.gc_tuning import tune_garbage_collector
from evalcluster.judges.judge import Judge
from evalcluster.judges.replies import ServerDown

# How long a vLLM replica gets to shut down before its actor is killed.
_REPLICA_CLOSE_SECONDS = 20


class JudgeWorker(Worker):
    """The actor's class. Its name shows in Ray's dashboard and in the list of processes."""

    def __init__(self, job: str, server: str | None, environment: Environment) -> None:
        # The variables come as an argument: a runtime environment would show in Ray's job record.
        set_environment(environment)
        tune_garbage_collector()
        super().__init__(job, server)

    async def admit(self, driver_build_id: str) -> None:
        """Checks that this node has the driver's code. It may have joined after `check_nodes`.

        Keep this method's name: it is the one call that another build must understand.
        """
        require_build(driver_build_id, f"The Ray node {socket.gethostname()} cannot work. It")


class RemoteWorker:
    """The driver's handle to a `JudgeWorker`. If the actor dies, `start` makes another."""

    def __init__(
        self, server: str | None, actor_options: dict[str, Any], *actor_arguments: Any
    ) -> None:
        self.server = server
        self.gpus: float = actor_options.get("num_gpus", 0)
        self._actor_options = actor_options
        self._actor_arguments = actor_arguments
        self._actor: Any = None
        self._admitted_actor: Any = None  # the latest that has been placed and checked

    @property
    def _is_placed(self) -> bool:
        return self._actor is not None and self._actor is self._admitted_actor

    async def _wait_until_placed(self) -> None:
        """Waits for Ray to start the actor, and checks its build.

        That comes before it is sent a judge, which another build may not even unpickle.
        """
        if not self._is_placed:
            await self._call("admit", build_id())
            self._admitted_actor = self._actor

    async def start(self, judge: Judge, store: str, prefix: str) -> None:
        await self._wait_until_placed()
        await self._call("start", judge, store, prefix)

    async def retires(self, judge: Judge) -> date | None:
        day: date | None = await self._call("retires", judge)
        return day

    async def exchange(self, calls: list[JudgeCall], options: ExchangeOptions) -> WorkerReport:
        report: WorkerReport = await self._call("exchange", calls, options)
        return report

    async def close(self) -> None:
        self._kill()

    async def _call(self, method: str, *arguments: Any) -> Any:
        """Calls a method of the actor, which it first creates if there is none.

        The actor's SetupError is raised as it is. Any other error kills it and raises WorkerLost.
        """
        if self._actor is None:
            actor_class = ray.remote(JudgeWorker).options(**self._actor_options)
            self._actor = actor_class.remote(*self._actor_arguments)
        try:
            return await getattr(self._actor, method).remote(*arguments)
        except RayError as error:
            if isinstance(error, RayTaskError) and isinstance(error.cause, SetupError):
                raise error.cause from None
            self._kill()
            if lacks_evalcluster(error):
                raise SetupError(
                    "A Ray node lacks evalcluster. Install it on every node."
                ) from None
            raise WorkerLost(last_line(error)) from None

    def _kill(self) -> None:
        if self._actor is not None:
            ray.kill(self._actor)
            self._actor = None


class RemoteReplicaWorker(RemoteWorker):
    """A worker that runs a vLLM server beside it, and may have to wait for its GPUs."""

    _start_error: ServerDown | None = None

    async def start(self, judge: Judge, store: str, prefix: str) -> None:
        if self._start_error:  # it would fail again, after minutes, and hold a GPU meanwhile
            raise self._start_error
        minutes = judge.settings.start_minutes
        try:
            await asyncio.wait_for(self._wait_until_placed(), 60 * minutes)
        except TimeoutError:
            raise ServerDown(
                f"Ray found no free place for it within start_minutes = {minutes:g}. "
                "`ray status` shows what holds the GPUs."
            ) from None
        try:
            await super().start(judge, store, prefix)
        except ServerDown as error:
            self._start_error = error
            self._kill()
            raise

    async def retires(self, judge: Judge) -> date | None:
        return judge.retires

    async def close(self) -> None:
        """Waits for the server to end, so that its GPUs are really free."""
        if self._is_placed:
            with suppress(WorkerLost, TimeoutError):
                await asyncio.wait_for(self._call("close"), _REPLICA_CLOSE_SECONDS)
        self._kill()


def live_nodes() -> Nodes:
    """Returns the resources of each live node, by its id."""
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def is_connected() -> bool:
    """Returns whether this process has already joined or started a Ray."""
    return bool(ray.is_initialized())


def create_workers(
    judge: Judge, count: int | None, job: str, environment: Environment
) -> list[RemoteWorker]:
    """Returns handles for the judge's workers. No actor exists until its handle is used."""
    placement = place(judge, count, live_nodes(), int(ray.available_resources().get("CPU", 0)))
    options = placement.options
    environment = {**environment, **placement.environment}
    if judge.is_managed:
        names = (f"replica {number}" for number in range(1, placement.count + 1))
        return [RemoteReplicaWorker(name, options, job, None, environment) for name in names]
    servers = itertools.islice(itertools.cycle(judge.listed_servers or [None]), placement.count)
    return [RemoteWorker(server, options, job, server, environment) for server in servers]
