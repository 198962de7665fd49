"""A provider and workers that a test can script, for jobs on virtual time.

They replace only the adapter and Ray. The dispatcher, the runner, the workers and the store are the
real ones. Times are virtual seconds since the job began.
"""

import asyncio
import math
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass

from evalcluster.cluster.exchange import WorkerLost
from evalcluster.cluster.tasks import CallSizer
from evalcluster.cluster.worker import Worker
from evalcluster.judges.prices import Usage
from evalcluster.judges.replies import Fault, Reply, ServerDown, failed
from evalcluster.judges.rubrics import user_prompt
from tests.simulator import hashed_grade
from tests.simulator.limits import Limits
from tests.support.virtual_time import elapsed

FAULT_SECONDS = 0.01  # how long a fault takes to come back
READY_SECONDS = 15  # how long a listed server is waited for at a worker's start

BUSY = Fault("busy", "HTTP 500: The server had an error")
FORBIDDEN = Fault("forbidden", "The judge was refused access. HTTP 403")
TORN = Fault("lost", "The reply is not whole JSON")  # billed, though no reply arrives


def throttled(retry_after=None):
    return Fault("throttled", "HTTP 429: Rate limit reached", retry_after)


def refusal():
    """Returns a reply that is billed and has no grade."""
    return failed("refusal", "The model refused.")


@dataclass
class SeenCall:
    """A call, as the provider saw it."""

    at: float
    judge: str
    server: str | None
    temperature: float | None
    query: str
    document: str
    timeout: float
    in_flight: int  # at its server, with itself
    input_tokens: int
    worst_cost: float  # that the job has to allow for
    ended_at: float | None = None  # None if the caller gave up on it
    fault: str | None = None  # its kind
    is_billed: bool = False
    cost: float = 0.0

    @property
    def pair(self):
        return self.query, self.document


class ScriptedProvider:
    """Tests steer it through its attributes, and read `calls`."""

    def __init__(self):
        self.calls = []
        self.answer = lambda call: None  # a Fault or a Reply, in place of the usual grade
        self.latency = lambda call: 0.1
        self.output_tokens = 50  # of every reply
        self.limits = Limits()
        self.slots = {}  # by server: how many calls it works on at once, while the others queue
        self.is_up = lambda server, at: True  # for a judge that lists several servers
        self.in_flight = Counter()  # by server

    def connect(self, judge, server=None):
        return _ScriptedAdapter(self, judge, server)

    @property
    def billed(self):
        return [call for call in self.calls if call.is_billed]

    @property
    def spent(self):
        return sum(call.cost for call in self.calls)

    def calls_between(self, start, end):
        return [call for call in self.calls if start <= call.at < end]

    def rate_between(self, start, end):
        """Returns the calls per second that started in this time."""
        return len(self.calls_between(start, end)) / (end - start)

    def calls_with(self, fault):
        return [call for call in self.calls if call.fault == fault]


class _ScriptedAdapter:
    """An `Adapter` that asks the provider's script in place of a server."""

    def __init__(self, provider, judge, server):
        self.judge = judge
        self.limits = {}
        self.down = None
        self._provider = provider
        self._server = server
        self._sizer = CallSizer(judge)
        slots = provider.slots.get(server)
        self._slots = asyncio.Semaphore(slots) if slots else nullcontext()

    async def ready(self):
        deadline = elapsed() + READY_SECONDS
        while not self._provider.is_up(self._server, elapsed()):
            if elapsed() > deadline:
                raise ServerDown(f"{self._server} does not answer.")
            await asyncio.sleep(0.25)
        self.down = None

    async def call(self, query, title, text, timeout):
        provider = self._provider
        provider.in_flight[self._server] += 1
        pair_prompt = user_prompt(query, title, text)
        prompt = self.judge.system_prompt + pair_prompt
        call = SeenCall(
            at=elapsed(),
            judge=self.judge.name,
            server=self._server,
            temperature=self.judge.decoding.temperature,
            query=query,
            document=text,
            timeout=timeout,
            in_flight=provider.in_flight[self._server],
            input_tokens=len(prompt.encode()) // 4 + 40,  # as the simulator counts
            worst_cost=self._sizer.worst_cost(pair_prompt),
        )
        provider.calls.append(call)
        try:
            async with asyncio.timeout(timeout):
                answer = await self._answer(call, prompt)
        except TimeoutError:
            answer = Fault("lost", f"No reply within {timeout:.0f} s.")
        finally:
            provider.in_flight[self._server] -= 1
        call.ended_at = elapsed()
        call.fault = answer.kind if isinstance(answer, Fault) else None
        if provider.limits.stated and call.fault != "lost":
            self.limits = dict(provider.limits.per_minute)
        return answer

    async def close(self):
        pass

    async def _answer(self, call, prompt):
        provider = self._provider
        usage = Usage(call.input_tokens, provider.output_tokens)
        answer = self._turn_away(prompt, usage) or provider.answer(call)
        if isinstance(answer, Fault) and answer.kind != "lost":
            await asyncio.sleep(FAULT_SECONDS)
            return answer
        call.is_billed = True
        call.cost = self.judge.cost(usage)
        async with self._slots:
            await asyncio.sleep(provider.latency(call))
        provider.limits.charge({"output_tokens": usage.output})
        if answer is None:
            answer = Reply(hashed_grade(call.query, call.document, self.judge.rubric.top_grade))
        if isinstance(answer, Reply):
            answer.model = self.judge.pin.snapshot
            answer.usage = usage
        return answer

    def _turn_away(self, prompt, usage):
        """Returns the fault for a server that is down or a limit that is reached, or else None."""
        if self.down or not self._provider.is_up(self._server, elapsed()):
            self.down = f"{self._server} is down."
            return Fault("down", self.down)
        tokens = max(self.judge.max_tokens, len(prompt) / 4)
        demand = {"requests": 1, "tokens": tokens, "input_tokens": usage.input}
        if wait := self._provider.limits.admit(demand):
            return throttled(retry_after=math.ceil(wait * 1000) / 1000)
        return None


class MortalWorker:
    """A worker in this process that can die as a Ray actor does, with all that it has not saved."""

    server = None

    def __init__(self):
        self.job = None  # its id, which the `use_workers` fixture sets
        self.dies_if = lambda report: False  # asked at the end of each exchange
        self.deaths = []  # their times
        self.calls = 0
        self._worker = None

    async def start(self, judge, store, prefix):
        if self._worker is None:
            self._worker = Worker(self.job, None)
        await self._worker.start(judge, store, prefix)

    async def exchange(self, calls, options):
        self.calls += len(calls)
        report = await self._worker.exchange(calls, options)
        if self.dies_if(report):
            self.deaths.append(elapsed())
            await self.close()
            raise WorkerLost("It was killed.")
        return report

    async def close(self):
        if self._worker:
            await self._worker.close()
        self._worker = None
