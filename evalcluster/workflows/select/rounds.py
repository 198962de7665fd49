"""Judges a pool in rounds until a question about it is answered. `select` and `gate` both do."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from evalcluster.errors import SetupError, counted
from evalcluster.grading.estimate import estimate_cost, full_price
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.model_grades import ModelGrades
from evalcluster.grading.open_grades import open_grades
from evalcluster.grading.pair_status import HAS_FAILED, IS_REPEAT, IS_UNGRADED
from evalcluster.grading.results import Estimate
from evalcluster.grading.session import JudgingSession, WantedPairs
from evalcluster.inputs.notes import sentences
from evalcluster.results.base import fields_of
from evalcluster.stats.rankings import Ints
from evalcluster.stats.selection.goals import Goal, is_answered, risk_for
from evalcluster.stats.selection.score_estimate import Round
from evalcluster.workflows.select.decision import Decision, Saving
from evalcluster.workflows.select.guide import guidance
from evalcluster.workflows.select.partial_pool import PartialPool
from evalcluster.workspace.pool_source import PoolNeed

BATCH_ROUNDS = 5  # the default limit in batch mode, where a round can take a day
# After the last of a limited number of rounds, this many times the usual risk is accepted. That
# round is sized to end well under the risk, and it is one look at the data rather than one of many.
_LAST_ROUND_RISK_FACTOR = 10


@dataclass(frozen=True)
class DecisionOptions:
    """The options that `select` and `gate` share."""

    tolerance: float
    confidence: float
    rounds: int | None
    guide: str | None
    seed: int

    def __post_init__(self) -> None:
        if not 0 <= self.tolerance < np.inf:
            raise SetupError("--tolerance takes a score difference from 0 up, such as 0.01.")
        if not 0.5 <= self.confidence <= 1:
            raise SetupError("--confidence takes a share from 0.5 to 1, such as 0.95.")
        if self.rounds is not None and self.rounds < 1:
            raise SetupError("--rounds takes a whole number from 1 up.")


class Rounds:
    """Picks the pairs that bear on a goal, has them judged, and repeats until the goal is met.

    Where a method takes `systems`, those are the ones that the goal is about; None means all.
    """

    def __init__(
        self, session: JudgingSession, judge: str | None, options: DecisionOptions
    ) -> None:
        workspace = session.workspace
        self.options = options
        self._session = session
        self._grades = open_grades(workspace, judge)
        self._guide = open_grades(workspace, options.guide) if options.guide else None
        if self._guide and self._guide.identity == self._grades.identity:
            raise SetupError("--guide takes another judge than the one that decides: a cheap one.")

        has_model = isinstance(self._grades, ModelGrades) or isinstance(self._guide, ModelGrades)
        self.pool = workspace.pool(PoolNeed.HASHES if has_model else PoolNeed.IDS)
        metric = workspace.settings.parsed_metrics[0]
        if metric.measure.value_kind == "judged":
            raise SetupError(f"{metric} says nothing of quality. Put another metric first.")
        self.partial_pool = PartialPool(
            self._grades,
            self.pool,
            metric,
            may_predict=options.confidence < 1,
            retry_failed=session.job.options.retry_failed,
        )
        if self._guide and not self.partial_pool.predicts_grades:
            raise SetupError("--guide helps only with nDCG, DCG or P, and a confidence under 1.")

        self.risk = risk_for(options.confidence)  # of a wrong answer, at which to stop
        self._round_limit = options.rounds
        if self._round_limit is None and self._grades.judge.settings.mode == "batch":
            self._round_limit = BATCH_ROUNDS
        self._rounds_done = 0
        self._pairs_bought = 0
        self._record_key: list[Any] | None = None
        self._stop_reason: str | None = None

    def judge_until_answered(self, goal: Goal, systems: Collection[str] | None = None) -> bool:
        """Judges round by round, and returns whether the goal's question was answered."""
        partial_pool = self.partial_pool
        self._resume(goal, systems)
        while True:
            rounds_left = None
            if self._round_limit is not None:
                rounds_left = self._round_limit - self._rounds_done
            if rounds_left == 0:
                self.risk = risk_for(self.options.confidence) * _LAST_ROUND_RISK_FACTOR
            question = goal.question(partial_pool.estimate, self.risk)
            if is_answered(question, partial_pool.estimate):
                return True
            if self._has_judge_stopped():
                return False
            if self._guide and partial_pool.needs_guidance:
                self._consult_guide(self._guide, systems)
                continue
            if rounds_left == 0:
                self._stop_reason = f"{counted(self._rounds_done, 'round')} did not settle it."
                self._save_count(rounds=0, pairs=0)  # the next command gets as many again
                return self._is_answered_by_bounds(goal)
            pairs = partial_pool.estimate.pick(question, self._next_round(rounds_left))
            if not len(pairs):
                return self._is_answered_by_bounds(goal)
            self._judge_round(pairs, systems)

    def judge_in_full(self, systems: Collection[str]) -> bool:
        """Judges all of these systems' results, and returns whether any was still to be judged."""
        pairs = self.partial_pool.results_of(systems)
        pairs = pairs[self.partial_pool.is_open[pairs]]
        if self._has_judge_stopped() or not len(pairs):
            return False
        self._judge(pairs, None)
        return True

    def decision(self, systems: Collection[str] | None = None) -> Decision:
        """Returns what was judged and spent, and every system's estimate in the pool's order."""
        partial_pool = self.partial_pool
        coverage = self._grades.coverage(partial_pool.pair_status, self._session.job.id)
        notes = [*sentences(self.pool.notes), *self._session.notes_of_estimates()]
        return Decision(
            **fields_of(coverage, self._session.spent()),
            metric=str(partial_pool.metric),
            queries=len(self.pool.queries),
            tolerance=self.options.tolerance,
            confidence=self.options.confidence if partial_pool.predicts_grades else 1.0,
            rounds=self._rounds_done,
            seed=self.options.seed,
            saving=self._saving(systems, coverage.pool.judged),
            systems=partial_pool.estimated_systems(),
            notes=list(dict.fromkeys(notes)),
        )

    def why_unanswered(self, command: str) -> str:
        """Returns why the question is not answered, and what to do."""
        if self._stop_reason:
            return f"{self._stop_reason} `evalcluster {command}` goes on from here."
        failed = self.partial_pool.pair_status.filter(HAS_FAILED)
        reason = self._grades.why_incomplete(failed, settled=False, command=command)
        return reason or "No judgment can settle it."

    def _resume(self, goal: Goal, systems: Collection[str] | None) -> None:
        """Picks up an earlier command's work: its count of limited rounds, and its open batches."""
        if not isinstance(self._grades, ModelGrades):
            return
        if self._round_limit is not None:
            judge = self._grades.judge
            # The store counts the rounds under a hash of this, so its form must never change.
            self._record_key = [
                repr(goal),
                str(self.partial_pool.metric),
                self.options.confidence,
                self._round_limit,
                self.pool.checksum,
                judge.settings.model_dump_json(),
                judge.rubric.model_dump_json(),
            ]
            records = self._session.workspace.records
            self._rounds_done, self._pairs_bought = records.rounds(self._record_key)
        if self._has_open_batches():
            self._judge(np.array([], int), systems)  # asking for no pairs only collects them

    def _next_round(self, rounds_left: int | None) -> Round:
        is_open = self.partial_pool.is_open
        return Round(
            self._rounds_done,
            None if rounds_left is None else rounds_left - 1,
            self._pairs_bought,
            is_open,
            np.random.default_rng([self.options.seed, int(is_open.sum()), self._rounds_done]),
        )

    def _judge_round(self, pairs: Ints, systems: Collection[str] | None) -> None:
        """Judges a round. It is counted before it is bought, and uncounted if it is cut short."""
        self._confirm_cost(systems)
        rounds_before = self._rounds_done
        pairs_before = self._pairs_bought
        self._rounds_done += 1
        self._pairs_bought += len(pairs)
        self._save_count(self._rounds_done, self._pairs_bought)
        try:
            self._judge(pairs, systems)
        finally:
            if self._session.progress[self._grades].ended_early and not self._has_open_batches():
                self._save_count(rounds_before, pairs_before)

    def _judge(self, pairs: Ints, systems: Collection[str] | None) -> None:
        self._confirm_cost(systems)
        self._session.get_confirmed_grades({self._grades: self.pool.pairs[np.sort(pairs)]})
        self._session.raise_errors()
        self.partial_pool.record_requested(pairs)

    def _consult_guide(self, guide: JudgeGrades, systems: Collection[str] | None) -> None:
        """Has the guide grade every result that is scored, and uses that in the predictions."""
        positions = self.partial_pool.scored_results(systems)
        pairs = self.pool.pairs[positions]
        if estimate_cost(guide, pairs).calls:
            self._confirm_cost(systems, for_guide={guide: pairs})
            self._session.get_confirmed_grades({guide: pairs})
            self._session.raise_errors()
        self.partial_pool.use_guidance(positions, guidance(guide, pairs))

    def _confirm_cost(
        self, systems: Collection[str] | None, for_guide: WantedPairs | None = None
    ) -> None:
        """Shows the cost of all that could be needed, before the first pair is bought.

        A question that the stored grades answer never gets here, and so needs no estimate.
        """
        wanted: dict[JudgeGrades, pl.DataFrame] = {}
        if self._grades not in self._session.estimates:
            # `select --finish` goes below the cut-off, and so does a metric relative to the pool.
            if systems is None or self.partial_pool.metric.measure.uses_pool:
                wanted[self._grades] = self.pool.pairs
            else:
                wanted[self._grades] = self.pool.pairs[self.partial_pool.scored_results(systems)]
        wanted.update(for_guide or {})

        def estimator(grades: JudgeGrades, pairs: pl.DataFrame, retry_failed: bool) -> Estimate:
            return estimate_cost(grades, pairs, retry_failed, is_ceiling=grades is self._grades)

        if wanted:
            self._session.confirm_cost(wanted, estimator)

    def _is_answered_by_bounds(self, goal: Goal) -> bool:
        """Returns whether the ranges alone decide, as they can with too few grades for a model."""
        bounds = self.partial_pool.bounds()
        if not is_answered(goal.question(bounds, self.risk), bounds):
            return False
        self.partial_pool.use_estimate(bounds)
        return True

    def _has_judge_stopped(self) -> bool:
        """Returns whether a judge has stopped early, as at the budget, and keeps its reason."""
        reasons = (progress.stopped for progress in self._session.progress.values())
        self._stop_reason = next((reason for reason in reasons if reason), None)
        return self._stop_reason is not None

    def _has_open_batches(self) -> bool:
        return isinstance(self._grades, ModelGrades) and self._grades.stored_judgments.has_batches

    def _save_count(self, rounds: int, pairs: int) -> None:
        if self._record_key:
            self._session.workspace.records.save_rounds(self._record_key, rounds, pairs)

    def _saving(self, systems: Collection[str] | None, judged: int) -> Saving:
        """Compares what was judged with judging all of these systems' scored results."""
        needed = self.partial_pool.pair_status[self.partial_pool.scored_results(systems)]
        if isinstance(self._grades, ModelGrades):  # what the store had already would be reused
            was_lacking = IS_UNGRADED | (pl.col("job") == self._session.job.id)
            needed = needed.filter(was_lacking, ~IS_REPEAT)
        return Saving(
            whole=needed.height,
            whole_usd=full_price(self._grades, self.pool, needed),
            times=needed.height / judged if judged else None,
        )
