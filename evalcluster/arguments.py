"""Types, defaults and checks for the arguments that several methods of the API share."""

import os
import sys
from collections.abc import Sequence
from typing import TypedDict

from evalcluster.display.terminal import Terminal
from evalcluster.errors import SetupError

AnyPath = str | os.PathLike[str]

# The defaults of `select` and `gate`.
TOLERANCE = 0.01
CONFIDENCE = 0.95


class JudgingOptions(TypedDict, total=False):
    """The keywords of every method that may call a judge."""

    ray: str | None  # "local", or a cluster's address
    workers: int | None
    yes: bool  # spend without asking
    retry_failed: bool  # also try the pairs that failed in three runs
    wait: bool  # False submits batches and returns; a later call collects them
    progress: bool | Terminal


def as_names(names: str | Sequence[str] | None) -> list[str]:
    """Returns a list, for an argument that takes one name, several or none."""
    if isinstance(names, str):
        return [names]
    return list(names or ())


def as_paths(paths: AnyPath | Sequence[AnyPath]) -> list[str]:
    """Returns a list of strings, for an argument that takes one path or several."""
    if isinstance(paths, str | os.PathLike):
        return [os.fspath(paths)]
    return [os.fspath(path) for path in paths]


def as_optional_path(path: AnyPath | None) -> str | None:
    """Returns the path as a string, or None if none was given."""
    return None if path is None else os.fspath(path)


def checked_seed(seed: int) -> int:
    """Returns the seed, or raises SetupError if the random generators cannot take it."""
    if not 0 <= seed < 2**64:
        raise SetupError("--seed takes a whole number from 0 up, of at most 19 digits.")
    return seed


def terminal_for(progress: bool | Terminal) -> Terminal | None:
    """Returns where progress is shown: standard error for True, and nowhere for False."""
    if isinstance(progress, Terminal):
        return progress
    return Terminal(sys.stderr) if progress else None
