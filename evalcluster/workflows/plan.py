"""Pool, delta, reuse, cost and time, with nothing spent."""

import math
from typing import Any

import numpy as np
import polars as pl

from evalcluster.judges import estimate, models
from evalcluster.judges.judge import Judge
from evalcluster.judges.prices import BATCH_SHARE, Usage
from evalcluster.pool import Pool
from evalcluster.results import Plan, PoolCounts, SystemDelta
from evalcluster.store.store import area
from evalcluster.workflows.gradebook import TRIES, Gradebook, to_buy

_ASSUMED_PER_MINUTE = {"local": 2_000, "vllm": 1_200, "openai": 500, "anthropic": 500}


def plan(book: Gradebook, retry_failed: bool = False) -> Plan:
    study, judge = book.study, book.judge
    if book.is_labels:
        return _for_labels(book)
    texts = study.texts
    pairs = estimate.with_estimates(
        book.standing(texts.pool.pairs), texts.queries, texts.documents, judge
    )
    delta = pairs.filter(to_buy(retry_failed))
    usage, calls = estimate.expected_usage(delta, judge), int(delta["calls"].sum())
    each_retrieval = pairs.select("calls", "input_tokens")[texts.pool.ranks["pair"]]
    share = BATCH_SHARE if judge.settings.mode == "batch" else 1

    def dollars(rows: pl.DataFrame, share: float) -> float | None:
        cost = judge.cost(estimate.expected_usage(rows, judge))
        return 0.0 if rows.is_empty() else cost and cost * share

    snapshot = study.records.snapshot()
    given_up = (pl.col("runs") >= TRIES) & (not retry_failed)
    estimate_usd = dollars(delta, share)
    return Plan(
        **book.coverage(pairs, given_up, job=""),
        **_shape(book, texts.pool, pairs, snapshot["pool"]["systems"] if snapshot else []),
        **_time(book, calls, usage),
        calls=calls,
        input_tokens=usage.input,
        output_tokens=usage.output,
        estimate_usd=estimate_usd,
        online_usd=dollars(delta, 1),
        batch_usd=dollars(delta, BATCH_SHARE) if judge.is_hosted else None,
        pool_usd=dollars(pairs.filter(~pl.col("repeat")), share),
        apart_usd=dollars(each_retrieval, share),
        notes=texts.pool.notes + _notes(judge, estimate_usd, study.settings.budget_usd),
    )


def _for_labels(book: Gradebook) -> Plan:
    pool = book.study.pool
    standing = book.standing(pool.pairs)
    lacking = standing["grade"].null_count()
    counts = PoolCounts(standing.height, 0, 0, lacking, standing.height - lacking)
    free = dict.fromkeys(("estimate_usd", "online_usd", "pool_usd", "apart_usd"), 0.0)
    fields: dict[str, Any] = book.coverage(standing, pl.lit(True), None) | free | {"pool": counts}
    return Plan(
        **fields,
        **_shape(book, pool, standing.with_columns(grade=None), pool.systems),
        calls=0,
        input_tokens=0,
        output_tokens=0,
        batch_usd=None,
        estimate_seconds=0,
        time_basis="labels are looked up",
        notes=pool.notes,
    )


def _shape(book: Gradebook, pool: Pool, standing: pl.DataFrame, known: list[str]) -> dict[str, Any]:
    system, pair = pool.ranks["system"].to_numpy(), pool.ranks["pair"].to_numpy()
    ungraded = standing["grade"].is_null().to_numpy()
    alone = ungraded & (np.bincount(pair) == 1)
    counts = zip(
        *(
            np.bincount(chosen, minlength=len(pool.systems)).tolist()
            for chosen in (system, system[ungraded[pair]], system[alone[pair]])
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
    if settings.mode == "batch":
        return {"estimate_seconds": 86_400 * bool(calls), "time_basis": "the most a batch may take"}
    minutes = {}
    if last := book.study.store.latest_json(area("jobs", book.ledger.checkpoint)):
        minutes["at the last run's speed"] = calls * last["seconds"] / last["calls"] / 60
    if settings.requests_per_minute or settings.tokens_per_minute:
        minutes["at the study's limits"] = max(
            calls / (settings.requests_per_minute or math.inf),
            (usage.input + usage.output) / (settings.tokens_per_minute or math.inf),
        )
    assumed = _ASSUMED_PER_MINUTE[settings.provider]
    minutes = minutes or {f"assuming {assumed:,} calls a minute": calls / assumed}
    basis = max(minutes, key=minutes.__getitem__)
    return {"estimate_seconds": 60 * minutes[basis], "time_basis": basis}


def _notes(judge: Judge, estimate_usd: float | None, budget: float | None) -> list[str]:
    notes = []
    if judge.is_hosted and (retirement := models.retirement(judge.pin.snapshot)):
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
