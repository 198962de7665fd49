"""The one clock by which a job measures rates, back-offs and timeouts: that of its event loop.

Readings and sleeps then share one clock, and tests put both on virtual time by replacing
`new_event_loop`. See tests/support/virtual_time.py.
"""

import asyncio


def new_event_loop() -> asyncio.AbstractEventLoop:
    """Returns a loop for a job to run on."""
    return asyncio.new_event_loop()


def now() -> float:
    """Returns the running loop's time, in seconds. Use this in place of `time.monotonic`."""
    return asyncio.get_running_loop().time()
