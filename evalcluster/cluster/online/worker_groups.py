"""A job's workers: one group for each judge. Groups wait for each other if GPUs are short."""

import asyncio
import os
from collections.abc import AsyncIterator, Hashable, Iterable, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass

from evalcluster.cluster.exchange import WorkerLike
from evalcluster.cluster.ray.nodes import require_shared_store
from evalcluster.cluster.ray.placement import most_gpus
from evalcluster.cluster.ray.session import Environment, ray_session
from evalcluster.cluster.request import JudgingRequest
from evalcluster.cluster.worker import Worker
from evalcluster.judges.judge import Judge
from evalcluster.judges.providers.vllm_replica import find_command
from evalcluster.settings.providers import SERVER_KEYS

# Below these, one worker in this process is done before Ray's start-up could pay for itself.
_RAY_FROM_CALLS = 50_000
_RAY_FROM_CORES = 4
# How long an idle group keeps its GPUs: about what loading the weights again would take.
_IDLE_SECONDS = 120


@dataclass(eq=False)
class WorkerGroup:
    """The workers of one judge."""

    workers: Sequence[WorkerLike]
    gpus: float = 0  # that they take between them
    is_up: bool = False  # they have been used, and not closed since
    is_busy: bool = False  # a runner is using them now
    idle_timer: asyncio.Task[None] | None = None  # closes the group, unless work comes first

    def cancel_idle_timer(self) -> None:
        if self.idle_timer:
            self.idle_timer.cancel()

    async def close(self) -> None:
        self.is_up = False
        await asyncio.gather(*(worker.close() for worker in self.workers))


class WorkerGroups:
    """Creates each judge's workers once, in this process or on Ray, and lends them to runners."""

    def __init__(
        self, job: str, ray_address: str | None, worker_count: int | None, exit_stack: ExitStack
    ) -> None:
        """If Ray is needed, its session is put on `exit_stack`."""
        self._job = job
        self._ray_address = ray_address
        self._worker_count = worker_count
        self._exit_stack = exit_stack
        self._groups: dict[Hashable, WorkerGroup] = {}
        self._ray_environment: Environment | None = None  # None until Ray is needed
        self._most_gpus = 0.0  # that the cluster can have
        self._group_released = asyncio.Condition()

    def __getitem__(self, judge: Judge) -> WorkerGroup:
        return self._groups[_group_key(judge)]

    def create(self, request: JudgingRequest) -> None:
        """Makes sure that the request's judge has a group. A runner starts its workers later.

        Call this from the main thread, as Ray requires.
        """
        key = _group_key(request.judge)
        if key not in self._groups:
            self._groups[key] = self._new_group(request)
        is_in_process = isinstance(self._groups[key].workers[0], Worker)
        if not is_in_process:
            require_shared_store(request.stored_judgments.store.location)

    def _new_group(self, request: JudgingRequest) -> WorkerGroup:
        if self._needs_ray(request):
            return self._new_group_on_ray(request.judge)
        workers = [Worker(self._job, server) for server in request.judge.listed_servers]
        return WorkerGroup(workers or [Worker(self._job, None)])

    def _needs_ray(self, request: JudgingRequest) -> bool:
        if request.judge.settings.mode == "batch":  # its workers make only the trial calls
            return False
        if self._ray_address or request.judge.is_managed:
            return True
        if self._worker_count:
            return self._worker_count > 1
        cores = os.cpu_count() or 1
        return request.progress.total >= _RAY_FROM_CALLS and cores >= _RAY_FROM_CORES

    def _new_group_on_ray(self, judge: Judge) -> WorkerGroup:
        from evalcluster.cluster.ray import actors

        if judge.is_managed and self._ray_address in (None, "local") and not actors.is_connected():
            find_command(judge)  # so a missing vLLM is reported before Ray takes seconds to start
        if self._ray_environment is None:
            session = ray_session(self._ray_address or "local")
            self._ray_environment = self._exit_stack.enter_context(session)
        workers = actors.create_workers(judge, self._worker_count, self._job, self._ray_environment)
        self._most_gpus = most_gpus(actors.live_nodes())
        return WorkerGroup(workers, sum(worker.gpus for worker in workers))

    @asynccontextmanager
    async def acquire(self, judge: Judge) -> AsyncIterator[Sequence[WorkerLike]]:
        """Yields the judge's workers, once no runner is using them and their GPUs are free."""
        group = self[judge]

        def can_start() -> bool:
            busy_groups = (other for other in self._groups.values() if other.is_busy)
            return not group.is_busy and self._fits_beside(group, busy_groups)

        async with self._group_released:
            await self._group_released.wait_for(can_start)
            await self._free_gpus_for(group)
            group.cancel_idle_timer()
            group.is_up = group.is_busy = True
        try:
            yield group.workers
        finally:
            async with self._group_released:
                group.is_busy = False
                if group.gpus:
                    group.idle_timer = asyncio.create_task(self._close_when_idle(group))
                self._group_released.notify_all()

    def _fits_beside(self, group: WorkerGroup, others: Iterable[WorkerGroup]) -> bool:
        """Returns whether the cluster has GPUs for the group while the others keep theirs."""
        gpus_taken = sum(other.gpus for other in others if other is not group)
        if not group.gpus or not gpus_taken:
            return True
        return gpus_taken + group.gpus <= self._most_gpus

    async def _free_gpus_for(self, group: WorkerGroup) -> None:
        """Closes idle groups until this one fits."""
        groups = self._groups.values()
        idle_groups = [other for other in groups if other.gpus and not other.is_busy]
        for idle_group in idle_groups:
            running_groups = (other for other in groups if other.is_up)
            if idle_group is not group and not self._fits_beside(group, running_groups):
                await idle_group.close()

    async def _close_when_idle(self, group: WorkerGroup) -> None:
        """Frees the group's GPUs after a while: another judge may go on for hours."""
        await asyncio.sleep(_IDLE_SECONDS)
        async with self._group_released:
            await group.close()

    async def close(self) -> None:
        """Closes every group."""
        async with self._group_released:  # so that no idle timer is cancelled halfway through
            for group in self._groups.values():
                group.cancel_idle_timer()
        await asyncio.gather(*(group.close() for group in self._groups.values()))


def _group_key(judge: Judge) -> Hashable:
    """Returns a key that is equal for judges that can share workers.

    The name is not enough, since two studies may mean different judges by one name. And a vLLM
    replica serves any rubric, so only the server's settings matter for it.
    """
    if judge.is_managed:
        return judge.model, judge.settings.model_dump_json(include=SERVER_KEYS)
    return judge.name, judge.model, judge.settings.model_dump_json()
