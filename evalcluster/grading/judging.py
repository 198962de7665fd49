"""The one way to get grades: make sure that these pairs are judged by this judge."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl

from evalcluster.cluster.job import Job
from evalcluster.cluster.progress import JudgeProgress
from evalcluster.cluster.request import JudgingRequest
from evalcluster.cluster.tasks import DELTA
from evalcluster.errors import StoreError
from evalcluster.grading.judge_grades import JudgeGrades, to_buy
from evalcluster.grading.pinning import pin
from evalcluster.matching import keys_of, numbered
from evalcluster.pool import IDS
from evalcluster.store.schema import HASHES
from evalcluster.store.store import area

_FEWEST_TIMED_CALLS = 200
_TRIAL_FROM_PAIRS = 10_000
_TRIAL_AMONG_PAIRS = 100_000  # enough queries that one will work


def ensure_judged(
    job: Job,
    wanted: Mapping[JudgeGrades, pl.DataFrame],
    progress: Mapping[JudgeGrades, JudgeProgress],
    repinned: Callable[[JudgeGrades], None],
) -> None:
    """Buys what the store lacks. The tallies say what was spent and whether a judge stopped early.

    `repinned` is told when a name turns out to mean another model, before more is spent on it.
    """

    def order(judge_grades: JudgeGrades, is_trial: bool) -> JudgingRequest:
        pair_status, tally = judge_grades.pair_status(wanted[judge_grades]), progress[judge_grades]
        rows = pair_status.select(to_buy(job.options.retry_failed)).to_series().arg_true()
        tally.total = tally.done + len(rows)
        delta = _delta(
            judge_grades, pair_status[rows.head(_TRIAL_AMONG_PAIRS) if is_trial else rows]
        )
        workspace = judge_grades.workspace
        return JudgingRequest(
            workspace.name,
            judge_grades.judge,
            delta,
            workspace.texts.beside,
            judge_grades.stored_judgments,
            tally,
            is_trial,
        )

    def try_one(judge_grades: JudgeGrades) -> None:
        if (trial := order(judge_grades, is_trial=True)).delta.height:
            job.judge([trial])
            judge_grades.stored_judgments.refresh()

    for judge_grades in wanted:
        if not judge_grades.judge.pinned:
            price, stored_judgments, had_grades = (
                judge_grades.judge.price,
                judge_grades.stored_judgments,
                judge_grades.stored_judgments.has_grades,
            )
            pin(judge_grades, progress[judge_grades], partial(try_one, judge_grades))
            # The estimate may have counted on another checkpoint's grades.
            if judge_grades.judge.price != price or (
                had_grades and judge_grades.stored_judgments is not stored_judgments
            ):
                repinned(judge_grades)
        if (
            _is_untried_batch(judge_grades, wanted[judge_grades])
            and not progress[judge_grades].ended_early
        ):
            try_one(judge_grades)
    ready = (
        judge_grades
        for judge_grades in wanted
        if judge_grades.judge.pinned and not progress[judge_grades].ended_early
    )
    orders = [order(judge_grades, is_trial=False) for judge_grades in ready]
    # Calls collected from a batch say nothing of the judge's speed.
    timed = [
        (order, order.tally.calls) for order in orders if not order.stored_judgments.has_batches
    ]
    job.judge(
        [order for order in orders if order.delta.height or order.stored_judgments.has_batches]
    )
    for order_, calls in timed:
        _keep_speed(job, order_, order_.tally.calls - calls)
    for order_ in orders:
        order_.stored_judgments.refresh()
        order_.stored_judgments.save_index()


def _is_untried_batch(judge_grades: JudgeGrades, pairs: pl.DataFrame) -> bool:
    """A batch shows that every pair fails only once it is paid for, so one grade comes first.

    Azure's batch deployments take no online call.
    """
    judge, stored_judgments = judge_grades.judge, judge_grades.stored_judgments
    large = judge.settings.mode == "batch" and pairs.height >= _TRIAL_FROM_PAIRS
    return large and not (
        judge.is_on_azure or stored_judgments.has_batches or stored_judgments.has_grades
    )


def _delta(judge_grades: JudgeGrades, pairs: pl.DataFrame) -> pl.DataFrame:
    """Grouped by query, with the pairs that failed before at each query's end."""
    rows = pairs.select(*IDS, *HASHES, failed_before=pl.col("runs") > 0)
    rows = rows.with_columns(
        judge_grades.workspace.texts.estimates(rows, judge_grades.judge)
    ).select(DELTA)
    first, query = numbered(keys_of(rows["query_hash"]))
    order = 2 * first[query].astype(np.int64) + rows["failed_before"].to_numpy()
    return rows[np.argsort(order, kind="stable")] if (np.diff(order) < 0).any() else rows


def _keep_speed(job: Job, order: JudgingRequest, calls: int) -> None:
    """For the next plan's time estimate. Loading weights is no part of it."""
    seconds = order.tally.served_until - order.tally.serving_since
    if calls >= _FEWEST_TIMED_CALLS and order.judge.settings.mode == "online":
        key = f"{area('jobs', order.stored_judgments.checkpoint)}/{job.id}.json"
        with suppress(StoreError):
            order.stored_judgments.store.write_json(key, {"calls": calls, "seconds": seconds})
