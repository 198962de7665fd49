"""The one way to get grades: make sure that these pairs are judged by these judges."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from evalcluster.cluster.job import Job
from evalcluster.cluster.progress import JudgeProgress
from evalcluster.cluster.request import JudgingRequest, TrialResult
from evalcluster.cluster.tasks import DELTA_COLUMNS
from evalcluster.errors import StoreError
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.model_grades import ModelGrades
from evalcluster.grading.pair_status import HAS_FAILED, to_buy
from evalcluster.grading.pinning import pin
from evalcluster.inputs.columns import IDS
from evalcluster.matching import keys_of, number_distinct
from evalcluster.store.schema import HASHES
from evalcluster.store.store import area

# A job's speed is saved for later estimates only if it made at least this many calls.
_FEWEST_TIMED_CALLS = 200
# A batch judge with at least this many pairs must first grade one of them online.
_BATCH_TRIAL_FROM_PAIRS = 10_000
# A trial draws on this many pairs of the delta at most: enough queries that one will work.
_MOST_TRIAL_PAIRS = 100_000


def ensure_judged(
    job: Job,
    wanted: Mapping[ModelGrades, pl.DataFrame],
    progress: Mapping[JudgeGrades, JudgeProgress],
    repinned: Callable[[ModelGrades], None],
) -> None:
    """Buys each judge's grades for those of its `wanted` pairs that the store lacks.

    Afterwards `progress` says what each judge spent, and whether it stopped early. `repinned` is
    called when a judge's name turns out to mean another model than was estimated for, before any
    more is spent on it.
    """
    for grades, pairs in wanted.items():
        _prepare_judge(job, grades, pairs, progress[grades], repinned)
    requests = [
        _request(job, grades, pairs, progress[grades])
        for grades, pairs in wanted.items()
        if grades.judge.pinned and not progress[grades].ended_early
    ]
    _judge_and_save_speeds(job, requests)
    for request in requests:
        request.stored_judgments.refresh()
        request.stored_judgments.save_index()


def _prepare_judge(
    job: Job,
    grades: ModelGrades,
    pairs: pl.DataFrame,
    progress: JudgeProgress,
    repinned: Callable[[ModelGrades], None],
) -> None:
    """Makes the trial calls that come first: to pin the model, and to vet a large batch."""

    def run_trial() -> TrialResult:
        request = _request(job, grades, pairs, progress, most_pairs=_MOST_TRIAL_PAIRS)
        if request.delta.is_empty():
            return TrialResult()
        trial = job.run_trial(request)
        grades.stored_judgments.refresh()
        return trial

    if not grades.judge.pinned:
        price_before = grades.judge.price
        judgments_before = grades.stored_judgments
        had_grades = judgments_before.has_grades
        pin(grades, progress, run_trial)
        # The estimate may have counted on another checkpoint's grades.
        lost_grades = had_grades and grades.stored_judgments is not judgments_before
        if grades.judge.price != price_before or lost_grades:
            repinned(grades)
    if _needs_batch_trial(grades, pairs) and not progress.ended_early:
        progress.record_error(run_trial().error)


def _needs_batch_trial(grades: ModelGrades, pairs: pl.DataFrame) -> bool:
    """Returns whether one pair must be graded online before a large batch is submitted.

    A batch shows that every pair fails only once it is paid for. Azure is exempt, because its
    batch deployments take no online call.
    """
    judge = grades.judge
    is_large_batch = judge.settings.mode == "batch" and pairs.height >= _BATCH_TRIAL_FROM_PAIRS
    if not is_large_batch or judge.is_on_azure:
        return False
    return not (grades.stored_judgments.has_batches or grades.stored_judgments.has_grades)


def _request(
    job: Job,
    grades: ModelGrades,
    pairs: pl.DataFrame,
    progress: JudgeProgress,
    most_pairs: int | None = None,
) -> JudgingRequest:
    """Returns a request for those of `pairs` that are still to buy, and counts them in `progress`.

    With `most_pairs` the request holds only the first so many, though all are counted.
    """
    pair_status = grades.pair_status(pairs)
    rows_to_buy = pair_status.select(to_buy(job.options.retry_failed)).to_series().arg_true()
    progress.total = progress.done + len(rows_to_buy)
    if most_pairs is not None:
        rows_to_buy = rows_to_buy.head(most_pairs)
    return JudgingRequest(
        study=grades.workspace.name,
        judge=grades.judge,
        delta=_delta(grades, pair_status[rows_to_buy]),
        with_texts=grades.workspace.pool_source.texts().with_texts,
        stored_judgments=grades.stored_judgments,
        progress=progress,
    )


def _delta(grades: ModelGrades, pair_status: pl.DataFrame) -> pl.DataFrame:
    """Returns the pairs with the `DELTA_COLUMNS` columns, grouped by query.

    Within each query, the pairs that failed in an earlier run come last.
    """
    delta = pair_status.select(*IDS, *HASHES, failed_before=HAS_FAILED)
    call_sizes = grades.workspace.pool_source.texts().call_sizes(delta, grades.judge)
    delta = delta.with_columns(call_sizes).select(DELTA_COLUMNS)
    first_row_of_query, query_numbers = number_distinct(keys_of(delta["query_hash"]))
    first_rows = first_row_of_query[query_numbers].astype(np.int64)
    sort_keys = 2 * first_rows + delta["failed_before"].to_numpy()
    if (np.diff(sort_keys) < 0).any():  # a delta that is in order already is not copied
        return delta[np.argsort(sort_keys, kind="stable")]
    return delta


def _judge_and_save_speeds(job: Job, requests: Sequence[JudgingRequest]) -> None:
    """Runs the requests that have pairs to buy or batches to collect, and saves their speeds."""
    # Calls collected from a batch say nothing about the judge's speed.
    timed = [request for request in requests if not request.stored_judgments.has_batches]
    calls_before = [request.progress.calls for request in timed]
    with_work = [
        request
        for request in requests
        if request.delta.height or request.stored_judgments.has_batches
    ]
    job.judge(with_work)
    for request, earlier_calls in zip(timed, calls_before, strict=True):
        _save_speed(job, request, request.progress.calls - earlier_calls)


def _save_speed(job: Job, request: JudgingRequest, calls: int) -> None:
    """Saves how fast an online judge was, for the next plan's time estimate.

    The time counts from when the first worker was up, so loading weights is no part of it.
    """
    if calls < _FEWEST_TIMED_CALLS or request.judge.settings.mode != "online":
        return
    seconds = request.progress.served_until - request.progress.serving_since
    key = f"{area('jobs', request.stored_judgments.checkpoint)}/{job.id}.json"
    with suppress(StoreError):
        request.stored_judgments.store.write_json(key, {"calls": calls, "seconds": seconds})
