"""A job's workers: a crew for each judge, hired once, and taking turns where GPUs are short."""

import asyncio
import os
from collections.abc import AsyncIterator, Hashable, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass

from evalcluster.cluster.exchange import WorkerLike
from evalcluster.cluster.ray.nodes import require_shared
from evalcluster.cluster.ray.placement import most_gpus
from evalcluster.cluster.ray.session import Environment, ray_session
from evalcluster.cluster.request import JudgingRequest
from evalcluster.cluster.worker import Worker
from evalcluster.judges.judge import Judge
from evalcluster.judges.providers.vllm_replica import find_command
from evalcluster.settings.providers import SERVER_KEYS

# Below this, one worker in process is done before Ray's start-up could pay for itself.
_RAY_FROM_CALLS = 50_000
_RAY_FROM_CORES = 4
_IDLE_SECONDS = 120  # on GPUs: about what loading the weights again would take


@dataclass(eq=False)
class WorkerGroup:
    workers: Sequence[WorkerLike]
    gpus: float = 0  # that they take between them
    is_up: bool = False
    is_busy: bool = False
    leaving: asyncio.Task[None] | None = None  # closes it, unless work comes first

    def stay(self) -> None:
        if self.leaving:
            self.leaving.cancel()

    async def close(self) -> None:
        self.is_up = False
        await asyncio.gather(*(worker.close() for worker in self.workers))


class WorkerGroups:
    def __init__(self, job: str, ray: str | None, workers: int | None, stack: ExitStack) -> None:
        self._job, self._ray, self._count, self._stack = job, ray, workers, stack
        self._crews: dict[Hashable, WorkerGroup] = {}
        self._ray_environment: Environment | None = None
        self._gpus = 0.0  # the most that the cluster can have
        self._freed = asyncio.Condition()

    def __getitem__(self, judge: Judge) -> WorkerGroup:
        return self._crews[_post(judge)]

    def hire(self, order: JudgingRequest) -> None:
        """Nothing starts until a shift does. Call it from the main thread, as Ray asks."""
        if _post(order.judge) not in self._crews:
            self._crews[_post(order.judge)] = self._new_crew(order)
        if not isinstance(self[order.judge].workers[0], Worker):
            require_shared(order.stored_judgments.store.location)

    def _new_crew(self, order: JudgingRequest) -> WorkerGroup:
        judge, count = order.judge, self._count
        large = order.progress.total >= _RAY_FROM_CALLS and (os.cpu_count() or 1) >= _RAY_FROM_CORES
        needs_ray = self._ray or judge.is_managed or (count > 1 if count else large)
        if not needs_ray or judge.settings.mode == "batch":  # which makes one trial call at most
            listed = [Worker(self._job, server) for server in judge.listed_servers]
            return WorkerGroup(listed or [Worker(self._job, None)])
        from evalcluster.cluster.ray import actors

        if judge.is_managed and self._ray in (None, "local") and not actors.is_connected():
            find_command(judge)  # before Ray takes its seconds to start
        if self._ray_environment is None:
            self._ray_environment = self._stack.enter_context(ray_session(self._ray or "local"))
        hired = actors.hire(judge, count, self._job, self._ray_environment)
        self._gpus = most_gpus(actors.nodes())
        return WorkerGroup(hired, sum(actor.gpus for actor in hired))

    @asynccontextmanager
    async def turn(self, judge: Judge) -> AsyncIterator[Sequence[WorkerLike]]:
        """Waits until the judge's crew is free, and has the GPUs that it takes."""
        crew, others = self[judge], self._crews.values()

        def fits(beside: list[WorkerGroup]) -> bool:
            taken = sum(other.gpus for other in beside if other is not crew)
            return not (crew.gpus and taken) or taken + crew.gpus <= self._gpus

        async with self._freed:
            await self._freed.wait_for(
                lambda: not crew.is_busy and fits([other for other in others if other.is_busy])
            )
            for idle in [other for other in others if other.gpus and not other.is_busy]:
                if idle is not crew and not fits([other for other in others if other.is_up]):
                    await idle.close()
            crew.stay()
            crew.is_up = crew.is_busy = True
        try:
            yield crew.workers
        finally:
            async with self._freed:
                crew.is_busy = False
                if crew.gpus:
                    crew.leaving = asyncio.create_task(self._close_if_idle(crew))
                self._freed.notify_all()

    async def _close_if_idle(self, crew: WorkerGroup) -> None:
        """Another judge may go on for hours, and a batch for a day."""
        await asyncio.sleep(_IDLE_SECONDS)
        async with self._freed:
            await crew.close()

    async def close(self) -> None:
        async with self._freed:  # so that none is cut off as it closes
            for crew in self._crews.values():
                crew.stay()
        await asyncio.gather(*(crew.close() for crew in self._crews.values()))


def _post(judge: Judge) -> Hashable:
    """What a crew is hired for. Two studies may mean different judges by one name, and one
    replica serves any rubric."""
    if judge.is_managed:
        return judge.model, judge.settings.model_dump_json(include=SERVER_KEYS)
    return judge.name, judge.model, judge.settings.model_dump_json()
