"""What a follow-up question starts from: the grades at hand, on one metric."""

from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from evalcluster.inputs.notes import sentences
from evalcluster.scoring.analysis_results import AnalysisResult
from evalcluster.scoring.leaderboard import define
from evalcluster.scoring.other_metrics import GradesOnMetrics
from evalcluster.stats.rankings import Bounds
from evalcluster.workspace.workspace import Workspace

A = TypeVar("A", bound=AnalysisResult)


class Analysis:
    def __init__(self, workspace: Workspace, judge: str | None, metric: str | None) -> None:
        self.judge_grades = GradesOnMetrics(
            workspace, judge, [metric or workspace.settings.metrics[0]]
        )
        self.metric, self.pool = self.judge_grades.metrics[0], self.judge_grades.pool()
        self.pair_status = self.judge_grades.pair_status(self.pool.pairs)
        self.judge_grades.require_grades(self.pair_status)

    @cached_property
    def bounds(self) -> Bounds:
        return self.judge_grades.bounds(self.pool, self.pair_status)[self.metric]

    def answered(self, answer: A, settled: bool) -> A:
        """Adds what is missing. `settled` says that no missing grade could change the answer."""
        judge_grades, pool = self.judge_grades, self.pool
        return replace(
            answer,
            definitions=define([self.metric], judge_grades.judge.relevant_from, pooled=True),
            missing=judge_grades.shortfall(pool, self.pair_status),
            notes=[*sentences(pool.notes), *judge_grades.depth_notes(pool), *answer.notes],
            incomplete=judge_grades.unfinished(self.pair_status, settled),
        )
