"""Runs jobs on virtual time, so that tests of rates, back-offs and timeouts are quick and exact.

A job measures all time by its event loop (see `evalcluster.cluster.clock`). The loop here never
sleeps: when nothing is ready to run, its clock jumps to the next timer. Ten minutes of outage then
take a second or two, and a loaded machine changes no reading.

Use the `virtual_time` fixture of tests/cluster/conftest.py. The job's calls can go to a scripted
provider, whose latencies are virtual too, or through the real SDKs to the simulator: the clock
stands still during a real HTTP request, which so takes no time and never times out.
"""

import asyncio
import random
import selectors
from contextlib import contextmanager

import httpx2

from evalcluster.cluster import clock
from evalcluster.cluster.online import retries

# The first reading of every loop. It is not zero, which the code may take for "never".
START = 1000.0


def elapsed():
    """Returns the virtual seconds since the running job began; outside any job, zero."""
    try:
        return asyncio.get_running_loop().time() - START
    except RuntimeError:
        return 0.0


class _JumpingSelector(selectors.DefaultSelector):
    """Where the loop would wait for its next timer, this moves the loop's clock there."""

    def __init__(self, loop):
        super().__init__()
        self._loop = loop

    def select(self, timeout=None):
        if not timeout:  # zero, or None if there is no timer
            return super().select(timeout)
        if self._loop.is_clock_stopped:
            return super().select(None)
        events = super().select(0)
        if not events:
            self._loop.now += timeout
        return events


class VirtualTimeLoop(asyncio.SelectorEventLoop):
    """An event loop whose clock jumps from timer to timer."""

    def __init__(self):
        self.now = START
        self._unfinished_tasks = set()
        self._real_waits = 0
        super().__init__(_JumpingSelector(self))

    def time(self):
        return self.now

    @property
    def is_clock_stopped(self):
        """True during real I/O, and between a job's requests, while its caller's thread works."""
        return self._real_waits > 0 or not self._unfinished_tasks

    @contextmanager
    def stopping_the_clock(self):
        self._real_waits += 1
        try:
            yield
        finally:
            self._real_waits -= 1

    def create_task(self, coroutine, **options):
        task = super().create_task(coroutine, **options)
        self._unfinished_tasks.add(task)
        task.add_done_callback(self._unfinished_tasks.discard)
        return task

    def run_in_executor(self, executor, function, *arguments):
        """Runs the function on the loop, in no virtual time. A thread would race the clock."""
        future = self.create_future()

        def run():
            if future.cancelled():
                return
            try:
                future.set_result(function(*arguments))
            except Exception as error:
                future.set_exception(error)

        self.call_soon(run)
        return future


def install(monkeypatch):
    """Puts every job that this process starts on virtual time, with seeded jitter."""
    real_send = httpx2.AsyncClient.send

    async def send_in_no_time(client, request, **options):
        with asyncio.get_running_loop().stopping_the_clock():
            return await real_send(client, request, **options)

    monkeypatch.setattr(clock, "new_event_loop", VirtualTimeLoop)
    monkeypatch.setattr(httpx2.AsyncClient, "send", send_in_no_time)
    monkeypatch.setattr(retries, "random", random.Random(0))
