"""Carries a study over to a new judge, without calling the old one."""

from collections.abc import Sequence

from evalcluster.errors import examples
from evalcluster.grading.estimate import estimate_cost
from evalcluster.grading.open_grades import grades_of_judge, open_grades
from evalcluster.grading.session import JudgingSession
from evalcluster.results.base import Interval, fields_of
from evalcluster.scoring.comparison import compare_systems
from evalcluster.workflows.calibrate.correction import judge_and_correct, sample_for, shared_pool
from evalcluster.workflows.migrate.result import Migration

# By default the sample is a fifth of the queries, within these limits.
_FEWEST_SAMPLED, _MOST_SAMPLED = 10, 50


def migrate(
    session: JudgingSession,
    judge: str | None,
    to: str,
    queries: int | None,
    keep: Sequence[str],
    finish: bool,
    seed: int,
) -> Migration:
    """Estimates the new judge's leaderboard from a sample, and says whether the decision holds.

    It then judges in full the systems in `keep`; or, with `finish`, those that may be best.
    """
    workspace = session.workspace
    old = open_grades(workspace, judge)
    new = open_grades(workspace, to)
    pool = shared_pool(old, new)
    pool.require(keep)
    if queries is None:
        queries = min(max(_FEWEST_SAMPLED, len(pool.queries) // 5), _MOST_SAMPLED)
    command = f"migrate --to {to}"
    sample = sample_for(new, pool, queries, seed)
    sampled, leads = judge_and_correct(session, old, new, pool, sample, command)
    old_best = compare_systems(old, pool, seed).best
    decision, why = _decision_from_sample(old_best, sampled.best, leads)

    kept = sorted(set(keep) or sampled.best)
    kept_pool = pool.narrowed(systems=kept)
    finished = None
    incomplete = sampled.incomplete
    if (keep or finish) and not session.progress[new].stopped:
        new = grades_of_judge(
            workspace, new.judge
        )  # a new object gets its own estimate and progress
        session.get_grades({new: kept_pool.pairs})
        session.raise_errors()
        command += f" --keep {' '.join(kept)}"
        finished = compare_systems(new, kept_pool, seed, session.job.id, command)
        incomplete = session.progress[new].with_stop_reason(finished.incomplete) or incomplete
        if not finished.incomplete and set(kept) >= set(sampled.best):
            holds = old_best[0] in finished.best or finished.best[0] in old_best
            decision = "holds" if holds else "changes"
            why = f"Judged in full, {finished.best[0]} leads; before, {old_best[0]} did."
    return Migration(
        **fields_of(sampled, session.spent()),
        old_best=old_best,
        decision=decision,
        why=why,
        kept=kept,
        finish_kept=estimate_cost(new, kept_pool.pairs),
        finish_all=estimate_cost(new, pool.pairs),
        finished=finished,
        notes=sampled.notes,
        incomplete=incomplete,
    )


def _decision_from_sample(
    old_best: list[str], new_best: list[str], leads: dict[str, Interval]
) -> tuple[str, str]:
    """Returns "holds", "changes" or "unclear", and why.

    The old decision was for the old leader, or any system tied with it. It holds if no other system
    can be ahead of that leader. `leads` has each system's lead over it, under the new judge.
    """
    old_leader, *old_ties = old_best
    if not set(new_best) <= set(old_best):
        rivals = {name: lead for name, lead in leads.items() if name not in old_best}
        ahead = [name for name, (low, _) in rivals.items() if low > 0]
        if ahead and set(new_best).isdisjoint(old_ties):
            return "changes", f"The new judge puts {examples(ahead, 5)} ahead of {old_leader}."
        if close := [name for name, (_, high) in rivals.items() if high >= 0]:
            return "unclear", f"On this sample, {examples(close, 5)} could overtake {old_leader}."
    return "holds", f"The new judge's best is among the old one's: {examples(old_best, 5)}."
