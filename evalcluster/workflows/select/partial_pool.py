"""A pool that is judged a part at a time, and the scores that its grades so far imply."""

from collections.abc import Collection

import numpy as np
import polars as pl

from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.label_grades import LabelGrades
from evalcluster.grading.pair_status import HAS_FAILED, can_be_tried, grade_array
from evalcluster.pool import Pool
from evalcluster.stats.bootstrap import EQUAL_WITHIN
from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Floats, Ints
from evalcluster.stats.selection.bounded import Bounded
from evalcluster.stats.selection.forecast import LINEAR, Forecaster
from evalcluster.stats.selection.score_estimate import ScoreEstimate
from evalcluster.workflows.select.decision import EstimatedSystem

_Z_95 = 1.96  # standard errors from an estimate to either end of its 95% interval


class PartialPool:
    """Knows which of a pool's pairs are graded, and estimates the whole pool's scores from them.

    Pairs are referred to by their positions in `pool.pairs`. Nothing here calls a judge.
    """

    def __init__(
        self,
        grades: JudgeGrades,
        pool: Pool,
        metric: Metric,
        *,
        may_predict: bool,
        retry_failed: bool,
    ) -> None:
        """Without `may_predict`, the scores are only bounded, and no missing grade is guessed."""
        self.grades = grades
        self.pool = pool
        self.metric = metric
        self._rankings = pool.rankings()
        self._retry_failed = retry_failed
        self._was_requested = np.zeros(pool.pairs.height, bool)
        # Labels cost nothing, but to imitate a model they count as graded only once requested.
        self._all_labels = (
            grades.pair_status(pool.pairs) if isinstance(grades, LabelGrades) else None
        )

        all_grades = np.arange(grades.judge.rubric.top_grade + 1.0)
        self._grade_values = metric.values(all_grades, grades.judge.relevant_from)
        is_predictable = metric.name in LINEAR and np.ptp(self._grade_values) > 0
        self.predicts_grades = bool(may_predict and is_predictable)
        self._guidance: Floats | None = None
        self._forecaster: Forecaster | None = None
        self._estimate: ScoreEstimate | None = None
        self._read_grades()

    def record_requested(self, pairs: Ints) -> None:
        """Notes that these pairs were sent to the judge, and reads the grades that came of it."""
        self._was_requested[pairs] = True
        self._read_grades()

    def _read_grades(self) -> None:
        """Sets `pair_status`, and `is_open` for the pairs that can still be requested."""
        if self._all_labels is None:
            self.pair_status = self.grades.pair_status(self.pool.pairs)
            triable = self.pair_status.select(can_be_tried(self._retry_failed)).to_series()
            self.is_open = triable.to_numpy() & ~self._was_requested
        else:
            was_requested = pl.Series(self._was_requested)
            self.pair_status = self._all_labels.with_columns(
                pl.when(was_requested).then("grade"), runs=was_requested.cast(pl.Int32)
            )
            self.is_open = ~self._was_requested
        self._grade_array = grade_array(self.pair_status)
        self._estimate = None

    def results_of(self, systems: Collection[str], depth: int | None = None) -> Ints:
        """Returns the pairs that these systems retrieve, down to a depth."""
        top = self._rankings.top(depth)
        numbers = [self.pool.systems.index(name) for name in systems]
        return np.unique(top.pair[np.isin(top.list // top.queries, numbers)])

    def scored_results(self, systems: Collection[str] | None) -> Ints:
        """Returns the pairs within the metric's cut-off for these systems, or for all."""
        return self.results_of(systems or self.pool.systems, self.metric.cutoff)

    def bounds(self) -> Bounded:
        """Returns the range of scores that the missing grades allow, with nothing predicted."""
        low, high = self.metric.bounds(self._rankings, self._grade_array, *self.grades.scale)
        return Bounded(self._rankings, self.metric, low, high)

    @property
    def estimate(self) -> ScoreEstimate:
        """The whole pool's scores, as far as the grades so far tell them."""
        if self._estimate is None:
            self._estimate = self._make_estimate()
        return self._estimate

    def use_estimate(self, estimate: ScoreEstimate) -> None:
        """Makes `estimate` the one that is reported, until more grades come."""
        self._estimate = estimate

    @property
    def needs_guidance(self) -> bool:
        """Whether missing grades have been predicted, and without a guide's help."""
        return self._forecaster is not None and self._guidance is None

    def use_guidance(self, pairs: Ints, values: Floats) -> None:
        """Has the predictions from now on use a guide's view of these pairs."""
        self._guidance = np.full(self.pool.pairs.height, np.nan)
        self._guidance[pairs] = values
        self._forecaster = None
        self._estimate = None

    def _make_estimate(self) -> ScoreEstimate:
        is_ungraded = np.isnan(self._grade_array)
        if not (self.predicts_grades and is_ungraded.any()):
            return self.bounds()
        if self._forecaster is None:
            self._forecaster = Forecaster(
                self._rankings,
                self.metric,
                self._grade_values,
                self._first_with_same_text(),
                self._guidance,
            )
        values = self.metric.values(self._grade_array, self.grades.judge.relevant_from)
        has_failed = is_ungraded & self.pair_status.select(HAS_FAILED).to_series().to_numpy()
        return self._forecaster(np.where(is_ungraded, np.nan, values), has_failed)

    def _first_with_same_text(self) -> Ints:
        """Returns, for each pair, the first pair of its query that must get the same grade."""
        first = pl.col("row")
        if self._all_labels is None:  # a model goes by the text, and labels by the id
            first = first.min().over("query_id", "doc_hash")
        return self.pool.pairs.with_row_index("row").select(first).to_series().to_numpy()

    def estimated_systems(self) -> list[EstimatedSystem]:
        """Returns each system's score or estimate, in the pool's order."""
        metric = str(self.metric)
        estimate = self.estimate
        predicted = estimate.scores()
        certain = self.bounds().scores()
        least = certain.middle - certain.half_width
        most = certain.middle + certain.half_width
        margin = predicted.half_width + _Z_95 * predicted.error
        middle = np.clip(predicted.middle, least, most)

        can_change = certain.half_width > EQUAL_WITHIN
        trusts_model = estimate.has_enough_grades and not isinstance(estimate, Bounded)
        has_score = ~can_change | trusts_model
        low = np.where(has_score, np.clip(predicted.middle - margin, least, most), least)
        high = np.where(has_score, np.clip(predicted.middle + margin, least, most), most)
        return [
            EstimatedSystem(
                name=name,
                scores={metric: float(middle[system]) if has_score[system] else None},
                intervals={metric: (float(low[system]), float(high[system]))},
                estimated=bool(can_change[system]),
            )
            for system, name in enumerate(self.pool.systems)
        ]
