"""The grades of a model, which are bought once and kept in the store under its checkpoint."""

import polars as pl

from evalcluster.grading.judge_grades import JudgeGrades, no_grade_for
from evalcluster.grading.pair_status import IS_GIVEN_UP, IS_REPEAT, IS_UNGRADED, MOST_FAILED_RUNS
from evalcluster.judges.judge import Judge
from evalcluster.matching import Lookup, keys_of, repeats
from evalcluster.pool import Pool
from evalcluster.store.judgments import StoredJudgments, pair_keys
from evalcluster.store.schema import HASHES
from evalcluster.workspace.pool_source import PoolNeed
from evalcluster.workspace.workspace import Workspace


class ModelGrades(JudgeGrades):
    """A model's grades, looked up in the store by the hashes of each pair's texts."""

    def __init__(self, workspace: Workspace, judge: Judge, prefix: str = "") -> None:
        """With a `prefix`, grades are read and written under that folder of the store."""
        super().__init__(workspace, judge)
        self.stored_judgments = StoredJudgments(workspace.store, judge.checkpoint.name, prefix)

    def repin(self, judge: Judge) -> None:
        """Takes the judge with a new pin, which may mean the grades of another checkpoint."""
        self.judge = judge
        before = self.stored_judgments
        if before.checkpoint != judge.checkpoint.name:
            self.stored_judgments = StoredJudgments(
                before.store, judge.checkpoint.name, before.prefix
            )

    @property
    def identity(self) -> str:
        return self.judge.checkpoint.name

    @property
    def pinned_checkpoint(self) -> str | None:
        return self.judge.checkpoint.name if self.judge.pinned else None

    @property
    def covers_query(self) -> pl.Expr:
        return pl.col("query_id").is_not_null()  # true of every pair

    def pool(self, need: PoolNeed = PoolNeed.HASHES_OR_SAVED) -> Pool:
        return self.workspace.pool(need)

    def pair_status(self, pairs: pl.DataFrame) -> pl.DataFrame:
        keys = self.workspace.pair_keys.of(pairs)
        stored = self.stored_judgments
        return pairs.with_columns(*stored.grades(keys), *stored.failures(keys), keys["repeat"])

    def cost_of(self, pairs: pl.DataFrame) -> float | None:
        return total_cost(self.stored_judgments.costs(), pairs)

    def reasonings(self, pairs: pl.DataFrame) -> list[str | None]:
        if pairs.is_empty():
            return []
        rows = self.stored_judgments.rows(["reasoning"], pairs.select(HASHES))
        return rows["reasoning"].to_list()

    def why_incomplete(
        self, pair_status: pl.DataFrame, *, settled: bool = True, command: str = "run"
    ) -> str | None:
        ungraded = pair_status.filter(IS_UNGRADED)
        problem = no_grade_for(ungraded.height)
        if ungraded.filter(~IS_GIVEN_UP).height:
            return f"{problem}. `evalcluster {command}` judges only those."
        if not settled:
            return (
                f"{problem} after {MOST_FAILED_RUNS} runs, and that could change which systems are "
                f"best. `evalcluster {command} --retry-failed` tries again."
            )
        return None

    def _was_judged_by(self, job: str | None) -> pl.Expr:
        return pl.col("job").eq_missing(job) & ~IS_REPEAT


def total_cost(costs: pl.DataFrame, pairs: pl.DataFrame) -> float | None:
    """Adds up the cost of these pairs' rows, or returns None if a grade's cost is unknown.

    `costs` is as `StoredJudgments.costs` returns it, so a row may come twice.
    """
    rows = costs.filter(Lookup(pair_keys(pairs)).find(costs["key"].to_numpy()) >= 0)
    if rows.filter("is_grade")["cost_usd"].has_nulls():  # a failure may well have cost nothing
        return None
    return float(rows["cost_usd"].filter(~repeats(keys_of(rows["id"]))).sum())
