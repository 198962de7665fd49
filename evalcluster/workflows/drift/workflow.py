"""Re-score a sample with the judge itself, or with others, and keep the result."""

from collections.abc import Sequence

from evalcluster.errors import SetupError
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.session import JudgingSession
from evalcluster.store.upkeep import forgotten_hashes
from evalcluster.workflows.drift.check import Checker, fresh_book
from evalcluster.workflows.drift.history import history
from evalcluster.workflows.drift.prometheus import drift_samples
from evalcluster.workflows.drift.result import Drift
from evalcluster.workflows.drift.sample import Sample, draw_sample
from evalcluster.workflows.drift.webhook import call_webhook, webhook_of


def drift(
    session: JudgingSession,
    judge: str | None,
    against: Sequence[str],
    pairs: int | None,
    seed: int,
    new_baseline: bool,
) -> Drift:
    workspace = session.workspace
    ours = JudgeGrades(workspace, workspace.judge(judge))
    others = [workspace.judge(name) for name in dict.fromkeys(against or [ours.judge.name])]
    if ours.is_labels and ours.judge.name in (other.name for other in others):
        raise SetupError(f"{ours.judge.name} is a file, which cannot drift. Give --against.")
    if pairs is not None and pairs < 1:
        raise SetupError("--pairs takes a whole number from 1 up.")
    webhook, past = webhook_of(workspace.settings.drift), workspace.records.checks()
    books = [fresh_book(workspace, other) for other in others]
    sample = _sample(ours, books, pairs or workspace.settings.drift.pairs, seed)
    for judge_grades in books:
        if judge_grades.is_labels:  # a fault in a file should show before anything is spent
            judge_grades.pair_status(sample.wanted)
    session.buy(dict.fromkeys(books, sample.wanted))

    checker = Checker(session, ours, sample, past, seed, new_baseline)
    checks = list(filter(None, map(checker.check, books)))
    session.job.exporter.publish(workspace.name, drift_samples(history(workspace)))
    notes = [note for own in session.estimates.values() for note in own.notes]
    if webhook and any(check.alarm for check in checks):
        notes += call_webhook(webhook, workspace.name, checks)
    session.raise_errors()  # only now: one judge's bad key must not waste the others' checks
    short = (f"{check.judge}: {check.incomplete}" for check in checks if check.incomplete)
    return Drift(
        judge=ours.judge.name,
        checks=checks,
        notes=list(dict.fromkeys(notes)),
        incomplete=" ".join(short) or None,
        **session.totals(),
    )


def _sample(ours: JudgeGrades, books: list[JudgeGrades], size: int, seed: int) -> Sample:
    workspace = ours.workspace
    first = [
        judge_grades.labelled_queries for judge_grades in (ours, *books) if judge_grades.is_labels
    ]
    if all(judge_grades.is_labels for judge_grades in (ours, *books)):
        return draw_sample(ours, workspace.pool, size, seed, first, set())
    gone = forgotten_hashes(workspace.store)
    if ours.is_labels:  # nothing of it is in the store, so the files must serve
        return draw_sample(ours, workspace.texts.pool, size, seed, first, gone)
    sample = draw_sample(ours, workspace.snapshots.pool(), size, seed, first, gone)
    workspace.read_from_store(sample.pool, sample.pairs)
    return sample
