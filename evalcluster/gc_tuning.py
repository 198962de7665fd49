"""For the processes that are ours alone: the command line, and workers on Ray."""

import atexit
import gc


def tune_garbage_collector() -> None:
    """By default, Python's collector takes a sixth of a worker's time, on calls still in flight."""
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)  # which spares the last sweep
