"""Adapters for a vLLM server that can be down while the judge goes on with its other servers.

Such a server is either one of several that the study lists, or a replica that the job starts.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from datetime import date

from evalcluster.judges import weights
from evalcluster.judges.judge import Judge
from evalcluster.judges.providers.vllm_chat import VllmChatAdapter
from evalcluster.judges.providers.vllm_replica import Replica, find_command
from evalcluster.judges.replies import Fault, Reply, ServerDown

_MAX_FAULTS_IN_A_ROW = 20  # after these a server is down, whatever its health check says
_LISTED_SERVER_WAIT_SECONDS = 15  # how long `ready` waits for a listed server to answer
_POLL_SECONDS = 0.25  # between checks of a server that is not up yet
_HEALTH_CHECK_SECONDS = 3  # between checks of a running replica
_MAX_FAILED_HEALTH_CHECKS = 3  # in a row, after which a replica is stopped
_MAX_START_ATTEMPTS = 3  # a start is tried again only if another process took the port
_MIN_REPLICA_TIMEOUT_SECONDS = 300


class WatchedServer(ABC):
    """An adapter that notices when its server is down.

    From then until `ready` succeeds, calls get a "down" fault, which is not counted against their
    pairs.
    """

    _chat: VllmChatAdapter

    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.limits: dict[str, float] = {}
        self.down: str | None = "It has not started."
        self._faults_in_a_row = 0
        self._answered_calls = 0
        self._health_check: asyncio.Task[bool] | None = None

    @abstractmethod
    async def ready(self) -> None:
        """Returns once the server can take calls. Raises ServerDown if it cannot."""

    async def call(self, query: str, title: str, text: str, timeout: float) -> Reply | Fault:
        """Makes one attempt to grade a pair, and checks the server if it does not answer."""
        if self.down:
            return Fault("down", self.down)
        self._chat.judge = self.judge  # several judges can take turns on one server
        outcome = await self._chat.call(query, title, text, timeout)
        self.limits = self._chat.limits
        if isinstance(outcome, Reply) or outcome.kind not in ("busy", "lost"):
            self._faults_in_a_row = 0
            self._answered_calls += 1
            return outcome
        self._faults_in_a_row += 1
        too_many_faults = self._faults_in_a_row >= _MAX_FAULTS_IN_A_ROW
        if self.down or too_many_faults or not await self._is_healthy():
            self._faults_in_a_row = 0
            self.down = self.down or self._explain(outcome.message)
            return Fault("down", self.down)
        return outcome

    def _explain(self, problem: str) -> str:
        """Returns `problem` with whatever else is known about its cause."""
        return problem

    async def _is_healthy(self) -> bool:
        """Returns whether the server is up. Hundreds of calls that fail at once share one check."""
        if self._health_check is None or self._health_check.done():
            self._health_check = asyncio.create_task(self._chat.is_healthy())
        answered_before = self._answered_calls
        passed = await asyncio.shield(self._health_check)
        # A server that is too busy for the check is still healthy if it answered calls meanwhile.
        return passed or self._answered_calls > answered_before

    async def retires(self) -> date | None:
        return self.judge.retires

    async def close(self) -> None:
        if self._health_check:
            self._health_check.cancel()
        await self._chat.close()


class ListedServer(WatchedServer):
    """One of several running servers that the judge's `base_url` lists."""

    def __init__(self, judge: Judge, address: str) -> None:
        super().__init__(judge)
        self._chat = VllmChatAdapter(judge, address)
        self._address = address

    async def ready(self) -> None:
        deadline = time.monotonic() + _LISTED_SERVER_WAIT_SECONDS
        while self.down and not await self._is_healthy():
            if time.monotonic() > deadline:
                raise ServerDown(f"{self._address} does not answer. Check that it is up.")
            await asyncio.sleep(_POLL_SECONDS)
        self.down = None


class ManagedServer(WatchedServer):
    """A replica that this adapter starts, watches, restarts and stops."""

    def __init__(self, judge: Judge) -> None:
        super().__init__(judge)
        find_command(judge)  # fails early if vLLM is not installed
        self._replica: Replica | None = None
        self._revision: str | None = None
        self._watcher: asyncio.Task[None] | None = None

    async def ready(self) -> None:
        """Starts a replica, unless one is already serving the judge's revision."""
        judge = self.judge
        # Two studies can pin one name to different commits.
        revision_changed = judge.pinned and judge.pin.revision != self._revision
        if self._revision is None or (revision_changed and not weights.is_folder(judge)):
            self._revision = await asyncio.to_thread(weights.revision_of, judge)
        elif not self.down and self._replica is not None and not self._replica.has_ended:
            return
        await self._restart(judge, self._revision)

    async def _restart(self, judge: Judge, revision: str) -> None:
        """Replaces the replica, if there is one, and waits until the new one can take calls."""
        for attempt in range(1, _MAX_START_ATTEMPTS + 1):
            await self._stop(keep_log=True)
            replica = Replica(judge, revision)
            self._replica = replica
            self._chat = VllmChatAdapter(judge, replica.address, replica.key)
            problem = await self._wait_for_start(replica)
            if problem is None:
                self.down = None
                self._watcher = asyncio.create_task(self._watch(replica))
                return
            if attempt == _MAX_START_ATTEMPTS or not replica.port_was_taken:
                await self._stop(keep_log=True)
                raise ServerDown(self._explain(problem))

    async def _wait_for_start(self, replica: Replica) -> str | None:
        """Returns None once the replica is up, or else the reason why it did not start."""
        minutes = self.judge.settings.start_minutes
        deadline = time.monotonic() + 60 * minutes
        # Unlike /health, this check needs the key, so another server on the port cannot pass it.
        while not await self._chat.accepts_key():
            if replica.has_ended:
                return "vLLM ended before it was ready."
            if time.monotonic() > deadline:
                return f"vLLM was not ready within start_minutes = {minutes:g}."
            await asyncio.sleep(_POLL_SECONDS)
        return None

    async def _watch(self, replica: Replica) -> None:
        """Stops the replica once it has frozen or ended, so that its waiting calls fail."""
        failed_checks = 0
        while failed_checks < _MAX_FAILED_HEALTH_CHECKS and not replica.has_ended:
            await asyncio.sleep(_HEALTH_CHECK_SECONDS)
            failed_checks = 0 if await self._is_healthy() else failed_checks + 1
        self.down = self.down or self._explain("vLLM failed its health check.")
        await replica.stop(keep_log=True)

    async def call(self, query: str, title: str, text: str, timeout: float) -> Reply | Fault:
        # The replica's queue holds only our calls and may be long, and `_watch` notices a hang.
        timeout = max(timeout, _MIN_REPLICA_TIMEOUT_SECONDS)
        outcome = await super().call(query, title, text, timeout)
        if isinstance(outcome, Reply) and outcome.model:
            # We loaded the weights, so we know them better than the response does.
            outcome.model = self.judge.pin.snapshot
            outcome.revision = self._revision
        return outcome

    def _explain(self, problem: str) -> str:
        assert self._replica
        return f"{problem} {self._replica.log_summary()}"

    async def _stop(self, *, keep_log: bool) -> None:
        if self._watcher:
            self._watcher.cancel()
        if self._replica:
            await self._replica.stop(keep_log=keep_log)
            await super().close()

    async def close(self) -> None:
        await self._stop(keep_log=False)
