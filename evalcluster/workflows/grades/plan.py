"""Pool, delta, reuse, cost and time, with nothing spent."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from evalcluster.judges import models
from evalcluster.judges.estimate import expected_usage
from evalcluster.judges.judge import Judge
from evalcluster.judges.prices import BATCH_SHARE, Usage
from evalcluster.pool import Pool
from evalcluster.results import Estimate, Plan, PoolCounts, SystemDelta, combined
from evalcluster.store.store import area
from evalcluster.workflows.grades.gradebook import TRIES, Gradebook, to_buy


def estimate(
    book: Gradebook, pairs: pl.DataFrame, retry_failed: bool = False, is_ceiling: bool = False
) -> Estimate:
    """`is_ceiling` says that only some of the pairs are likely to be bought."""
    if book.is_labels:
        return _estimate(book, pl.DataFrame({"calls": [0], "input_tokens": [0]}).clear())
    sizes = book.study.texts.estimates(pairs, book.judge)
    return _for_delta(book, book.standing(pairs), sizes, retry_failed, is_ceiling)


def estimate_at_hand(book: Gradebook, pool: Pool, standing: pl.DataFrame) -> Estimate:
    """For all that a standing lacks, from the store's texts if they will do."""
    delta = standing.filter(to_buy(retry_failed=True))
    sizes = book.study.texts_for(pool, delta).estimates(delta, book.judge)
    return _for_delta(book, delta, sizes, retry_failed=True)


def dollars_for(book: Gradebook, pool: Pool, pairs: pl.DataFrame) -> float | None:
    """Whether or not they are judged already."""
    if book.is_labels or pairs.is_empty():
        return 0.0
    return _dollars(book.judge, book.study.texts_for(pool, pairs).estimates(pairs, book.judge))


def plan(book: Gradebook, retry_failed: bool = False) -> Plan:
    if book.is_labels:
        return _for_labels(book)
    pool, snapshot = book.study.texts.pool, book.study.records.snapshot()
    standing, sizes = book.standing(pool.pairs), book.study.texts.estimates(pool.pairs, book.judge)
    delta = _for_delta(book, standing, sizes, retry_failed)
    retrievals = np.zeros(sizes.height, np.int32)
    np.add.at(retrievals, pool.ranks["pair"].to_numpy(), np.int32(1))  # bincount would copy them

    def dollars(times: pl.Series) -> float | None:
        return _dollars(book.judge, sizes.select((pl.all() * times).sum()))

    given_up = (pl.col("runs") >= TRIES) & (not retry_failed)
    return combined(
        Plan,
        delta,
        **book.coverage(standing, given_up, job=""),
        **_shape(book, pool, standing, snapshot["pool"]["systems"] if snapshot else []),
        pool_usd=dollars(~standing["repeat"]),
        apart_usd=dollars(pl.Series(retrievals)),
        notes=pool.notes + delta.notes,
    )


def _for_delta(
    book: Gradebook,
    standing: pl.DataFrame,
    sizes: pl.DataFrame,
    retry_failed: bool,
    is_ceiling: bool = False,
) -> Estimate:
    is_wanted, is_sent = (
        standing.select(to_buy(retry_failed)).to_series(),
        book.ledger.are_in_batches(standing),
    )
    found = _estimate(book, sizes.filter(is_wanted & ~is_sent), is_ceiling)
    sent = (is_wanted & is_sent).sum()
    note = f"{sent:,} pairs in open batches are not priced again."
    return replace(found, notes=[note] * bool(sent) + found.notes)


def _dollars(judge: Judge, pairs: pl.DataFrame, mode: str | None = None) -> float | None:
    cost = 0.0 if pairs.is_empty() else judge.cost(expected_usage(pairs, judge))
    return cost and cost * (BATCH_SHARE if (mode or judge.settings.mode) == "batch" else 1)


def _estimate(book: Gradebook, delta: pl.DataFrame, is_ceiling: bool = False) -> Estimate:
    judge, calls = book.judge, int(delta["calls"].sum())
    usage, dollars = expected_usage(delta, judge), _dollars(judge, delta)
    return Estimate(
        judge=judge.name,
        calls=calls,
        input_tokens=usage.input,
        output_tokens=usage.output,
        estimate_usd=dollars,
        online_usd=_dollars(judge, delta, "online"),
        batch_usd=_dollars(judge, delta, "batch") if judge.settings.offered.has_batches else None,
        is_ceiling=is_ceiling,
        notes=_notes(judge, dollars, None if is_ceiling else book.study.settings.budget_usd),
        **_time(book, calls, usage),
    )


def _for_labels(book: Gradebook) -> Plan:
    pool = book.study.pool
    standing = book.standing(pool.pairs)
    lacking = standing["grade"].null_count()
    counts = PoolCounts(standing.height, 0, 0, lacking, standing.height - lacking)
    return combined(
        Plan,
        estimate(book, pool.pairs),
        **book.coverage(standing, pl.lit(True), None) | {"pool": counts},
        **_shape(book, pool, standing.with_columns(grade=None), pool.systems),
        pool_usd=0.0,
        apart_usd=0.0,
        notes=pool.notes,
    )


def _shape(book: Gradebook, pool: Pool, standing: pl.DataFrame, known: list[str]) -> dict[str, Any]:
    system, pair = pool.ranks["system"].to_numpy(), pool.ranks["pair"].to_numpy()
    lacking = np.flatnonzero(standing["grade"].is_null().to_numpy().take(pair))
    alone = lacking[np.bincount(pair[lacking])[pair[lacking]] == 1]
    counts = zip(
        *(
            np.bincount(chosen, minlength=len(pool.systems)).tolist()
            for chosen in (system, system[lacking], system[alone])
        ),
        strict=True,
    )
    return {
        "depth": book.study.settings.pool_depth,
        "retrieved": len(pair),
        "reuse": 1 - pool.pairs.height / len(pair),
        "deltas": [
            SystemDelta(name, name not in known, *own)
            for name, own in zip(pool.systems, counts, strict=True)
        ],
    }


def _time(book: Gradebook, calls: int, usage: Usage) -> dict[str, Any]:
    settings = book.judge.settings
    if not calls:
        return {"estimate_seconds": 0, "time_basis": "no call is needed"}
    if settings.mode == "batch":
        return {"estimate_seconds": 86_400, "time_basis": "the most a batch may take"}
    minutes = {}
    if last := book.study.store.latest_json(area("jobs", book.ledger.checkpoint)):
        minutes["at the last run's speed"] = calls * last["seconds"] / last["calls"] / 60
    if settings.requests_per_minute or settings.tokens_per_minute:
        minutes["at the study's limits"] = max(
            calls / (settings.requests_per_minute or math.inf),
            (usage.input + usage.output) / (settings.tokens_per_minute or math.inf),
        )
    assumed = settings.offered.calls_per_minute
    minutes = minutes or {f"assuming {assumed:,} calls a minute": calls / assumed}
    basis = max(minutes, key=minutes.__getitem__)
    return {"estimate_seconds": 60 * minutes[basis], "time_basis": basis}


def _notes(judge: Judge, estimate_usd: float | None, budget: float | None) -> list[str]:
    notes = []
    if retirement := models.retirement(judge.pin.snapshot, judge.retires):
        notes.append(retirement)
    if estimate_usd is None:
        notes.append(price_needed(judge))
    elif budget is not None and estimate_usd > budget:
        notes.append(f"The estimate is above budget_usd = {budget:g}, so a run will stop there.")
    return notes


def price_needed(judge: Judge) -> str:
    return (
        f"The price of {judge.pin.snapshot} is not known. Under [judges.{judge.name}], give the "
        "dollars for a million tokens: price = { input = 2, output = 8 }."
    )
