"""Makes some of the simulator's replies wait for a condition, such as another judge's progress.

A test that releases the calls itself, while a command runs, uses `running_jobs.HeldCalls`.
"""

import asyncio
import itertools
import time
from contextlib import contextmanager

_GIVE_UP_SECONDS = 45  # so that a test whose event never comes fails, and does not hang


class _Gate:
    """Stands in for `Simulator.slots`, which every delayed reply enters."""

    def __init__(self, until):
        self._until = until
        self._positions = itertools.count()
        self.gave_up = False

    async def __aenter__(self):
        position = next(self._positions)
        deadline = time.monotonic() + _GIVE_UP_SECONDS
        while not (self.gave_up or self._until(position)):
            self.gave_up = time.monotonic() > deadline
            await asyncio.sleep(0.01)

    async def __aexit__(self, *_):
        pass


@contextmanager
def held_replies(simulator, until, only=lambda call: True):
    """Holds each reply until `until(position)` is true. The first held reply has position 0.

    `only` chooses the calls whose replies are held.
    """
    gate = _Gate(until)
    simulator.slots = gate
    simulator.latency = lambda call: 1e-9 if only(call) else 0
    yield
    assert not gate.gave_up, "A reply was held for an event that never came."
