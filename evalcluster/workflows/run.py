"""Judge the delta, then compare."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from evalcluster.display.terminal import Terminal
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.session import JudgingSession
from evalcluster.results.base import combined, show_spent
from evalcluster.scoring.comparison import compare
from evalcluster.scoring.results import Comparison
from evalcluster.workflows.plan.result import Plan
from evalcluster.workflows.plan.workflow import plan


@dataclass(frozen=True, kw_only=True)
class RunResult(Comparison, Plan):
    """With several judges, this is the first's, but `calls` and the dollars are everyone's."""

    others: list["RunResult"] = field(default_factory=list)

    def show_cost(self, out: Terminal) -> None:
        show_spent(out, self.calls, self.cost_usd)

    def show_body(self, out: Terminal) -> None:
        for own in (self, *self.others):
            pool = own.pool
            out.say(
                f"\n{own.judge}: {pool.judged:,} judged, {pool.reused:,} reused, "
                f"{pool.failed:,} failed, {pool.pending:,} pending."
            )
            own.show_leaderboard(out)
            if own is not self:
                own.show_remarks(out)


def run(session: JudgingSession, judges: Sequence[str | None], seed: int) -> RunResult:
    workspace = session.workspace
    books = [JudgeGrades(workspace, workspace.judge(name)) for name in dict.fromkeys(judges)]
    pools = {judge_grades: judge_grades.pool_to_judge() for judge_grades in books}
    wanted = {judge_grades: pool.pairs for judge_grades, pool in pools.items()}
    session.buy(wanted, lambda judge_grades, _, retry_failed: plan(judge_grades, retry_failed))
    session.raise_errors()

    def result(judge_grades: JudgeGrades) -> RunResult:
        planned, tally = session.estimates[judge_grades], session.progress[judge_grades]
        comparison = compare(judge_grades, pools[judge_grades], seed, session.job.id)
        notes = list(dict.fromkeys(planned.notes + comparison.notes))
        if tally.unpriced and tally.cost:
            notes.append(f"The cost leaves out {tally.unpriced:,} calls with no reported usage.")
        return combined(
            RunResult,
            planned,
            comparison,
            calls=tally.calls,
            cost_usd=tally.known_cost,
            notes=notes,
            incomplete=tally.explain(comparison.incomplete),
        )

    first, *others = map(result, books)
    theirs = (f"{other.judge}: {other.incomplete}" for other in others if other.incomplete)
    incomplete = first.incomplete or next(theirs, None)
    return replace(first, others=others, incomplete=incomplete, **session.totals())
