"""The verbs. Workflows are imported as they are needed, so that small commands start fast."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from evalcluster.errors import SetupError
from evalcluster.results import (
    Comparison,
    Correction,
    Demo,
    Drift,
    Export,
    History,
    Leaderboard,
    Migration,
    NewStudy,
    Plan,
    Run,
    Sheet,
)

if TYPE_CHECKING:
    from evalcluster.report.terminal import Terminal
    from evalcluster.workflows.gradebook import Gradebook
    from evalcluster.workflows.spending import Spending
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
        from evalcluster.workflows.run import run

        with self._spending(ray, workers, yes, progress, retry_failed, wait) as spending:
            return run(spending, _names(judge) or [None], _checked(seed))

    def drift(
        self,
        *,
        against: str | Sequence[str] | None = None,
        judge: str | None = None,
        pairs: int | None = None,
        new_baseline: bool = False,
        ray: str | None = None,
        workers: int | None = None,
        seed: int = 0,
        yes: bool = False,
        progress: "bool | Terminal" = True,
    ) -> Drift:
        """Re-scores a sample with the judge itself, or with others, and adds to the history."""
        from evalcluster.workflows.drift import drift

        with self._spending(ray, workers, yes, progress) as spending:
            return drift(spending, judge, _names(against), pairs, _checked(seed), new_baseline)

    def drift_history(self, *, prometheus: AnyPath | None = None) -> History:
        """Past checks. `prometheus` is a file for the latest, in Prometheus's text format."""
        from evalcluster.report.prometheus import as_metrics
        from evalcluster.workflows.drift import history

        study = self._open()
        past = history(study)
        if prometheus is not None:
            study.write_output(os.fspath(prometheus), as_metrics(past).encode())
        return past

    def migrate(
        self,
        to: str,
        *,
        judge: str | None = None,
        queries: int | None = None,
        keep: str | Sequence[str] | None = None,
        finish: bool = False,
        ray: str | None = None,
        workers: int | None = None,
        seed: int = 0,
        yes: bool = False,
        retry_failed: bool = False,
        wait: bool = True,
        progress: "bool | Terminal" = True,
    ) -> Migration:
        """Estimates the leaderboard under a new judge from a sample of queries.

        It then judges in full the systems in `keep`; or, with `finish`, those that may be best.
        """
        from evalcluster.workflows.migrate import migrate

        with self._spending(ray, workers, yes, progress, retry_failed, wait) as spending:
            return migrate(spending, judge, to, queries, _names(keep), finish, _checked(seed))

    def calibrate(
        self,
        against: str | None = None,
        *,
        judge: str | None = None,
        queries: int | None = None,
        sheet: AnyPath | None = None,
        ray: str | None = None,
        workers: int | None = None,
        seed: int = 0,
        yes: bool = False,
        retry_failed: bool = False,
        wait: bool = True,
        progress: "bool | Terminal" = True,
    ) -> Correction | Sheet:
        """Corrects scores with another judge's grades on a few queries; or writes those queries'
        pairs to a new `sheet`, for people to grade."""
        from evalcluster.workflows.calibrate import calibrate

        target = None if sheet is None else os.fspath(sheet)
        with self._spending(ray, workers, yes, progress, retry_failed, wait) as spending:
            return calibrate(spending, judge, against, queries, target, _checked(seed))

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

        return score(os.fspath(qrels), _paths(runs), _names(metrics), _checked(seed), per_query)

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

    @contextmanager
    def _spending(
        self,
        ray: str | None,
        workers: int | None,
        yes: bool,
        progress: "bool | Terminal",
        retry_failed: bool = False,
        wait: bool = True,
    ) -> Iterator["Spending"]:
        from evalcluster.cluster.job import JobOptions
        from evalcluster.report.progress import Display
        from evalcluster.workflows.spending import Spending

        if workers is not None and not 1 <= workers <= MOST_WORKERS:
            raise SetupError(f"--workers takes a number from 1 to {MOST_WORKERS}.")
        options = JobOptions(ray, workers, retry_failed, wait)
        with (
            closing(Display(_terminal(progress))) as display,
            Spending(self._open(), options, display, yes) as spending,
        ):
            yield spending

    def _gradebook(self, judge: str | None) -> "Gradebook":
        from evalcluster.workflows.gradebook import Gradebook

        study = self._open()
        return Gradebook(study, study.judge(judge))


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _paths(given: AnyPath | Sequence[AnyPath]) -> list[str]:
    return [os.fspath(p) for p in ([given] if isinstance(given, str | os.PathLike) else given)]


def _checked(seed: int) -> int:
    if seed < 0:
        raise SetupError("--seed takes a whole number from 0 up.")
    return seed


def _terminal(progress: "bool | Terminal") -> "Terminal | None":
    from evalcluster.report.terminal import Terminal

    return Terminal(sys.stderr) if progress is True else progress or None
