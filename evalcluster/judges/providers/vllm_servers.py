"""Chat Completions to a server that can be down while the judge goes on: one of several that the
study lists, or a replica that the job runs."""

import asyncio
import time
from abc import ABC, abstractmethod
from datetime import date

from evalcluster.judges import weights
from evalcluster.judges.judge import Judge
from evalcluster.judges.providers.chat_completions import ChatAdapter
from evalcluster.judges.providers.vllm_replica import Replica, find_command
from evalcluster.judges.replies import Fault, Reply, ServerDown

_FAULTS_IN_A_ROW = 20  # then it is down, whatever its health check says
_PATIENCE_SECONDS = 15
_POLL_SECONDS = 0.25
_CHECK_SECONDS, _MISSED_CHECKS = 3, 3


class WatchedServer(ABC):
    """Once it is `down`, calls fail with no blame on their pairs, until `ready` has mended it."""

    _chat: ChatAdapter

    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.limits: dict[str, float] = {}
        self.down: str | None = "It has not started."
        self._faults = self._answers = 0
        self._check: asyncio.Task[bool] | None = None

    @abstractmethod
    async def ready(self) -> None: ...

    async def call(self, query: str, title: str, text: str, timeout: float) -> Reply | Fault:
        if self.down:
            return Fault("down", self.down)
        self._chat.judge = self.judge
        answer = await self._chat.call(query, title, text, timeout)
        self.limits = self._chat.limits
        if isinstance(answer, Reply) or answer.kind not in ("busy", "lost"):
            self._faults, self._answers = 0, self._answers + 1
            return answer
        self._faults += 1
        if self.down or self._faults >= _FAULTS_IN_A_ROW or not await self._is_healthy():
            self._faults, self.down = 0, self.down or self._explain(answer.message)
            return Fault("down", self.down)
        return answer

    def _explain(self, problem: str) -> str:
        return problem

    async def _is_healthy(self) -> bool:
        """Hundreds of calls can fail at once, and they share one check."""
        if self._check is None or self._check.done():
            self._check = asyncio.create_task(self._chat.is_healthy())
        before = self._answers
        # A server that is slow to say so is still healthy if it answers calls meanwhile.
        return await asyncio.shield(self._check) or self._answers > before

    async def retires(self) -> date | None:
        return self.judge.retires

    async def close(self) -> None:
        if self._check:
            self._check.cancel()
        await self._chat.close()


class ListedServer(WatchedServer):
    def __init__(self, judge: Judge, address: str) -> None:
        super().__init__(judge)
        self._chat, self._address = ChatAdapter(judge, address), address

    async def ready(self) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self.down and not await self._is_healthy():
            if time.monotonic() > deadline:
                raise ServerDown(f"{self._address} does not answer. Check that it is up.")
            await asyncio.sleep(_POLL_SECONDS)
        self.down = None


class ManagedServer(WatchedServer):
    def __init__(self, judge: Judge) -> None:
        super().__init__(judge)
        find_command(judge)
        self._replica: Replica | None = None
        self._revision: str | None = None
        self._watching: asyncio.Task[None] | None = None

    async def ready(self) -> None:
        # Two studies can pin one name to different commits.
        judge = self.judge
        stale = judge.pinned and judge.pin.revision != self._revision
        if self._revision is None or (stale and not weights.is_folder(judge)):
            self._revision = await asyncio.to_thread(weights.revision_of, judge)
        elif not (self.down or self._replica is None or self._replica.has_ended):
            return
        for last in (False, False, True):
            await self._stop(keep_log=True)
            self._replica = replica = Replica(judge, self._revision)
            self._chat = ChatAdapter(judge, replica.address, replica.key)
            if not (problem := await self._await_start(replica)):
                self.down, self._watching = None, asyncio.create_task(self._watch(replica))
                return
            if last or not replica.lost_its_port:
                await self._stop(keep_log=True)
                raise ServerDown(self._explain(problem))

    async def _await_start(self, replica: Replica) -> str | None:
        minutes = self.judge.settings.start_minutes
        deadline = time.monotonic() + 60 * minutes
        # Unlike /health, this takes the key, so it cannot be another server on the same port.
        while not await self._chat.knows_key():
            if replica.has_ended:
                return "vLLM ended before it was ready."
            if time.monotonic() > deadline:
                return f"vLLM was not ready within start_minutes = {minutes:g}."
            await asyncio.sleep(_POLL_SECONDS)
        return None

    async def _watch(self, replica: Replica) -> None:
        """Ends a server that has frozen, which fails its calls."""
        missed = 0
        while missed < _MISSED_CHECKS and not replica.has_ended:
            await asyncio.sleep(_CHECK_SECONDS)
            missed = 0 if await self._is_healthy() else missed + 1
        self.down = self.down or self._explain("vLLM failed its health check.")
        await replica.stop(keep_log=True)

    async def call(self, query: str, title: str, text: str, timeout: float) -> Reply | Fault:
        # Its queue is ours and may be long, and `_watch` notices a hang.
        answer = await super().call(query, title, text, max(timeout, 300))
        if isinstance(answer, Reply) and answer.model:
            answer.model, answer.revision = self.judge.pin.snapshot, self._revision
        return answer

    def _explain(self, problem: str) -> str:
        assert self._replica
        return f"{problem} {self._replica.last_words()}"

    async def _stop(self, keep_log: bool) -> None:
        if self._watching:
            self._watching.cancel()
        if self._replica:
            await self._replica.stop(keep_log)
            await super().close()

    async def close(self) -> None:
        await self._stop(keep_log=False)
