"""How the pool grew, and what each judge was paid for it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from evalcluster.grading.judge_grades import JudgeGrades, dollars
from evalcluster.store.judgments import pair_keys
from evalcluster.store.parts import PartReader
from evalcluster.store.schema import HASHES, JUDGMENTS
from evalcluster.store.store import RESCORES
from evalcluster.workflows.report.findings.ranking import ScoredStudy


@dataclass(frozen=True)
class Step:
    """The study once this system was in it."""

    system: str
    added: int  # pairs that no earlier system had
    pool: int
    retrieved: int


@dataclass(frozen=True)
class Spend:
    judge: str
    model: str
    graded: int
    judging_usd: float | None  # None when the price was not known
    rescores_usd: float | None


def growth(found: ScoredStudy) -> list[Step]:
    """In the order in which the store first saw each system, and then by name."""
    pool, snapshots = found.pool, found.judge_grades.workspace.records.snapshots()
    seen = [name for snapshot in snapshots for name in snapshot["pool"]["systems"]]
    names = [name for name in dict.fromkeys([*seen, *pool.systems]) if name in pool.systems]
    turns = np.array([names.index(name) for name in pool.systems])[pool.ranks["system"].to_numpy()]
    first = np.full(pool.pairs.height, len(names))
    np.minimum.at(first, pool.ranks["pair"].to_numpy(), turns)
    added, retrieved = (np.bincount(own, minlength=len(names)) for own in (first, turns))
    columns = (added.tolist(), added.cumsum().tolist(), retrieved.cumsum().tolist())
    return [Step(*row) for row in zip(names, *columns, strict=True)]


def spend(judge_grades: JudgeGrades, pair_status: pl.DataFrame) -> Spend:
    """On these pairs alone, whatever else the store holds."""
    store = judge_grades.workspace.store
    folders = {entry.key.rpartition("/")[0] for entry in store.folder.list(RESCORES)}
    rescores = [
        PartReader(store.folder, folder, JUDGMENTS, ["id", *HASHES, "cost_usd"])
        .new_rows(each=lambda rows: rows.with_columns(key=pair_keys(rows)))
        .with_columns(is_grade="/judgments/" in folder)
        for folder in sorted(folders)
        if folder.endswith(f"/checkpoint={judge_grades.identity}")
    ]
    return Spend(
        judge=judge_grades.judge.name,
        model=judge_grades.judge.pin.snapshot,
        graded=pair_status.filter(~pl.col("repeat"))["grade"].count(),
        judging_usd=judge_grades.paid(pair_status),
        rescores_usd=dollars(pl.concat(rescores), pair_status) if rescores else 0.0,
    )
