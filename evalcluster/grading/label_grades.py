"""The grades of a `labels` judge, which are read from its file by id and never stored."""

from functools import cached_property

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.grading.judge_grades import JudgeGrades, no_grade_for
from evalcluster.inputs.formats.sheet import is_sheet
from evalcluster.inputs.labels import grades_by_id
from evalcluster.inputs.sources import Source
from evalcluster.matching import distinct
from evalcluster.pool import Pool
from evalcluster.workspace.pool_source import PoolNeed


class LabelGrades(JudgeGrades):
    """A file's grades. A pair that it lacks counts as failed, unless `missing` gives it a grade."""

    @property
    def path(self) -> str:
        """The file, as the study's settings spell it."""
        assert self.judge.settings.path  # the provider requires one
        return self.judge.settings.path

    @cached_property
    def source(self) -> Source:
        return self.workspace.locate(self.path)

    @property
    def is_sheet(self) -> bool:
        """Whether the file is a grading sheet from `calibrate`, whose blank cells are no grades."""
        return is_sheet(self.source)

    @cached_property
    def labels(self) -> pl.DataFrame:
        """The file's rows: line, query_id, doc_id and grade."""
        return self.workspace.labels(self.source)

    @cached_property
    def labelled_queries(self) -> set[str]:
        return set(self.labels["query_id"].unique())

    @property
    def identity(self) -> str:
        return f"labels {self.judge.name}"

    @property
    def pinned_checkpoint(self) -> str | None:
        return None

    @property
    def covers_query(self) -> pl.Expr:
        # `missing` fills gaps within a query. It cannot speak for a query that nobody labelled.
        return pl.col("query_id").is_in(list(self.labelled_queries))

    def pool(self, need: PoolNeed = PoolNeed.HASHES_OR_SAVED) -> Pool:
        return self.workspace.pool(PoolNeed.IDS)  # labels never need texts or their hashes

    def pair_status(self, pairs: pl.DataFrame) -> pl.DataFrame:
        grades = self._look_up(pairs)
        missing = self.judge.settings.missing
        if missing is not None and not self.is_sheet:
            grades = grades.fill_null(missing)
        # The failure columns matter only where there is no grade. There, asking again cannot help.
        return pairs.with_columns(grade=grades).with_columns(
            job=pl.lit(None, pl.Categorical),
            repeat=False,
            runs=pl.lit(1),
            failed_now=True,
            kind=pl.lit("unlabelled"),
            message=pl.lit(f"Not in {self.path}."),
        )

    def count_filled_in(self, pair_status: pl.DataFrame) -> int:
        """Returns how many of the pairs have no label, and got their grade from `missing`."""
        return self._look_up(pair_status).null_count() - pair_status["grade"].null_count()

    def check_file(self, pairs: pl.DataFrame) -> None:
        """Raises SetupError if the file cannot grade these pairs. Call it before spending."""
        self._look_up(pairs)

    def cost_of(self, pairs: pl.DataFrame) -> float | None:
        return 0.0

    def reasonings(self, pairs: pl.DataFrame) -> list[str | None]:
        return [None] * pairs.height

    def why_incomplete(
        self, pair_status: pl.DataFrame, *, settled: bool = True, command: str = "run"
    ) -> str | None:
        ungraded = pair_status["grade"].null_count()
        if not ungraded:
            return None
        if self.is_sheet:
            return (
                f"{no_grade_for(ungraded)}. Fill in the blank cells of {self.path}. Systems added "
                "since it was written need a new sheet."
            )
        return f"{no_grade_for(ungraded)}. Add labels, or set judges.{self.judge.name}.missing = 0."

    def _was_judged_by(self, job: str | None) -> pl.Expr:
        return pl.lit(True)  # nothing is stored, so nothing is reused

    def _look_up(self, pairs: pl.DataFrame) -> pl.Series:
        """Returns each pair's grade in the file, or null where the file has none."""
        top_grade = self.judge.rubric.top_grade
        off_scale = self.labels.filter(pl.col("grade") > top_grade)
        if off_scale.height:
            line, grade = off_scale["line"][0], off_scale["grade"][0]
            raise SetupError(
                f"{self.source.at(line)}: grade {grade:g} is off the scale of 0 to {top_grade}. "
                f'Set judges.{self.judge.name}.rubric to one that fits, such as "four-level" for '
                "0 to 3."
            )
        pooled_queries = distinct(pairs["query_id"])
        labelled_queries = distinct(self.labels["query_id"])
        if not pooled_queries.is_in(labelled_queries.implode()).any():
            raise SetupError(
                f"{self.source.shown} shares no query with the pool: it has "
                f"{examples(labelled_queries)} and the pool has {examples(pooled_queries)}. "
                "Do they spell query ids alike?"
            )
        return grades_by_id(self.labels, pairs)
