"""Judging in rounds until a question is answered. `select` and `gate` both do."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from evalcluster.errors import SetupError, counted
from evalcluster.grading.estimate import dollars_for, estimate
from evalcluster.grading.judge_grades import JudgeGrades, grades_of, is_open
from evalcluster.grading.session import JudgingSession
from evalcluster.inputs.notes import sentences
from evalcluster.stats.rankings import Floats, Ints
from evalcluster.stats.selection.bounded import Bounded
from evalcluster.stats.selection.forecast import LINEAR, Forecaster
from evalcluster.stats.selection.goals import Goal, is_answered, risk_for
from evalcluster.stats.selection.score_estimate import Round, ScoreEstimate
from evalcluster.workflows.select.decision import Saving
from evalcluster.workflows.select.guide import guidance

BATCH_ROUNDS = 5
# The last round is sized to end well under the risk. It is one look, not one of many.
_AFTER_LAST_ROUND = 10


@dataclass(frozen=True)
class DecisionOptions:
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
    def __init__(self, session: JudgingSession, judge: str | None, terms: DecisionOptions) -> None:
        self.session, self.terms, workspace = session, terms, session.workspace
        self.judge_grades = judge_grades = JudgeGrades(workspace, workspace.judge(judge))
        self._guide = JudgeGrades(workspace, workspace.judge(terms.guide)) if terms.guide else None
        if self._guide and self._guide.identity == judge_grades.identity:
            raise SetupError("--guide takes another judge than the one that decides: a cheap one.")
        is_by_id = judge_grades.is_labels and (not self._guide or self._guide.is_labels)
        self.pool = workspace.pool if is_by_id else workspace.current_pool()
        self.metric, self.rankings = workspace.settings.parsed_metrics[0], self.pool.rankings()
        if self.metric.measure.worth == "judged":
            raise SetupError(f"{self.metric} says nothing of quality. Put another metric first.")
        is_batch = judge_grades.judge.settings.mode == "batch"
        self._limit = terms.rounds or (BATCH_ROUNDS if is_batch else None)
        self.count = self._bought = 0
        self.risk = risk_for(terms.confidence)
        self.stopped: str | None = None
        self._asked = np.zeros(self.pool.pairs.height, bool)
        self._labels = judge_grades.pair_status(self.pool.pairs) if judge_grades.is_labels else None
        self._read()
        self._guidance: Floats | None = None
        if self._guide and not self.is_modelled:
            raise SetupError("--guide helps only with nDCG, DCG or P, and a confidence under 1.")

    def _read(self) -> None:
        if self._labels is None:
            self.pair_status = self.judge_grades.pair_status(self.pool.pairs)
            can_buy = self.pair_status.select(is_open(self.session.job.options.retry_failed))
            self._open = can_buy.to_series().to_numpy() & ~self._asked
        else:  # labels cost nothing, but count as judged only once they are looked up
            asked = pl.Series(self._asked)
            grade = pl.when(asked).then("grade")
            self.pair_status = self._labels.with_columns(grade, runs=asked.cast(pl.Int32))
            self._open = ~self._asked
        self._grades: Floats = grades_of(self.pair_status)
        self.__dict__.pop("outlook", None)

    @cached_property
    def is_modelled(self) -> bool:
        is_linear = self.metric.name in LINEAR and np.ptp(self._levels) > 0
        return bool(is_linear and self.terms.confidence < 1)

    @property
    def _levels(self) -> Floats:
        judge = self.judge_grades.judge
        return self.metric.worth(np.arange(judge.rubric.top_grade + 1.0), judge.relevant_from)

    @cached_property
    def _forecaster(self) -> Forecaster:
        first = pl.col("row")
        if not self.judge_grades.is_labels:
            first = first.min().over("query_id", "doc_hash")
        text = self.pool.pairs.with_row_index("row").select(first).to_series().to_numpy()
        return Forecaster(self.rankings, self.metric, self._levels, text, self._guidance)

    def _be_guided(self, guide: JudgeGrades, among: Collection[str] | None) -> None:
        wanted = self._scoring(among)
        own = self.pool.pairs[wanted]
        if estimate(guide, own).calls:
            self._confirm_cost(among, {guide: own})
            self.session.judge_confirmed({guide: own})
            self.session.raise_errors()
        self._guidance = np.full(self.pool.pairs.height, np.nan)
        self._guidance[wanted] = guidance(guide, own)
        del self._forecaster, self.outlook

    def bounded(self) -> Bounded:
        ends = self.metric.bounds(self.rankings, self._grades, *self.judge_grades.scale)
        return Bounded(self.rankings, self.metric, *ends)

    @cached_property
    def outlook(self) -> ScoreEstimate:
        ungraded = np.isnan(self._grades)
        if not (self.is_modelled and ungraded.any()):
            return self.bounded()
        worth = self.metric.worth(self._grades, self.judge_grades.judge.relevant_from)
        failed = ungraded & (self.pair_status["runs"] > 0).to_numpy()
        return self._forecaster(np.where(ungraded, np.nan, worth), failed)

    def pursue(self, goal: Goal, among: Collection[str] | None = None) -> bool:
        """Whether the goal's question was answered. If not, `stopped` says why."""
        self._decision = self._decision_on(goal)
        if self._decision:
            self.count, self._bought = self.session.workspace.records.rounds(self._decision)
        if not self.judge_grades.is_labels and self.judge_grades.stored_judgments.has_batches:
            self.buy(np.array([], int), among)
        while True:
            left = None if self._limit is None else self._limit - self.count
            if left == 0:
                self.risk = risk_for(self.terms.confidence) * _AFTER_LAST_ROUND
            question = goal.question(self.outlook, self.risk)
            if is_answered(question, self.outlook):
                return True
            if self._has_stopped():
                return False
            if self._guide and self._guidance is None and "_forecaster" in vars(self):
                self._be_guided(self._guide, among)
                continue
            if left == 0:
                self.stopped = f"{counted(self.count, 'round')} did not settle it."
                self._keep(0, 0)
                return self._is_proved(goal)
            random = np.random.default_rng([self.terms.seed, int(self._open.sum()), self.count])
            round_ = Round(self.count, left and left - 1, self._bought, self._open, random)
            pairs = self.outlook.pick(question, round_)
            if not len(pairs):
                return self._is_proved(goal)
            self._play(pairs, among)

    def _play(self, pairs: Ints, among: Collection[str] | None) -> None:
        """A round is on record before it is bought, and comes off if it is cut short."""
        self._confirm_cost(among)
        before = self.count, self._bought
        self.count, self._bought = self.count + 1, self._bought + len(pairs)
        self._keep(self.count, self._bought)
        try:
            self.buy(pairs, among)
        finally:
            if (
                self.session.progress[self.judge_grades].ended_early
                and not self.judge_grades.stored_judgments.has_batches
            ):
                self._keep(*before)

    def _keep(self, rounds: int, pairs: int) -> None:
        if self._decision:
            self.session.workspace.records.save_rounds(self._decision, rounds, pairs)

    def _is_proved(self, goal: Goal) -> bool:
        """The ranges can decide where the model has too few grades to be believed."""
        bounded = self.bounded()
        if is_proved := is_answered(goal.question(bounded, self.risk), bounded):
            self.outlook = bounded
        return is_proved

    def _has_stopped(self) -> bool:
        reasons = (tally.stopped for tally in self.session.progress.values())
        self.stopped = next(filter(None, reasons), None)
        return self.stopped is not None

    def _decision_on(self, goal: Goal) -> list[Any] | None:
        """Limited rounds may be spread over several commands, which count them under this."""
        if self._limit is None or self.judge_grades.is_labels:
            return None
        judge, asked = (
            self.judge_grades.judge,
            [repr(goal), str(self.metric), self.terms.confidence],
        )
        graded_by = [judge.settings.model_dump_json(), judge.rubric.model_dump_json()]
        return [*asked, self._limit, self.pool.content, *graded_by]

    def buy(self, pairs: Ints, among: Collection[str] | None = None) -> None:
        self._confirm_cost(among)
        self._asked[pairs] = True
        self.session.judge_confirmed({self.judge_grades: self.pool.pairs[np.sort(pairs)]})
        self.session.raise_errors()
        self._read()

    def results_of(self, systems: Collection[str], depth: int | None = None) -> Ints:
        rankings, numbers = self.rankings.top(depth), list(map(self.pool.systems.index, systems))
        return np.unique(rankings.pair[np.isin(rankings.list // rankings.queries, numbers)])

    def finish(self, systems: Collection[str]) -> bool:
        """Judges all of these systems' results. Says whether any was still to be judged."""
        pairs = self.results_of(systems)
        pairs = pairs[self._open[pairs]]
        if self._has_stopped() or not len(pairs):
            return False
        self.buy(pairs)
        return True

    def _scoring(self, among: Collection[str] | None = None) -> Ints:
        return self.results_of(among or self.pool.systems, self.metric.cutoff)

    def _confirm_cost(
        self, among: Collection[str] | None, also: Mapping[JudgeGrades, pl.DataFrame] | None = None
    ) -> None:
        """The estimate is of all that could be needed. A decision that is in hand needs none."""
        most = dict(also or {})
        if self.judge_grades not in self.session.estimates:
            needs_pool = self.metric.measure.uses_pool or among is None  # `--finish` goes deeper
            pairs = self.pool.pairs if needs_pool else self.pool.pairs[self._scoring(among)]
            most = {self.judge_grades: pairs, **most}
        if most:
            self.session.confirm_cost(
                most,
                lambda judge_grades, own, retry: estimate(
                    judge_grades, own, retry, is_ceiling=judge_grades is self.judge_grades
                ),
            )

    def summary(self, among: Collection[str] | None = None) -> dict[str, Any]:
        """The fields of `Decision`. The saving is against the top results of `among`, or of all."""
        judge_grades, failed = self.judge_grades, pl.col("runs") > 0
        coverage = judge_grades.coverage(self.pair_status, failed, self.session.job.id)
        lacking = self.pair_status[self._scoring(among)]
        if not judge_grades.is_labels:
            is_new = pl.col("grade").is_null() | (pl.col("job") == self.session.job.id)
            lacking = lacking.filter(is_new, ~pl.col("repeat"))
        judged = coverage["pool"].judged
        saving = Saving(
            whole=lacking.height,
            whole_usd=dollars_for(judge_grades, self.pool, lacking),
            times=lacking.height / judged if judged else None,
        )
        said = (note for own in self.session.estimates.values() for note in own.notes)
        return {
            **coverage,
            **self.session.totals(),
            "metric": str(self.metric),
            "queries": len(self.pool.queries),
            "tolerance": self.terms.tolerance,
            "confidence": self.terms.confidence if self.is_modelled else 1.0,
            "rounds": self.count,
            "seed": self.terms.seed,
            "saving": saving,
            "notes": list(dict.fromkeys([*sentences(self.pool.notes), *said])),
        }

    def why_open(self, command: str) -> str:
        """Why the question is not answered, and what to do."""
        if self.stopped:
            return f"{self.stopped} `evalcluster {command}` goes on from here."
        failed = self.pair_status.filter(pl.col("runs") > 0)
        return self.judge_grades.unfinished(failed, False, command) or "No judgment can settle it."
