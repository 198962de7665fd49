"""A command's spending: the estimate, the user's yes, and the job that buys."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Protocol, Self

import polars as pl

from evalcluster.cluster.job import Job, JobOptions
from evalcluster.cluster.progress import JudgeProgress
from evalcluster.cluster.ray.nodes import check_nodes
from evalcluster.cluster.ray.session import ray_session
from evalcluster.errors import SetupError
from evalcluster.grading.estimate import estimate, price_needed
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.judging import ensure_judged
from evalcluster.grading.results import Estimate
from evalcluster.judges.keys import read_key
from evalcluster.workspace.workspace import Workspace

ASK_ABOVE_USD = 5

Estimator = Callable[[JudgeGrades, pl.DataFrame, bool], Estimate]


class ProgressListener(Protocol):
    """Whoever is following a command."""

    def estimate(self, estimate: Estimate) -> None: ...

    def confirm(self, question: str) -> bool | None:
        """None when there is nobody to ask."""

    def progress(self, progress: Sequence[JudgeProgress]) -> None: ...


class JudgingSession:
    """It may buy several times; the budget, the yes and the workers last for the whole command."""

    def __init__(
        self, workspace: Workspace, options: JobOptions, watcher: ProgressListener, yes: bool
    ) -> None:
        self.workspace, self._watcher, self._agreed = workspace, watcher, yes
        self.estimates: dict[JudgeGrades, Estimate] = {}
        self.progress: dict[JudgeGrades, JudgeProgress] = {}
        self._estimators: dict[JudgeGrades, Callable[[], Estimate]] = {}
        self._shown: list[JudgeProgress] = []
        self.job = Job(
            workspace.settings.budget_usd, options, lambda: watcher.progress(self._shown)
        )
        self._stack, self._cluster = ExitStack(), ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(self._cluster)  # left only once the job's workers are gone
        self._stack.enter_context(self.job)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def buy(
        self, wanted: Mapping[JudgeGrades, pl.DataFrame], estimator: Estimator = estimate
    ) -> None:
        """Makes sure that each judge has graded its pairs."""
        self.confirm_cost(wanted, estimator)
        self.judge_confirmed(wanted)

    def confirm_cost(
        self, most: Mapping[JudgeGrades, pl.DataFrame], estimator: Estimator = estimate
    ) -> None:
        """Shows what these pairs would cost, and has that agreed to. Once for a book."""
        retry_failed = self.job.options.retry_failed
        several = len({judge_grades.workspace for judge_grades in most}) > 1
        for judge_grades, pairs in most.items():
            self._estimators[judge_grades] = partial(estimator, judge_grades, pairs, retry_failed)
            self._estimate(judge_grades, shown=not several)
            self.progress[judge_grades] = JudgeProgress(judge_grades.judge.name)
        if several:
            self._watcher.estimate(
                _together({judge_grades: self.estimates[judge_grades] for judge_grades in most})
            )
        self._check_keys(
            [judge_grades for judge_grades in most if self.estimates[judge_grades].calls]
        )
        self._agree()

    def _check_keys(self, books: Sequence[JudgeGrades]) -> None:
        """On a cluster, the keys are the nodes'; but the command itself sends batches."""
        address, remote = self.job.options.ray or "local", []
        for judge_grades in books:
            if address == "local" or judge_grades.judge.settings.mode == "batch":
                read_key(judge_grades.judge)
            else:
                remote.append(judge_grades)
        if remote:
            self._cluster.enter_context(ray_session(address))
            check_nodes([b.judge for b in remote], {b.workspace.store.location for b in remote})

    def judge_confirmed(self, wanted: Mapping[JudgeGrades, pl.DataFrame]) -> None:
        """Some or all of what was announced; as often as need be."""

        def repinned(judge_grades: JudgeGrades) -> None:
            self._estimate(judge_grades)
            self._agree()

        if paying := {
            judge_grades: pairs
            for judge_grades, pairs in wanted.items()
            if not judge_grades.is_labels
        }:
            self._shown = [self.progress[judge_grades] for judge_grades in paying]
            for judge_grades in paying:
                judge_grades.workspace.save_to_store()
            ensure_judged(self.job, paying, self.progress, repinned)

    def _estimate(self, judge_grades: JudgeGrades, shown: bool = True) -> None:
        self.estimates[judge_grades] = self._estimators[judge_grades]()
        if shown:
            self._watcher.estimate(self.estimates[judge_grades])

    def raise_errors(self) -> None:
        for tally in self.progress.values():
            if tally.error:
                kept = f" What was judged is kept: {tally.graded:,} pairs." if tally.graded else ""
                raise SetupError(f"{tally.error}{kept}")

    def totals(self) -> dict[str, Any]:
        """The fields of `Spent`."""
        progress = self.progress.values()
        return {
            "calls": sum(tally.calls for tally in progress),
            "estimate_usd": self._estimate_usd(),
            "cost_usd": _total([tally.known_cost for tally in progress]),
        }

    def _estimate_usd(self) -> float | None:
        return _total([estimate.estimate_usd for estimate in self.estimates.values()])

    def _agree(self) -> None:
        """Stops unless the spending is capped, small or agreed to."""
        if self.workspace.settings.budget_usd is not None:
            for judge_grades, own in self.estimates.items():
                if own.estimate_usd is None:
                    raise SetupError(
                        f"budget_usd cannot be kept. {price_needed(judge_grades.judge)}"
                    )
            return
        total = self._estimate_usd()
        if self._agreed or (total is not None and total <= ASK_ABOVE_USD):
            return
        cost = "an unknown amount" if total is None else f"about ${total:,.2f}"
        answer = self._watcher.confirm(f"This will cost {cost}. Go on?")
        if answer is None:
            raise SetupError(f"This would cost {cost}. Give --yes, or set budget_usd.")
        if not answer:
            raise SetupError("Stopped at your word.")
        self._agreed = True


def _together(estimates: Mapping[JudgeGrades, Estimate]) -> Estimate:
    """For several studies: they take turns, and the judges of each work at once."""
    seconds: dict[Workspace, float] = {}
    for judge_grades, own in estimates.items():
        seconds[judge_grades.workspace] = max(
            seconds.get(judge_grades.workspace, 0), own.estimate_seconds
        )
    parts = estimates.values()
    judges = ", ".join(dict.fromkeys(own.judge for own in parts if own.calls))
    dollars = _total([own.estimate_usd for own in parts])
    notes = [note for own in parts for note in own.notes]
    budget = next(iter(seconds)).settings.budget_usd
    if budget is not None and (dollars or 0) > budget >= max(p.estimate_usd or 0 for p in parts):
        notes.append(f"Together they are above budget_usd = {budget:g}, and will stop there.")
    return Estimate(
        judge=f"{judges} in {len(seconds)} studies",
        calls=sum(own.calls for own in parts),
        input_tokens=sum(own.input_tokens for own in parts),
        output_tokens=sum(own.output_tokens for own in parts),
        estimate_usd=dollars,
        online_usd=_total([own.online_usd for own in parts]),
        batch_usd=_total([own.batch_usd for own in parts]),
        estimate_seconds=sum(seconds.values()),
        time_basis="; ".join(dict.fromkeys(own.time_basis for own in parts if own.calls)),
        notes=notes,
    )


def _total(dollars: Sequence[float | None]) -> float | None:
    return None if None in dollars else sum(filter(None, dollars), 0.0)
