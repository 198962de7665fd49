"""Ways to pause and watch a running job, so that a test need not race against it."""

import asyncio
import math
import os
import pty
import threading
from contextlib import contextmanager, suppress

import psutil

from tests.support.servers import wait_until, workers_under


class HeldCalls:
    """Makes the simulator answer only its next `after` calls, and hold the rest until told.

    A held call is already billed, as it would be by a provider that is still working on it.
    """

    def __init__(self, simulator, after):
        self._arrived = []
        self._allowed = after
        simulator.latency = self._note_arrival
        simulator.slots = self

    @property
    def calls(self):
        """The calls that are being held."""
        return [call for number, call in enumerate(self._arrived) if number >= self._allowed]

    def wait(self, count=1):
        """Waits until at least `count` calls are held."""
        wait_until(lambda: len(self.calls) >= count)

    def allow(self, count):
        """Lets `count` more calls through, oldest first."""
        self._allowed += count

    def release(self):
        """Lets all calls through from now on."""
        self._allowed = math.inf

    def _note_arrival(self, call):
        self._arrived.append(call)
        return 1e-6  # only a call with some latency passes through `simulator.slots`

    async def __aenter__(self):
        number = len(self._arrived) - 1
        while number >= self._allowed:
            await asyncio.sleep(0.01)

    async def __aexit__(self, *_):
        pass


@contextmanager
def slow_answers(simulator):
    """Has the simulator answer five calls a second, so that a small pool lasts for minutes.

    Holding every call would not do where several workers must get one: the first to start would
    take all the calls that may be in flight.
    """
    simulator.slots = asyncio.Semaphore(1)
    simulator.latency = lambda call: 0.2
    try:
        yield
    finally:
        simulator.latency = lambda call: 0


def wait_for_callers(simulator, node, count):
    """Waits until `count` workers on a Ray node have called the simulator."""
    callers = set()

    def have_all_called():
        for worker in workers_under(node):
            with suppress(psutil.Error):
                ports = {link.raddr.port for link in worker.net_connections() if link.raddr}
                if simulator.port in ports:
                    callers.add(worker.pid)
        return len(callers) >= count

    wait_until(have_all_called, interval=0.2)


class Screen:
    """A terminal for a command's stderr, on which its progress bar shows each change at once.

    Without a terminal, progress is logged only every 15 seconds.
    """

    def __init__(self):
        self._reading_end, self.stderr = pty.openpty()
        self._shown = bytearray()
        threading.Thread(target=self._read, daemon=True).start()

    @property
    def text(self):
        """All that has been drawn so far, with its escape codes."""
        return bytes(self._shown).decode(errors="replace")

    def wait_for(self, text):
        wait_until(lambda: text in self.text)

    def close(self):
        os.close(self.stderr)

    def _read(self):
        with suppress(OSError):  # Linux raises once the last writer has gone
            while data := os.read(self._reading_end, 65536):
                self._shown += data
        os.close(self._reading_end)
