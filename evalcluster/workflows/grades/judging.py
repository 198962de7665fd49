"""The one way to get grades: make sure that these pairs are judged by this judge."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from evalcluster.cluster.job import Job
from evalcluster.cluster.order import Order
from evalcluster.cluster.tally import Tally
from evalcluster.cluster.tasks import DELTA
from evalcluster.errors import SetupError, StoreError
from evalcluster.judges import estimate, models, weights
from evalcluster.judges.judge import Judge, Pin
from evalcluster.judges.replies import RejectedSettings
from evalcluster.matching import keys_of, numbered
from evalcluster.pool import IDS, TEXTS
from evalcluster.store.store import area
from evalcluster.workflows.grades.gradebook import Gradebook, to_buy

_FEWEST_TIMED_CALLS = 200
_TRIAL_FROM_PAIRS = 10_000


def ensure_judged(
    job: Job,
    wanted: Mapping[Gradebook, pl.DataFrame],
    tallies: Mapping[Gradebook, Tally],
    repinned: Callable[[Gradebook], None],
) -> None:
    """Buys what the store lacks. The tallies say what was spent and whether a judge stopped early.

    `repinned` is told when a name turns out to mean another model, before more is spent on it.
    """

    def order(book: Gradebook, is_trial: bool = True) -> Order:
        delta, tally = _delta(book, wanted[book], job.options.retry_failed), tallies[book]
        tally.total = tally.done + delta.height
        study = book.study
        return Order(
            study.name, book.judge, delta, study.texts.beside, book.ledger, tally, is_trial
        )

    for book in wanted:
        if not book.judge.pinned:
            price = book.judge.price
            _pin(job, book, order)
            if book.judge.price != price:
                repinned(book)
        if _is_untried_batch(book, wanted[book]) and not tallies[book].ended_early:
            job.judge([order(book)])
            book.ledger.refresh()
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


def _delta(book: Gradebook, pairs: pl.DataFrame, retry_failed: bool) -> pl.DataFrame:
    """Grouped by query, with the pairs that failed before at each query's end."""
    delta = book.standing(pairs).lazy().filter(to_buy(retry_failed))
    rows = delta.select(*IDS, *TEXTS, failed_before=pl.col("runs") > 0).collect()
    rows = estimate.with_estimates(book.study.texts.sized(rows), book.judge).select(DELTA)
    first, query = numbered(keys_of(rows["query_hash"]))
    order = 2 * first[query].astype(np.int64) + rows["failed_before"].to_numpy()
    return rows[np.argsort(order, kind="stable")] if (np.diff(order) < 0).any() else rows


def _pin(job: Job, book: Gradebook, order: Callable[[Gradebook], Order]) -> None:
    """Learns the snapshot from the first real judgment, so that pinning costs no extra call."""
    judge, first = book.judge, order(book)
    tally = first.tally
    if judge.settings.mode == "batch" and _names_its_snapshot(judge):
        tally.replied = judge.pin
    elif commit := _commit(judge):
        tally.replied = replace(judge.pin, revision=commit)
    elif first.delta.height:
        job.judge([first])
        if isinstance(tally.error, RejectedSettings) and _decoding_is_a_guess(judge):
            # A deployment's name says nothing of its model, which may reject any temperature.
            tally.error = None
            book.use(judge.with_pin(replace(judge.pin, decoding=models.Decoding()), pinned=False))
            job.judge([order(book)])
        book.ledger.refresh()
    replied = tally.replied
    if replied is None:
        # Another job may have judged them all meanwhile, under the very name that was asked for.
        if tally.ended_early or not book.ledger.has_grades:
            return
        replied = judge.pin
    if replied.snapshot != judge.pin.snapshot and _names_its_snapshot(judge):
        tally.error = judge.changed_to(replied)
        return
    is_stated = judge.settings.revision and weights.is_folder(judge)
    if is_stated and replied.revision != judge.pin.revision:
        tally.error = judge.changed_to(replied)
        return
    known = judge.is_hosted and models.known_decoding(replied.snapshot)
    pin = Pin(replied.snapshot, replied.revision, known or replied.decoding)
    book.study.records.keep_pin(judge.pin_key, pin.to_json())
    book.use(judge.with_pin(pin))


def _commit(judge: Judge) -> str | None:
    """Asking the hub spares a replica's start where the store already holds that commit's grades.

    Failing that, a replica's node may still know the weights.
    """
    with suppress(SetupError):
        return (
            weights.revision_of(judge)
            if judge.is_managed and not weights.is_folder(judge)
            else None
        )
    return None


def _decoding_is_a_guess(judge: Judge) -> bool:
    return judge.is_hosted and models.known_decoding(judge.pin.snapshot) is None


def _names_its_snapshot(judge: Judge) -> bool:
    return bool(judge.settings.snapshot) or (judge.is_hosted and models.is_snapshot(judge.model))


def _keep_speed(job: Job, order: Order, calls: int) -> None:
    """For the next plan's time estimate. Loading weights is no part of it."""
    seconds = time.monotonic() - order.tally.serving_since
    if calls >= _FEWEST_TIMED_CALLS and order.judge.settings.mode == "online":
        key = f"{area('jobs', order.ledger.checkpoint)}/{job.id}.json"
        with suppress(StoreError):
            order.ledger.store.write_json(key, {"calls": calls, "seconds": seconds})
