"""Estimates what judging some pairs would cost, and how long it would take. Spends nothing."""

import math
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.model_grades import ModelGrades
from evalcluster.grading.pair_status import to_buy
from evalcluster.grading.results import Estimate
from evalcluster.judges import models
from evalcluster.judges.estimate import expected_usage
from evalcluster.judges.judge import Judge
from evalcluster.judges.prices import BATCH_PRICE_FACTOR, Usage
from evalcluster.pool import Pool
from evalcluster.store.store import area


class _Duration(NamedTuple):
    seconds: float
    basis: str  # what the figure rests on, in words


_NO_CALLS = _Duration(0, "no call is needed")
_BATCH_DEADLINE = _Duration(24 * 60 * 60, "the most a batch may take")


def estimate_cost(
    grades: JudgeGrades, pairs: pl.DataFrame, retry_failed: bool = False, is_ceiling: bool = False
) -> Estimate:
    """Returns what it would take to grade those of the pairs that have no grade.

    `is_ceiling` says that the command is likely to buy only some of them.
    """
    if not isinstance(grades, ModelGrades):
        return _free(grades.judge)
    call_sizes = grades.workspace.pool_source.texts().call_sizes(pairs, grades.judge)
    return estimate_delta(grades, grades.pair_status(pairs), call_sizes, retry_failed, is_ceiling)


def estimate_missing(grades: ModelGrades, pool: Pool, pair_status: pl.DataFrame) -> Estimate:
    """Returns the estimate for every pair with no grade, reading the corpus only if it must."""
    delta = pair_status.filter(to_buy(retry_failed=True))
    call_sizes = grades.workspace.pool_source.texts_of(pool, delta).call_sizes(delta, grades.judge)
    return estimate_delta(grades, delta, call_sizes, retry_failed=True)


def estimate_delta(
    grades: ModelGrades,
    pair_status: pl.DataFrame,
    call_sizes: pl.DataFrame,
    retry_failed: bool,
    is_ceiling: bool = False,
) -> Estimate:
    """Returns the same as `estimate_cost`, for pairs whose status and call sizes are known."""
    is_wanted = pair_status.select(to_buy(retry_failed)).to_series()
    is_in_batch = grades.stored_judgments.are_in_batches(pair_status)
    result = _estimate_calls(grades, call_sizes.filter(is_wanted & ~is_in_batch), is_ceiling)
    if already_sent := (is_wanted & is_in_batch).sum():
        note = f"{already_sent:,} pairs in open batches are not priced again."
        return replace(result, notes=[note, *result.notes])
    return result


def full_price(grades: JudgeGrades, pool: Pool, pairs: pl.DataFrame) -> float | None:
    """Returns the expected cost of judging these pairs, whether or not they have grades."""
    if not isinstance(grades, ModelGrades) or pairs.is_empty():
        return 0.0
    texts = grades.workspace.pool_source.texts_of(pool, pairs)
    return expected_cost(grades.judge, texts.call_sizes(pairs, grades.judge))


def expected_cost(judge: Judge, call_sizes: pl.DataFrame, mode: str | None = None) -> float | None:
    """Returns the dollars for these calls in `mode`, or in the judge's own; None with no price."""
    if call_sizes.is_empty():
        return 0.0
    cost = judge.cost(expected_usage(call_sizes, judge))
    if cost is not None and (mode or judge.settings.mode) == "batch":
        return cost * BATCH_PRICE_FACTOR
    return cost


def price_needed(judge: Judge) -> str:
    """Returns the message that asks for a price, for a model that has no listed one."""
    return (
        f"The price of {judge.pin.snapshot} is not known. Under [judges.{judge.name}], give the "
        "dollars for a million tokens: price = { input = 2, output = 8 }."
    )


def _free(judge: Judge) -> Estimate:
    """Returns the estimate for a judge that makes no calls."""
    return Estimate(
        judge=judge.name,
        calls=0,
        input_tokens=0,
        output_tokens=0,
        estimate_usd=0.0,
        online_usd=0.0,
        batch_usd=None,
        estimate_seconds=_NO_CALLS.seconds,
        time_basis=_NO_CALLS.basis,
    )


def _estimate_calls(grades: ModelGrades, call_sizes: pl.DataFrame, is_ceiling: bool) -> Estimate:
    judge = grades.judge
    calls = int(call_sizes["calls"].sum())
    usage = expected_usage(call_sizes, judge)
    cost = expected_cost(judge, call_sizes)
    has_batches = judge.settings.provider_spec.has_batches
    duration = _duration(grades, calls, usage)
    # A ceiling above the budget is no cause for a warning, since the command may stop well short.
    budget = None if is_ceiling else grades.workspace.settings.budget_usd
    return Estimate(
        judge=judge.name,
        calls=calls,
        input_tokens=usage.input,
        output_tokens=usage.output,
        estimate_usd=cost,
        online_usd=expected_cost(judge, call_sizes, "online"),
        batch_usd=expected_cost(judge, call_sizes, "batch") if has_batches else None,
        estimate_seconds=duration.seconds,
        time_basis=duration.basis,
        is_ceiling=is_ceiling,
        notes=_notes(judge, cost, budget),
    )


def _duration(grades: ModelGrades, calls: int, usage: Usage) -> _Duration:
    """Returns the longer of the times that the last run's speed and the study's limits imply."""
    settings = grades.judge.settings
    if not calls:
        return _NO_CALLS
    if settings.mode == "batch":
        return _BATCH_DEADLINE
    minutes_by_basis = {}
    last_job = grades.workspace.store.latest_json(area("jobs", grades.stored_judgments.checkpoint))
    if last_job:
        minutes = calls * last_job["seconds"] / last_job["calls"] / 60
        minutes_by_basis["at the last run's speed"] = minutes
    if settings.requests_per_minute or settings.tokens_per_minute:
        minutes_by_basis["at the study's limits"] = max(
            calls / (settings.requests_per_minute or math.inf),
            (usage.input + usage.output) / (settings.tokens_per_minute or math.inf),
        )
    if not minutes_by_basis:
        assumed = settings.provider_spec.calls_per_minute
        minutes_by_basis[f"assuming {assumed:,} calls a minute"] = calls / assumed
    basis, minutes = max(minutes_by_basis.items(), key=lambda item: item[1])
    return _Duration(60 * minutes, basis)


def _notes(judge: Judge, cost: float | None, budget: float | None) -> list[str]:
    notes = []
    if retirement := models.retirement_note(judge.pin.snapshot, judge.retires):
        notes.append(retirement)
    if cost is None:
        notes.append(price_needed(judge))
    elif budget is not None and cost > budget:
        notes.append(f"The estimate is above budget_usd = {budget:g}, so a run will stop there.")
    return notes
