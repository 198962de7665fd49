"""One command's judging: it shows the estimate, gets the user's consent, and runs the job."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Self

import polars as pl

from evalcluster.arguments import terminal_for
from evalcluster.cluster.job import Job, JobOptions
from evalcluster.cluster.progress import JudgeProgress
from evalcluster.cluster.ray.nodes import check_nodes
from evalcluster.cluster.ray.session import ray_session
from evalcluster.display.terminal import Terminal
from evalcluster.errors import SetupError
from evalcluster.grading.estimate import estimate_cost, price_needed
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.judging import ensure_judged
from evalcluster.grading.model_grades import ModelGrades
from evalcluster.grading.progress_display import ProgressDisplay
from evalcluster.grading.results import Estimate
from evalcluster.judges.keys import read_key
from evalcluster.results.base import Spent
from evalcluster.workspace.workspace import Workspace

# With no budget_usd, a command that is estimated above this asks before it spends.
ASK_ABOVE_USD = 5
MOST_WORKERS = 1024

WantedPairs = Mapping[JudgeGrades, pl.DataFrame]  # the pairs that each judge should have graded
Estimator = Callable[[JudgeGrades, pl.DataFrame, bool], Estimate]  # the flag is `retry_failed`


@contextmanager
def judging_session(
    workspace: Workspace,
    ray: str | None = None,
    workers: int | None = None,
    yes: bool = False,
    retry_failed: bool = False,
    wait: bool = True,
    progress: bool | Terminal = True,
) -> Iterator["JudgingSession"]:
    """Opens a session for one command. The keywords are those of `JudgingOptions`."""
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise SetupError(f"--workers takes a number from 1 to {MOST_WORKERS}.")
    options = JobOptions(ray, workers, retry_failed, wait)
    with (
        closing(ProgressDisplay(terminal_for(progress))) as display,
        JudgingSession(workspace, options, display, has_consent=yes) as session,
    ):
        yield session
        session.raise_errors()


class JudgingSession:
    """Gets grades for a workflow, as many times as it asks.

    The budget, the user's consent and the workers last for the whole command. A judge's error does
    not interrupt the others: it is kept in `progress` until the workflow calls `raise_errors`, or
    else until the command ends.
    """

    def __init__(
        self,
        workspace: Workspace,
        options: JobOptions,
        display: ProgressDisplay,
        *,
        has_consent: bool,
    ) -> None:
        self.workspace = workspace
        self.estimates: dict[JudgeGrades, Estimate] = {}
        self.progress: dict[JudgeGrades, JudgeProgress] = {}
        self.job = Job(workspace.settings.budget_usd, options, self._show_progress)
        self._display = display
        self._has_consent = has_consent
        self._estimators: dict[JudgeGrades, Callable[[], Estimate]] = {}
        self._progress_shown: list[JudgeProgress] = []  # of the judges that are at work
        self._cleanup = ExitStack()
        self._ray_connection = ExitStack()

    def __enter__(self) -> Self:
        # In this order, so that Ray is left only once the job's workers are gone.
        self._cleanup.enter_context(self._ray_connection)
        self._cleanup.enter_context(self.job)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def get_grades(self, wanted: WantedPairs, estimator: Estimator = estimate_cost) -> None:
        """Confirms the cost, and then makes sure that each judge has graded its pairs."""
        self.confirm_cost(wanted, estimator)
        self.get_confirmed_grades(wanted)

    def confirm_cost(self, wanted: WantedPairs, estimator: Estimator = estimate_cost) -> None:
        """Shows what these pairs would cost, checks the keys, and gets consent if it is needed.

        Call it once for each judge, with the most that the command may buy from it.
        """
        is_campaign = len({grades.workspace.name for grades in wanted}) > 1
        for grades, pairs in wanted.items():
            self._estimators[grades] = partial(
                estimator, grades, pairs, self.job.options.retry_failed
            )
            self.estimates[grades] = self._estimators[grades]()
            self.progress[grades] = JudgeProgress(grades.judge.name)
            if not is_campaign:
                self._display.show_estimate(self.estimates[grades])
        if is_campaign:
            estimates = {grades: self.estimates[grades] for grades in wanted}
            budget = self.workspace.settings.budget_usd
            self._display.show_estimate(_campaign_estimate(estimates, budget))
        self._check_keys([grades for grades in wanted if self.estimates[grades].calls])
        self._require_consent()

    def get_confirmed_grades(self, wanted: WantedPairs) -> None:
        """Judges some or all of the pairs whose cost was confirmed. It can be called many times."""
        of_models = {
            grades: pairs for grades, pairs in wanted.items() if isinstance(grades, ModelGrades)
        }
        if not of_models:
            return
        self._progress_shown = [self.progress[grades] for grades in of_models]
        for grades in of_models:
            grades.workspace.pool_source.save_to_store()
        ensure_judged(self.job, of_models, self.progress, self._confirm_again)

    def raise_errors(self) -> None:
        """Raises the first error that stopped a judge, if there was one."""
        for progress in self.progress.values():
            if progress.fault:
                message = str(progress.fault)
                if progress.graded:
                    message += f" What was judged is kept: {progress.graded:,} pairs."
                raise SetupError(message)

    def spent(self) -> Spent:
        """Returns the calls and dollars of all judges so far."""
        return Spent(
            calls=sum(progress.calls for progress in self.progress.values()),
            estimate_usd=self._estimate_usd(),
            cost_usd=_total([progress.known_cost for progress in self.progress.values()]),
        )

    def notes_of_estimates(self) -> list[str]:
        """Returns the notes of all estimates so far."""
        return [note for estimate in self.estimates.values() for note in estimate.notes]

    def _show_progress(self) -> None:
        self._display.show_progress(self._progress_shown)

    def _confirm_again(self, grades: JudgeGrades) -> None:
        """Estimates and confirms anew, for a judge that turned out to be another checkpoint."""
        self.estimates[grades] = self._estimators[grades]()
        self._display.show_estimate(self.estimates[grades])
        self._require_consent()

    def _check_keys(self, to_call: Sequence[JudgeGrades]) -> None:
        """Raises SetupError unless each judge's key is set wherever its calls will be made.

        On a cluster that is the nodes, except for batches, which this process sends itself.
        """
        address = self.job.options.ray or "local"
        on_nodes = []
        for grades in to_call:
            if address == "local" or grades.judge.settings.mode == "batch":
                read_key(grades.judge)
            else:
                on_nodes.append(grades)
        if on_nodes:
            self._ray_connection.enter_context(ray_session(address))
            stores = {grades.workspace.store.location for grades in on_nodes}
            check_nodes([grades.judge for grades in on_nodes], stores)

    def _estimate_usd(self) -> float | None:
        return _total([estimate.estimate_usd for estimate in self.estimates.values()])

    def _require_consent(self) -> None:
        """Raises SetupError unless the spending is capped, small, or agreed to by the user."""
        if self.workspace.settings.budget_usd is not None:
            for grades, judge_estimate in self.estimates.items():
                if judge_estimate.estimate_usd is None:
                    raise SetupError(f"budget_usd cannot be kept. {price_needed(grades.judge)}")
            return
        total = self._estimate_usd()
        if self._has_consent or (total is not None and total <= ASK_ABOVE_USD):
            return
        cost = "an unknown amount" if total is None else f"about ${total:,.2f}"
        answer = self._display.confirm(f"This will cost {cost}. Go on?")
        if answer is None:
            raise SetupError(f"This would cost {cost}. Give --yes, or set budget_usd.")
        if not answer:
            raise SetupError("Cancelled.")
        self._has_consent = True


def _campaign_estimate(estimates: Mapping[JudgeGrades, Estimate], budget: float | None) -> Estimate:
    """Adds up the estimates of several studies, which take turns. A study's judges work at once."""
    seconds_by_study: dict[str, float] = {}
    for grades, part in estimates.items():
        study = grades.workspace.name
        seconds_by_study[study] = max(seconds_by_study.get(study, 0), part.estimate_seconds)
    parts = list(estimates.values())
    with_calls = [part for part in parts if part.calls]
    judges = ", ".join(dict.fromkeys(part.judge for part in with_calls))
    total_usd = _total([part.estimate_usd for part in parts])
    notes = [note for part in parts for note in part.notes]
    # A part that is above the budget on its own has a note already.
    largest_usd = max(part.estimate_usd or 0 for part in parts)
    if budget is not None and (total_usd or 0) > budget >= largest_usd:
        notes.append(f"Together they are above budget_usd = {budget:g}, and will stop there.")
    return Estimate(
        judge=f"{judges} in {len(seconds_by_study)} studies",
        calls=sum(part.calls for part in parts),
        input_tokens=sum(part.input_tokens for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
        estimate_usd=total_usd,
        online_usd=_total([part.online_usd for part in parts]),
        batch_usd=_total([part.batch_usd for part in parts]),
        estimate_seconds=sum(seconds_by_study.values()),
        time_basis="; ".join(dict.fromkeys(part.time_basis for part in with_calls)),
        notes=notes,
    )


def _total(amounts: Sequence[float | None]) -> float | None:
    """Adds up dollars, or returns None if any amount is unknown."""
    if None in amounts:
        return None
    return sum((amount for amount in amounts if amount), 0.0)
