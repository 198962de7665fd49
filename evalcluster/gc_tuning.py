"""Tunes Python's garbage collector.

The settings hold for the whole process, so only processes that evalcluster owns use this: the
command line, and workers on Ray. The Python API leaves its caller's collector alone.
"""

import atexit
import gc


def tune_garbage_collector() -> None:
    """Makes collections rare, and skips the one at exit.

    With the default thresholds, a worker spends a sixth of its time scanning objects that belong to
    calls still in flight.
    """
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)  # frozen objects are left out of the final collection
