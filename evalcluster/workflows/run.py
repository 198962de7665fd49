"""The `run` command: judge the pairs that have no grade, and then show the leaderboard."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from evalcluster.display.terminal import Terminal
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.open_grades import grades_of_judge
from evalcluster.grading.session import JudgingSession
from evalcluster.pool import Pool
from evalcluster.results.base import fields_of, show_spent
from evalcluster.scoring.comparison import compare_systems
from evalcluster.scoring.results import Comparison
from evalcluster.workflows.plan.result import Plan
from evalcluster.workflows.plan.workflow import plan_for
from evalcluster.workspace.pool_source import PoolNeed


@dataclass(frozen=True, kw_only=True)
class RunResult(Comparison, Plan):
    """The plan that a run followed, and the leaderboard that came of it.

    With several judges, this is the first one's result and `others` has the rest. `calls` and the
    dollars are then the totals of all.
    """

    others: list["RunResult"] = field(default_factory=list)

    def show_body(self, out: Terminal) -> None:
        self._show_judge(out)
        for other in self.others:
            other._show_judge(out)
            other.show_remarks(out)

    def show_cost(self, out: Terminal) -> None:
        show_spent(out, self.calls, self.cost_usd)

    def _show_judge(self, out: Terminal) -> None:
        pool = self.pool
        out.say(
            f"\n{self.judge}: {pool.judged:,} judged, {pool.reused:,} reused, "
            f"{pool.failed:,} failed, {pool.pending:,} pending."
        )
        self.show_leaderboard(out)


def run(session: JudgingSession, judges: Sequence[str], seed: int) -> RunResult:
    """Has each judge, or the default one, grade the whole pool, and returns the leaderboards."""
    workspace = session.workspace
    all_grades = [grades_of_judge(workspace, judge) for judge in workspace.judges(judges)]
    pools = {grades: grades.pool(PoolNeed.TEXTS) for grades in all_grades}
    session.get_grades(
        {grades: pool.pairs for grades, pool in pools.items()},
        estimator=lambda grades, _pairs, retry_failed: plan_for(grades, retry_failed),
    )
    session.raise_errors()

    first, *others = (_result_of(session, grades, pool, seed) for grades, pool in pools.items())
    reasons = [f"{other.judge}: {other.incomplete}" for other in others if other.incomplete]
    spent = session.spent()
    return replace(
        first,
        others=others,
        calls=spent.calls,
        estimate_usd=spent.estimate_usd,
        cost_usd=spent.cost_usd,
        incomplete=first.incomplete or next(iter(reasons), None),
    )


def _result_of(session: JudgingSession, grades: JudgeGrades, pool: Pool, seed: int) -> RunResult:
    plan = session.estimates[grades]
    progress = session.progress[grades]
    comparison = compare_systems(grades, pool, seed, session.job.id)
    notes = list(dict.fromkeys(plan.notes + comparison.notes))
    if progress.unpriced and progress.cost:
        notes.append(f"The cost leaves out {progress.unpriced:,} calls with no reported usage.")
    result = RunResult(
        **fields_of(plan, comparison),
        notes=notes,
        incomplete=progress.with_stop_reason(comparison.incomplete),
    )
    return replace(result, calls=progress.calls, cost_usd=progress.known_cost)
