"""The one way to get grades: make sure that these pairs are judged by this judge."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl

from evalcluster.cluster.job import Job
from evalcluster.cluster.order import Order
from evalcluster.cluster.tally import Tally
from evalcluster.cluster.tasks import DELTA
from evalcluster.errors import StoreError
from evalcluster.matching import keys_of, numbered
from evalcluster.pool import IDS
from evalcluster.store.schema import HASHES
from evalcluster.store.store import area
from evalcluster.workflows.grades.gradebook import Gradebook, to_buy
from evalcluster.workflows.grades.pinning import pin

_FEWEST_TIMED_CALLS = 200
_TRIAL_FROM_PAIRS = 10_000
_TRIAL_AMONG_PAIRS = 100_000  # enough queries that one will work


def ensure_judged(
    job: Job,
    wanted: Mapping[Gradebook, pl.DataFrame],
    tallies: Mapping[Gradebook, Tally],
    repinned: Callable[[Gradebook], None],
) -> None:
    """Buys what the store lacks. The tallies say what was spent and whether a judge stopped early.

    `repinned` is told when a name turns out to mean another model, before more is spent on it.
    """

    def order(book: Gradebook, is_trial: bool) -> Order:
        standing, tally = book.standing(wanted[book]), tallies[book]
        rows = standing.select(to_buy(job.options.retry_failed)).to_series().arg_true()
        tally.total = tally.done + len(rows)
        delta = _delta(book, standing[rows.head(_TRIAL_AMONG_PAIRS) if is_trial else rows])
        study = book.study
        return Order(
            study.name, book.judge, delta, study.texts.beside, book.ledger, tally, is_trial
        )

    def try_one(book: Gradebook) -> None:
        if (trial := order(book, is_trial=True)).delta.height:
            job.judge([trial])
            book.ledger.refresh()

    for book in wanted:
        if not book.judge.pinned:
            price, ledger, had_grades = book.judge.price, book.ledger, book.ledger.has_grades
            pin(book, tallies[book], partial(try_one, book))
            # The estimate may have counted on another checkpoint's grades.
            if book.judge.price != price or (had_grades and book.ledger is not ledger):
                repinned(book)
        if _is_untried_batch(book, wanted[book]) and not tallies[book].ended_early:
            try_one(book)
    ready = (book for book in wanted if book.judge.pinned and not tallies[book].ended_early)
    orders = [order(book, is_trial=False) for book in ready]
    # Calls collected from a batch say nothing of the judge's speed.
    timed = [(order, order.tally.calls) for order in orders if not order.ledger.has_batches]
    job.judge([order for order in orders if order.delta.height or order.ledger.has_batches])
    for order_, calls in timed:
        _keep_speed(job, order_, order_.tally.calls - calls)
    for order_ in orders:
        order_.ledger.refresh()
        order_.ledger.keep_index()


def _is_untried_batch(book: Gradebook, pairs: pl.DataFrame) -> bool:
    """A batch shows that every pair fails only once it is paid for, so one grade comes first.

    Azure's batch deployments take no online call.
    """
    judge, ledger = book.judge, book.ledger
    large = judge.settings.mode == "batch" and pairs.height >= _TRIAL_FROM_PAIRS
    return large and not (judge.is_on_azure or ledger.has_batches or ledger.has_grades)


def _delta(book: Gradebook, pairs: pl.DataFrame) -> pl.DataFrame:
    """Grouped by query, with the pairs that failed before at each query's end."""
    rows = pairs.select(*IDS, *HASHES, failed_before=pl.col("runs") > 0)
    rows = rows.with_columns(book.study.texts.estimates(rows, book.judge)).select(DELTA)
    first, query = numbered(keys_of(rows["query_hash"]))
    order = 2 * first[query].astype(np.int64) + rows["failed_before"].to_numpy()
    return rows[np.argsort(order, kind="stable")] if (np.diff(order) < 0).any() else rows


def _keep_speed(job: Job, order: Order, calls: int) -> None:
    """For the next plan's time estimate. Loading weights is no part of it."""
    seconds = order.tally.served_until - order.tally.serving_since
    if calls >= _FEWEST_TIMED_CALLS and order.judge.settings.mode == "online":
        key = f"{area('jobs', order.ledger.checkpoint)}/{job.id}.json"
        with suppress(StoreError):
            order.ledger.store.write_json(key, {"calls": calls, "seconds": seconds})
