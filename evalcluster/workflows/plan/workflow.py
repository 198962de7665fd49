"""Works out the pool, delta, reuse, cost and time, with nothing spent."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from evalcluster.errors import SetupError
from evalcluster.grading.estimate import estimate_cost, estimate_delta, expected_cost
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.model_grades import ModelGrades
from evalcluster.grading.open_grades import open_grades
from evalcluster.grading.pair_status import IS_GIVEN_UP
from evalcluster.grading.results import Estimate, PoolCounts
from evalcluster.inputs.notes import sentences
from evalcluster.judges.judge import Judge
from evalcluster.pool import Pool
from evalcluster.results.base import fields_of
from evalcluster.settings.providers import JudgeKind
from evalcluster.workflows.plan.result import Plan, PriceOption, SystemDelta
from evalcluster.workspace.pool_source import PoolNeed
from evalcluster.workspace.workspace import Workspace


def plan(workspace: Workspace, judge: str | None, retry_failed: bool) -> Plan:
    """Returns one judge's plan, with the prices of the other ways to have the pool judged."""
    grades = open_grades(workspace, judge)
    planned = plan_for(grades, retry_failed)
    if not isinstance(grades, ModelGrades):
        return planned
    pairs = workspace.pool(PoolNeed.TEXTS).pairs
    options = [_price_option(grades.judge, planned, is_current=True)]
    for other in _other_judges(workspace, grades.judge):
        other_estimate = estimate_cost(ModelGrades(workspace, other), pairs, retry_failed)
        options.append(_price_option(other, other_estimate, is_current=False))
    return replace(planned, options=options)


def plan_for(grades: JudgeGrades, retry_failed: bool) -> Plan:
    """Returns a judge's plan with no other options, which is what `run` shows before it spends."""
    if isinstance(grades, ModelGrades):
        return _model_plan(grades, retry_failed)
    return _labels_plan(grades)


def _model_plan(grades: ModelGrades, retry_failed: bool) -> Plan:
    workspace = grades.workspace
    pool = workspace.pool(PoolNeed.TEXTS)
    snapshot = workspace.records.snapshot()
    known_systems = snapshot["pool"]["systems"] if snapshot else []
    pair_status = grades.pair_status(pool.pairs)
    call_sizes = workspace.pool_source.texts().call_sizes(pool.pairs, grades.judge)
    delta = estimate_delta(grades, pair_status, call_sizes, retry_failed)
    # A pair that failed is pending again, unless it is given up.
    coverage = grades.coverage(pair_status, failed=IS_GIVEN_UP & (not retry_failed))

    def cost_if_judged(times: pl.Series) -> float | None:
        """Returns the cost of judging each pair so many times."""
        return expected_cost(grades.judge, call_sizes.select((pl.all() * times).sum()))

    times_retrieved = np.zeros(call_sizes.height, np.int32)
    # np.bincount would copy the pairs to a wider type first.
    np.add.at(times_retrieved, pool.ranks["pair"].to_numpy(), np.int32(1))
    return Plan(
        **fields_of(delta, coverage),
        depth=workspace.settings.pool_depth,
        retrieved=pool.ranks.height,
        reuse=reuse_of(pool),
        deltas=_system_deltas(pool, pair_status["grade"].is_null(), known_systems),
        pool_usd=cost_if_judged(~pair_status["repeat"]),
        apart_usd=cost_if_judged(pl.Series(times_retrieved)),
        notes=sentences(pool.notes) + delta.notes,
    )


def _labels_plan(grades: JudgeGrades) -> Plan:
    """Returns a free plan in which the labelled pairs are pending, and the others have failed."""
    pool = grades.pool()
    pair_status = grades.pair_status(pool.pairs)
    pair_count = pair_status.height
    unlabelled = pair_status["grade"].null_count()
    counts = PoolCounts(
        pairs=pair_count, reused=0, judged=0, failed=unlabelled, pending=pair_count - unlabelled
    )
    coverage = replace(grades.coverage(pair_status), pool=counts)
    every_pair = pl.repeat(True, pair_count, eager=True)
    return Plan(
        **fields_of(estimate_cost(grades, pool.pairs), coverage),
        depth=grades.workspace.settings.pool_depth,
        retrieved=pool.ranks.height,
        reuse=reuse_of(pool),
        deltas=_system_deltas(pool, every_pair, pool.systems),
        pool_usd=0.0,
        apart_usd=0.0,
        notes=sentences(pool.notes),
    )


def reuse_of(pool: Pool) -> float:
    """Returns the share of all retrieved results that need no judgment of their own."""
    return 1 - pool.pairs.height / pool.ranks.height


def _system_deltas(
    pool: Pool, is_ungraded: pl.Series, known_systems: Collection[str]
) -> list[SystemDelta]:
    """Counts each system's results: all, those with no grade, and those of them it alone has."""
    system_of_result = pool.ranks["system"].to_numpy()
    pair_of_result = pool.ranks["pair"].to_numpy()
    ungraded = np.flatnonzero(is_ungraded.to_numpy().take(pair_of_result))
    ungraded_pairs = pair_of_result[ungraded]
    unique = ungraded[np.bincount(ungraded_pairs)[ungraded_pairs] == 1]
    retrieved_counts, ungraded_counts, unique_counts = (
        np.bincount(systems, minlength=len(pool.systems)).tolist()
        for systems in (system_of_result, system_of_result[ungraded], system_of_result[unique])
    )
    return [
        SystemDelta(
            name=name,
            new=name not in known_systems,
            retrieved=retrieved_counts[system],
            delta=ungraded_counts[system],
            alone=unique_counts[system],
        )
        for system, name in enumerate(pool.systems)
    ]


def _other_judges(workspace: Workspace, planned: Judge) -> Iterator[Judge]:
    """Yields the study's other models, and each that gives reasoning also without it."""
    yield from _without_reasoning(planned)
    for name, settings in workspace.settings.judges.items():
        if name != planned.name and settings.kind is not JudgeKind.LABELS:
            with suppress(SetupError):  # a fault in another judge shows when that one is used
                judge = workspace.judge(name)
                yield judge
                yield from _without_reasoning(judge)


def _without_reasoning(judge: Judge) -> Iterator[Judge]:
    if _gives_reasoning(judge):
        yield replace(judge, settings=judge.settings.model_copy(update={"reasoning": False}))


def _gives_reasoning(judge: Judge) -> bool:
    return judge.is_llm and judge.settings.reasoning


def _price_option(judge: Judge, delta: Estimate, *, is_current: bool) -> PriceOption:
    return PriceOption(
        judge=judge.name,
        reasoning=_gives_reasoning(judge),
        current=is_current,
        calls=delta.calls,
        online_usd=delta.online_usd,
        batch_usd=delta.batch_usd,
    )
