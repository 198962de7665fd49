"""The arguments that several verbs share."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, TypedDict

from evalcluster.errors import SetupError

if TYPE_CHECKING:
    from evalcluster.display.terminal import Terminal
    from evalcluster.grading.session import JudgingSession
    from evalcluster.workspace.workspace import Workspace

AnyPath = str | os.PathLike[str]
MOST_WORKERS = 1024


class JudgingOptions(TypedDict, total=False):
    """The keywords of every verb that may spend."""

    ray: str | None  # "local", or a cluster's address
    workers: int | None
    yes: bool  # spend without asking
    retry_failed: bool  # also pairs that failed in three runs
    wait: bool  # False submits batches and returns; a later call collects them
    progress: "bool | Terminal"


@contextmanager
def judging_session(
    study: "Workspace",
    ray: str | None = None,
    workers: int | None = None,
    yes: bool = False,
    retry_failed: bool = False,
    wait: bool = True,
    progress: "bool | Terminal" = True,
) -> Iterator["JudgingSession"]:
    from evalcluster.cluster.job import JobOptions
    from evalcluster.grading.progress_display import ProgressDisplay
    from evalcluster.grading.session import JudgingSession

    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise SetupError(f"--workers takes a number from 1 to {MOST_WORKERS}.")
    options = JobOptions(ray, workers, retry_failed, wait)
    with (
        closing(ProgressDisplay(terminal_for(progress))) as display,
        JudgingSession(study, options, display, yes) as session,
    ):
        yield session


def names(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def paths(given: AnyPath | Sequence[AnyPath]) -> list[str]:
    return [os.fspath(p) for p in ([given] if isinstance(given, str | os.PathLike) else given)]


def checked(seed: int) -> int:
    if not 0 <= seed < 2**64:
        raise SetupError("--seed takes a whole number from 0 up, of at most 19 digits.")
    return seed


def terminal_for(progress: "bool | Terminal") -> "Terminal | None":
    from evalcluster.display.terminal import Terminal

    return Terminal(sys.stderr) if progress is True else progress or None
