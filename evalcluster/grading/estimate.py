"""Pool, delta, reuse, cost and time, with nothing spent."""

import math
from dataclasses import replace
from typing import Any

import polars as pl

from evalcluster.grading.judge_grades import JudgeGrades, to_buy
from evalcluster.grading.results import Estimate
from evalcluster.judges import models
from evalcluster.judges.estimate import expected_usage
from evalcluster.judges.judge import Judge
from evalcluster.judges.prices import BATCH_SHARE, Usage
from evalcluster.pool import Pool
from evalcluster.store.store import area


def estimate(
    judge_grades: JudgeGrades,
    pairs: pl.DataFrame,
    retry_failed: bool = False,
    is_ceiling: bool = False,
) -> Estimate:
    """`is_ceiling` says that only some of the pairs are likely to be bought."""
    if judge_grades.is_labels:
        return _estimate(judge_grades, pl.DataFrame({"calls": [0], "input_tokens": [0]}).clear())
    sizes = judge_grades.workspace.texts.estimates(pairs, judge_grades.judge)
    return estimate_delta(
        judge_grades, judge_grades.pair_status(pairs), sizes, retry_failed, is_ceiling
    )


def estimate_at_hand(judge_grades: JudgeGrades, pool: Pool, pair_status: pl.DataFrame) -> Estimate:
    """For all that a standing lacks, from the store's texts if they will do."""
    delta = pair_status.filter(to_buy(retry_failed=True))
    sizes = judge_grades.workspace.texts_for(pool, delta).estimates(delta, judge_grades.judge)
    return estimate_delta(judge_grades, delta, sizes, retry_failed=True)


def dollars_for(judge_grades: JudgeGrades, pool: Pool, pairs: pl.DataFrame) -> float | None:
    """Whether or not they are judged already."""
    if judge_grades.is_labels or pairs.is_empty():
        return 0.0
    return expected_cost(
        judge_grades.judge,
        judge_grades.workspace.texts_for(pool, pairs).estimates(pairs, judge_grades.judge),
    )


def estimate_delta(
    judge_grades: JudgeGrades,
    pair_status: pl.DataFrame,
    sizes: pl.DataFrame,
    retry_failed: bool,
    is_ceiling: bool = False,
) -> Estimate:
    is_wanted, is_sent = (
        pair_status.select(to_buy(retry_failed)).to_series(),
        judge_grades.stored_judgments.are_in_batches(pair_status),
    )
    found = _estimate(judge_grades, sizes.filter(is_wanted & ~is_sent), is_ceiling)
    sent = (is_wanted & is_sent).sum()
    note = f"{sent:,} pairs in open batches are not priced again."
    return replace(found, notes=[note] * bool(sent) + found.notes)


def expected_cost(judge: Judge, pairs: pl.DataFrame, mode: str | None = None) -> float | None:
    cost = 0.0 if pairs.is_empty() else judge.cost(expected_usage(pairs, judge))
    return cost and cost * (BATCH_SHARE if (mode or judge.settings.mode) == "batch" else 1)


def _estimate(judge_grades: JudgeGrades, delta: pl.DataFrame, is_ceiling: bool = False) -> Estimate:
    judge, calls = judge_grades.judge, int(delta["calls"].sum())
    usage, dollars = expected_usage(delta, judge), expected_cost(judge, delta)
    return Estimate(
        judge=judge.name,
        calls=calls,
        input_tokens=usage.input,
        output_tokens=usage.output,
        estimate_usd=dollars,
        online_usd=expected_cost(judge, delta, "online"),
        batch_usd=expected_cost(judge, delta, "batch")
        if judge.settings.provider_spec.has_batches
        else None,
        is_ceiling=is_ceiling,
        notes=_notes(
            judge, dollars, None if is_ceiling else judge_grades.workspace.settings.budget_usd
        ),
        **_time(judge_grades, calls, usage),
    )


def _time(judge_grades: JudgeGrades, calls: int, usage: Usage) -> dict[str, Any]:
    settings = judge_grades.judge.settings
    if not calls:
        return {"estimate_seconds": 0, "time_basis": "no call is needed"}
    if settings.mode == "batch":
        return {"estimate_seconds": 86_400, "time_basis": "the most a batch may take"}
    minutes = {}
    if last := judge_grades.workspace.store.latest_json(
        area("jobs", judge_grades.stored_judgments.checkpoint)
    ):
        minutes["at the last run's speed"] = calls * last["seconds"] / last["calls"] / 60
    if settings.requests_per_minute or settings.tokens_per_minute:
        minutes["at the study's limits"] = max(
            calls / (settings.requests_per_minute or math.inf),
            (usage.input + usage.output) / (settings.tokens_per_minute or math.inf),
        )
    assumed = settings.provider_spec.calls_per_minute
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
