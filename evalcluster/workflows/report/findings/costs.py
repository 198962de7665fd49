"""Works out how the pool grew, and what each judge was paid for it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from evalcluster.grading.model_grades import ModelGrades, total_cost
from evalcluster.grading.pair_status import IS_REPEAT
from evalcluster.store.judgments import pair_keys
from evalcluster.store.parts import PartReader
from evalcluster.store.schema import HASHES, JUDGMENTS
from evalcluster.store.store import RESCORES
from evalcluster.workflows.report.findings.scored_study import ScoredStudy


@dataclass(frozen=True)
class GrowthStep:
    """The size of the study once one more system was in it."""

    system: str
    added: int  # pairs that no earlier system had
    pool: int
    retrieved: int


@dataclass(frozen=True)
class JudgeCost:
    """What one judge was paid for the pool's pairs. An amount is None if the price was unknown."""

    judge: str
    model: str
    graded: int
    judging_usd: float | None
    rescores_usd: float | None  # in drift checks


def pool_growth(study: ScoredStudy) -> list[GrowthStep]:
    """Returns a step for each system, in the order in which the store first saw them.

    Systems that came together, or that the store has not seen, go by name.
    """
    pool = study.pool
    snapshots = study.grades.workspace.records.snapshots()
    seen = [name for snapshot in snapshots for name in snapshot["pool"]["systems"]]
    names = [name for name in dict.fromkeys([*seen, *pool.systems]) if name in pool.systems]
    step_of_system = np.array([names.index(name) for name in pool.systems])
    step_of_result = step_of_system[pool.ranks["system"].to_numpy()]
    first_step_of_pair = np.full(pool.pairs.height, len(names))
    np.minimum.at(first_step_of_pair, pool.ranks["pair"].to_numpy(), step_of_result)

    added = np.bincount(first_step_of_pair, minlength=len(names))
    pooled = added.cumsum()
    retrieved = np.bincount(step_of_result, minlength=len(names)).cumsum()
    return [
        GrowthStep(name, int(added[step]), int(pooled[step]), int(retrieved[step]))
        for step, name in enumerate(names)
    ]


def judge_cost(grades: ModelGrades, pair_status: pl.DataFrame) -> JudgeCost:
    """Returns what was paid for these pairs alone, whatever else the store holds."""
    return JudgeCost(
        judge=grades.judge.name,
        model=grades.judge.pin.snapshot,
        graded=pair_status.filter(~IS_REPEAT)["grade"].count(),
        judging_usd=grades.cost_of(pair_status),
        rescores_usd=_rescores_cost(grades, pair_status),
    )


def _rescores_cost(grades: ModelGrades, pairs: pl.DataFrame) -> float | None:
    store_folder = grades.workspace.store.folder
    folders = {entry.key.rpartition("/")[0] for entry in store_folder.list(RESCORES)}
    costs = []
    for folder in sorted(folders):
        if folder.endswith(f"/checkpoint={grades.identity}"):
            reader = PartReader(store_folder, folder, JUDGMENTS, ["id", *HASHES, "cost_usd"])
            rows = reader.new_rows(transform=lambda part: part.with_columns(key=pair_keys(part)))
            costs.append(rows.with_columns(is_grade="/judgments/" in folder))
    return total_cost(pl.concat(costs), pairs) if costs else 0.0
