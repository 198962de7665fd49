"""Where each pair of a pool stands with one judge."""

from functools import cached_property
from typing import Any

import polars as pl

from evalcluster.errors import SetupError, counted
from evalcluster.grading.label_lookup import look_up
from evalcluster.grading.results import Failure, PoolCounts
from evalcluster.inputs.formats.sheet import is_sheet
from evalcluster.inputs.sources import Source
from evalcluster.judges.judge import Judge
from evalcluster.matching import Lookup, keys_of, repeats
from evalcluster.pool import IDS, Pool
from evalcluster.settings.providers import JudgeKind
from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Bounds, Floats
from evalcluster.store.judgments import StoredJudgments, pair_keys
from evalcluster.store.schema import HASHES
from evalcluster.workspace.workspace import Workspace

TRIES = 3  # runs in which a pair may fail before it takes --retry-failed
_LISTED = 20

_UNGRADED = pl.col("grade").is_null()


class JudgeGrades:
    def __init__(self, workspace: Workspace, judge: Judge, prefix: str = "") -> None:
        self.workspace, self._prefix = workspace, prefix
        self.is_labels = judge.settings.kind is JudgeKind.LABELS
        self.metrics = workspace.settings.parsed_metrics  # the deciding one first
        self.use(judge)

    def use(self, judge: Judge) -> None:
        """Takes the judge as newly pinned."""
        known = getattr(self, "ledger", None)
        self.judge = judge
        if not self.is_labels and not (known and known.checkpoint == judge.checkpoint.name):
            self.stored_judgments = StoredJudgments(
                self.workspace.store, judge.checkpoint.name, self._prefix
            )

    @property
    def identity(self) -> str:
        return f"labels {self.judge.name}" if self.is_labels else self.judge.checkpoint.name

    @cached_property
    def _labels(self) -> tuple[Source, pl.DataFrame]:
        source = self.workspace.locate(self.judge.settings.path or "")
        return source, self.workspace.labels(source)

    @cached_property
    def labelled_queries(self) -> set[str]:
        return set(self._labels[1]["query_id"].unique())

    @property
    def covers_query(self) -> pl.Expr:
        """`missing` fills gaps within a query; it cannot speak for a query that nobody labelled."""
        if self.is_labels:
            return pl.col("query_id").is_in(list(self.labelled_queries))
        return pl.col("query_id").is_not_null()

    def pool_to_judge(self) -> Pool:
        """From the files, since a model needs the texts."""
        return self.workspace.pool if self.is_labels else self.workspace.texts.pool

    def pool(self) -> Pool:
        return self.workspace.pool if self.is_labels else self.workspace.hashed_pool()

    def pair_status(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Adds `grade` and its `job`; whether the text is a `repeat`; and what has failed."""
        if self.is_labels:
            path = self.judge.settings.path or ""
            return pairs.with_columns(grade=look_up(self.judge, *self._labels, pairs)).with_columns(
                job=pl.lit(None, pl.Categorical),
                repeat=False,
                runs=pl.lit(1),
                failed_now=True,
                kind=pl.lit("unlabelled"),
                message=pl.lit(f"Not in {path}."),
            )
        own = self.workspace.keyed(pairs)
        return pairs.with_columns(
            *self.stored_judgments.grades(own), *self.stored_judgments.failures(own), own["repeat"]
        )

    def require_grades(self, pair_status: pl.DataFrame) -> None:
        if pair_status["grade"].null_count() == pair_status.height:
            raise SetupError(
                f"The judge {self.judge.name} has graded none of this pool. Run `evalcluster run`."
            )

    @property
    def scale(self) -> tuple[int, int]:
        """The grade from which a document is relevant, and the highest."""
        return self.judge.relevant_from, self.judge.rubric.top_grade

    def bounds(self, pool: Pool, pair_status: pl.DataFrame) -> dict[Metric, Bounds]:
        rankings, grades = pool.rankings(), grades_of(pair_status)
        return {metric: metric.bounds(rankings, grades, *self.scale) for metric in self.metrics}

    def paid(self, pairs: pl.DataFrame) -> float | None:
        """For these pairs, by whichever command. None when the price was not known."""
        return 0.0 if self.is_labels else dollars(self.stored_judgments.costs(), pairs)

    def reasonings(self, pairs: pl.DataFrame) -> list[str | None]:
        if self.is_labels or pairs.is_empty():
            return [None] * pairs.height
        return self.stored_judgments.rows(["reasoning"], pairs.select(HASHES))[
            "reasoning"
        ].to_list()

    def coverage(
        self, pair_status: pl.DataFrame, failed: pl.Expr, job: str | None
    ) -> dict[str, Any]:
        """The fields of `Coverage`. Of the ungraded pairs, `failed` says which count as such."""
        failed = _UNGRADED & failed
        judged = ~_UNGRADED & (self.is_labels or pl.col("job").eq_missing(job) & ~pl.col("repeat"))
        pending = _UNGRADED & ~failed & ~pl.col("repeat")
        counts = pair_status.select(judged=judged.sum(), failed=failed.sum(), pending=pending.sum())
        reused = pair_status.height - sum(counts.row(0))
        listed = pair_status.filter(failed).head(_LISTED).select(*IDS, "kind", "message", "runs")
        named = not self.is_labels and self.judge.pinned
        return {
            "judge": self.judge.name,
            "checkpoint": self.judge.checkpoint.name if named else None,
            "pool": PoolCounts(pair_status.height, reused, *counts.row(0)),
            "failures": [Failure(*row) for row in listed.iter_rows()],
        }

    def unfinished(
        self, pair_status: pl.DataFrame, settled: bool = True, command: str = "run"
    ) -> str | None:
        """Why the result is incomplete, if it is, and the remedy."""
        ungraded = pair_status.filter(_UNGRADED)
        lack = f"{counted(ungraded.height, 'pair has', 'pairs have')} no grade"
        if self.is_labels and ungraded.height and is_sheet(self._labels[0]):
            return (
                f"{lack}. Fill in the blank cells of {self.judge.settings.path}. Systems added "
                "since it was written need a new sheet."
            )
        if self.is_labels and ungraded.height:
            return f"{lack}. Add labels, or set judges.{self.judge.name}.missing = 0."
        if ungraded.filter(pl.col("runs") < TRIES).height:
            return f"{lack}. `evalcluster {command}` judges only those."
        if not settled:
            return (
                f"{lack} after {TRIES} runs, and that could change which systems are best. "
                f"`evalcluster {command} --retry-failed` tries again."
            )
        return None


def grades_of(pair_status: pl.DataFrame) -> Floats:
    """NaN where there is none."""
    return pair_status["grade"].cast(pl.Float64).to_numpy()


def dollars(rows: pl.DataFrame, pairs: pl.DataFrame) -> float | None:
    """`rows` are as `Ledger.costs` gives them."""
    own = rows.filter(Lookup(pair_keys(pairs)).find(rows["key"].to_numpy()) >= 0)
    if own.filter("is_grade")["cost_usd"].has_nulls():  # a failure may well have cost nothing
        return None
    return float(own["cost_usd"].filter(~repeats(keys_of(own["id"]))).sum())


def is_open(retry_failed: bool) -> pl.Expr:
    """The pairs of a standing that have no grade and may be tried."""
    return _UNGRADED & ~pl.col("failed_now") & ((pl.col("runs") < TRIES) | retry_failed)


def to_buy(retry_failed: bool) -> pl.Expr:
    """The delta, within a standing: each text once."""
    return is_open(retry_failed) & ~pl.col("repeat")
