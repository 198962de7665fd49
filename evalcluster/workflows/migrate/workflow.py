"""Carry a study to a new judge, without calling the old one."""

from collections.abc import Sequence

from evalcluster.errors import examples
from evalcluster.grading.estimate import estimate
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.session import JudgingSession
from evalcluster.results.base import Interval, combined
from evalcluster.scoring.comparison import compare
from evalcluster.workflows.calibrate.correction import corrected, sample_for, shared_pool
from evalcluster.workflows.migrate.result import Migration


def migrate(
    session: JudgingSession,
    judge: str | None,
    to: str,
    queries: int | None,
    keep: Sequence[str],
    finish: bool,
    seed: int,
) -> Migration:
    workspace = session.workspace
    old, new = (JudgeGrades(workspace, workspace.judge(name)) for name in (judge, to))
    pool = shared_pool(old, new)
    pool.require(keep)
    count = min(max(10, len(pool.queries) // 5), 50) if queries is None else queries
    sample, command = sample_for(new, pool, count, seed), f"migrate --to {to}"
    sampled, leads = corrected(session, old, new, pool, sample, command)
    old_best = compare(old, pool, seed).best
    kept = sorted(set(keep) or sampled.best)
    kept_pool = pool.narrowed(systems=kept)

    finished, incomplete = None, sampled.incomplete
    if (keep or finish) and not session.progress[new].stopped:
        new = JudgeGrades(workspace, new.judge)
        session.buy({new: kept_pool.pairs})
        session.raise_errors()
        finished = compare(
            new, kept_pool, seed, session.job.id, f"{command} --keep {' '.join(kept)}"
        )
        incomplete = session.progress[new].explain(finished.incomplete) or incomplete
    decision, why = _decision(old_best, sampled.best, leads)
    if finished and not finished.incomplete and set(kept) >= set(sampled.best):
        holds = old_best[0] in finished.best or finished.best[0] in old_best
        decision = "holds" if holds else "changes"
        why = f"Judged in full, {finished.best[0]} leads; before, {old_best[0]} did."
    return combined(
        Migration,
        sampled,
        **session.totals(),
        incomplete=incomplete,
        old_best=old_best,
        decision=decision,
        why=why,
        kept=kept,
        finish_kept=estimate(new, kept_pool.pairs),
        finish_all=estimate(new, pool.pairs),
        finished=finished,
    )


def _decision(old_best: list[str], best: list[str], leads: dict[str, Interval]) -> tuple[str, str]:
    """The decision was for the old leader, or any tied with it. It holds if no other can lead."""
    rivals = {name: lead for name, lead in leads.items() if name not in old_best}
    if set(best) <= set(old_best):
        rivals = {}
    ahead = [name for name, (low, _) in rivals.items() if low > 0]
    if ahead and set(best).isdisjoint(old_best[1:]):
        return "changes", f"The new judge puts {examples(ahead, 5)} ahead of {old_best[0]}."
    if close := [name for name, (_, high) in rivals.items() if high >= 0]:
        return "unclear", f"On this sample, {examples(close, 5)} could overtake {old_best[0]}."
    return "holds", f"The new judge's best is among the old one's: {examples(old_best, 5)}."
