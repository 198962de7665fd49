"""The verbs. Workflows are imported as they are needed, so that small commands start fast."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from evalcluster.errors import SetupError
from evalcluster.results import Comparison, Demo, Export, Leaderboard, NewStudy, Plan, Run

if TYPE_CHECKING:
    from evalcluster.report.terminal import Terminal
    from evalcluster.workflows.gradebook import Gradebook
    from evalcluster.workflows.upkeep import StoreCommands
    from evalcluster.workflows.workspace import Workspace

AnyPath = str | os.PathLike[str]
MOST_WORKERS = 1024


class Study:
    """A study file, or the folder that holds evalcluster.toml. Each verb reads it afresh.

    Bad input or set-up raises `SetupError`. A result that is incomplete is returned, and says why.
    """

    def __init__(self, path: AnyPath = ".") -> None:
        from evalcluster.study import study_path

        self.path = study_path(Path(path))
        self._open()  # so that a bad file fails here

    def plan(self, *, judge: str | None = None, retry_failed: bool = False) -> Plan:
        """Pool, delta, reuse, cost and time. Spends nothing and writes nothing."""
        from evalcluster.workflows.plan import plan

        return plan(self._gradebook(judge), retry_failed)

    def run(
        self,
        *,
        judge: str | Sequence[str] | None = None,
        ray: str | None = None,
        workers: int | None = None,
        seed: int = 0,
        yes: bool = False,
        retry_failed: bool = False,
        wait: bool = True,
        progress: "bool | Terminal" = True,
    ) -> Run:
        """Judges the delta with one judge or several, and returns the leaderboard.

        With `wait=False`, it submits batches and returns; a later call collects them.
        """
        from evalcluster.cluster.job import JobOptions
        from evalcluster.report.progress import Display
        from evalcluster.workflows.run import run

        if workers is not None and not 1 <= workers <= MOST_WORKERS:
            raise SetupError(f"--workers takes a number from 1 to {MOST_WORKERS}.")
        options = JobOptions(ray, workers, retry_failed, wait)
        judges = [judge] if isinstance(judge, str) else judge
        with closing(Display(_terminal(progress))) as display:
            return run(self._open(), judges or [None], options, display, _checked(seed), yes)

    def compare(self, *, judge: str | None = None, seed: int = 0) -> Comparison:
        """The leaderboard from the judgments in the store. Calls no judge."""
        from evalcluster.workflows.compare import compare

        book = self._gradebook(judge)
        return compare(book, book.pool(), _checked(seed))

    def export(
        self, output: AnyPath, *, judge: str | None = None, format: str | None = None
    ) -> Export:
        """Writes the pool's judgments as "trec" or "parquet"; by default, as `output` ends."""
        from evalcluster.workflows.export import export

        return export(self._gradebook(judge), os.fspath(output), format)

    @property
    def store(self) -> "StoreCommands":
        """Status, failures, verify, compact and forget."""
        from evalcluster.workflows.upkeep import StoreCommands

        return StoreCommands(self._open())

    @staticmethod
    def score(
        qrels: AnyPath,
        runs: AnyPath | Sequence[AnyPath],
        metrics: str | Sequence[str] = "nDCG@10",
        *,
        seed: int = 0,
        per_query: bool = False,
    ) -> Leaderboard:
        """Metrics from plain files, over the queries of `qrels`."""
        from evalcluster.workflows.score import score

        names = [metrics] if isinstance(metrics, str) else metrics
        return score(os.fspath(qrels), _paths(runs), names, _checked(seed), per_query)

    @staticmethod
    def init(
        path: AnyPath = ".",
        *,
        queries: AnyPath | None = None,
        corpus: AnyPath | None = None,
        runs: AnyPath | Sequence[AnyPath] = (),
        provider: str | None = None,
        model: str | None = None,
    ) -> NewStudy:
        """Writes a study file for the given files, or for those that it finds beside it."""
        from evalcluster.workflows.init import init

        texts = (None if file is None else os.fspath(file) for file in (queries, corpus))
        return init(Path(path), next(texts), next(texts), _paths(runs), provider, model)

    @staticmethod
    def demo(
        folder: AnyPath = "evalcluster-demo",
        *,
        ray: str | None = None,
        workers: int | None = None,
        seed: int = 0,
        progress: "bool | Terminal" = True,
    ) -> Demo:
        """Builds and judges a whole study that needs no key."""
        from evalcluster.demo.story import tell

        terminal = _terminal(progress)

        def run(path: Path) -> Run:
            return Study(path).run(ray=ray, workers=workers, seed=seed, progress=terminal or False)

        return tell(Path(folder), run, terminal)

    def _open(self) -> "Workspace":
        from evalcluster.workflows.workspace import Workspace

        return Workspace(self.path)

    def _gradebook(self, judge: str | None) -> "Gradebook":
        from evalcluster.workflows.gradebook import Gradebook

        study = self._open()
        return Gradebook(study, study.judge(judge))


def _paths(given: AnyPath | Sequence[AnyPath]) -> list[str]:
    return [os.fspath(p) for p in ([given] if isinstance(given, str | os.PathLike) else given)]


def _checked(seed: int) -> int:
    if seed < 0:
        raise SetupError("--seed takes a whole number from 0 up.")
    return seed


def _terminal(progress: "bool | Terminal") -> "Terminal | None":
    from evalcluster.report.terminal import Terminal

    return Terminal(sys.stderr) if progress is True else progress or None
