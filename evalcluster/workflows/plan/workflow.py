"""Works out the pool, delta, reuse, cost and time, with nothing spent."""

from typing import Any

import numpy as np
import polars as pl

from evalcluster.grading.estimate import (
    estimate,
    estimate_delta,
    expected_cost,
)
from evalcluster.grading.judge_grades import TRIES, JudgeGrades
from evalcluster.grading.results import PoolCounts
from evalcluster.inputs.notes import sentences
from evalcluster.pool import Pool
from evalcluster.results.base import combined
from evalcluster.workflows.plan.result import Plan, SystemDelta


def plan(judge_grades: JudgeGrades, retry_failed: bool = False) -> Plan:
    if judge_grades.is_labels:
        return _for_labels(judge_grades)
    pool, snapshot = judge_grades.workspace.texts.pool, judge_grades.workspace.records.snapshot()
    pair_status, sizes = (
        judge_grades.pair_status(pool.pairs),
        judge_grades.workspace.texts.estimates(pool.pairs, judge_grades.judge),
    )
    delta = estimate_delta(judge_grades, pair_status, sizes, retry_failed)
    retrievals = np.zeros(sizes.height, np.int32)
    np.add.at(retrievals, pool.ranks["pair"].to_numpy(), np.int32(1))  # bincount would copy them

    def dollars(times: pl.Series) -> float | None:
        return expected_cost(judge_grades.judge, sizes.select((pl.all() * times).sum()))

    given_up = (pl.col("runs") >= TRIES) & (not retry_failed)
    return combined(
        Plan,
        delta,
        **judge_grades.coverage(pair_status, given_up, job=""),
        **_shape(judge_grades, pool, pair_status, snapshot["pool"]["systems"] if snapshot else []),
        pool_usd=dollars(~pair_status["repeat"]),
        apart_usd=dollars(pl.Series(retrievals)),
        notes=sentences(pool.notes) + delta.notes,
    )


def _for_labels(judge_grades: JudgeGrades) -> Plan:
    pool = judge_grades.workspace.pool
    pair_status = judge_grades.pair_status(pool.pairs)
    lacking = pair_status["grade"].null_count()
    counts = PoolCounts(pair_status.height, 0, 0, lacking, pair_status.height - lacking)
    return combined(
        Plan,
        estimate(judge_grades, pool.pairs),
        **judge_grades.coverage(pair_status, pl.lit(True), None) | {"pool": counts},
        **_shape(judge_grades, pool, pair_status.with_columns(grade=None), pool.systems),
        pool_usd=0.0,
        apart_usd=0.0,
        notes=sentences(pool.notes),
    )


def _shape(
    judge_grades: JudgeGrades, pool: Pool, pair_status: pl.DataFrame, known: list[str]
) -> dict[str, Any]:
    system, pair = pool.ranks["system"].to_numpy(), pool.ranks["pair"].to_numpy()
    lacking = np.flatnonzero(pair_status["grade"].is_null().to_numpy().take(pair))
    alone = lacking[np.bincount(pair[lacking])[pair[lacking]] == 1]
    counts = zip(
        *(
            np.bincount(chosen, minlength=len(pool.systems)).tolist()
            for chosen in (system, system[lacking], system[alone])
        ),
        strict=True,
    )
    return {
        "depth": judge_grades.workspace.settings.pool_depth,
        "retrieved": len(pair),
        "reuse": 1 - pool.pairs.height / len(pair),
        "deltas": [
            SystemDelta(name, name not in known, *own)
            for name, own in zip(pool.systems, counts, strict=True)
        ],
    }
