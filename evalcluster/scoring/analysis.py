"""What `by-tag`, `by-attribute`, `versus` and `health` start from: the grades, on one metric."""

from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from evalcluster.inputs.notes import sentences
from evalcluster.scoring.analysis_results import AnalysisResult
from evalcluster.scoring.leaderboard import metric_definitions
from evalcluster.scoring.other_metrics import MetricScorer
from evalcluster.stats.rankings import Bounds
from evalcluster.workspace.workspace import Workspace

AnyAnalysisResult = TypeVar("AnyAnalysisResult", bound=AnalysisResult)


class Analysis:
    """A study's pool and grades as they are now, with the scores on one metric."""

    def __init__(self, workspace: Workspace, judge: str | None, metric: str | None) -> None:
        """With no `metric`, it takes the one that decides the study."""
        self._scorer = MetricScorer(workspace, judge, [metric or workspace.settings.metrics[0]])
        self.grades = self._scorer.grades
        self.metric = self._scorer.metrics[0]
        self.pool = self._scorer.pool
        self.pair_status = self._scorer.pair_status
        self.attributes = workspace.config.attributes  # by system
        self.grades.require_grades(self.pair_status)

    @cached_property
    def bounds(self) -> Bounds:
        """The least and the most of the scores, as systems × queries."""
        return self._scorer.bounds()[self.metric]

    def with_context(self, result: AnyAnalysisResult, *, settled: bool) -> AnyAnalysisResult:
        """Adds the metric's definition, the pool's notes and any missing grades to a result.

        `settled` says that no missing grade could change the result's conclusion.
        """
        relevant_from = self.grades.judge.relevant_from
        return replace(
            result,
            definitions=metric_definitions([self.metric], relevant_from, pooled=True),
            missing=self._scorer.shortfall(),
            notes=[*sentences(self.pool.notes), *self._scorer.depth_notes(), *result.notes],
            incomplete=self._scorer.why_incomplete(settled=settled),
        )
