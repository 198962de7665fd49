"""Re-score a sample with the judge itself, or with others, and keep the result."""

from collections.abc import Sequence

from evalcluster.errors import SetupError
from evalcluster.results import Drift
from evalcluster.store.upkeep import forgotten_hashes
from evalcluster.workflows.grades.gradebook import Gradebook
from evalcluster.workflows.grades.spending import Spending
from evalcluster.workflows.watching.check import Checker, fresh_book
from evalcluster.workflows.watching.history import history
from evalcluster.workflows.watching.sample import Sample, draw_sample
from evalcluster.workflows.watching.webhook import call_webhook, webhook_of


def drift(
    spending: Spending,
    judge: str | None,
    against: Sequence[str],
    pairs: int | None,
    seed: int,
    new_baseline: bool,
) -> Drift:
    study = spending.study
    ours = Gradebook(study, study.judge(judge))
    others = [study.judge(name) for name in dict.fromkeys(against or [ours.judge.name])]
    if ours.is_labels and ours.judge.name in (other.name for other in others):
        raise SetupError(f"{ours.judge.name} is a file, which cannot drift. Give --against.")
    if pairs is not None and pairs < 1:
        raise SetupError("--pairs takes a whole number from 1 up.")
    webhook, past = webhook_of(study.settings.drift), study.records.checks()
    books = [fresh_book(study, other) for other in others]
    sample = _sample(ours, books, pairs or study.settings.drift.pairs, seed)
    for book in books:
        if book.is_labels:  # a fault in a file should show before anything is spent
            book.standing(sample.wanted)
    spending.buy(dict.fromkeys(books, sample.wanted))

    checker = Checker(spending, ours, sample, past, seed, new_baseline)
    checks = list(filter(None, map(checker.check, books)))
    spending.job.exporter.show(history(study))
    notes = [note for own in spending.estimates.values() for note in own.notes]
    if webhook and any(check.alarm for check in checks):
        notes += call_webhook(webhook, study.name, checks)
    spending.raise_errors()  # only now: one judge's bad key must not waste the others' checks
    short = (f"{check.judge}: {check.incomplete}" for check in checks if check.incomplete)
    return Drift(
        judge=ours.judge.name,
        checks=checks,
        notes=list(dict.fromkeys(notes)),
        incomplete=" ".join(short) or None,
        **spending.totals(),
    )


def _sample(ours: Gradebook, books: list[Gradebook], size: int, seed: int) -> Sample:
    study = ours.study
    first = [book.labelled_queries for book in (ours, *books) if book.is_labels]
    if all(book.is_labels for book in (ours, *books)):
        return draw_sample(ours, study.pool, size, seed, first, set())
    gone = forgotten_hashes(study.store)
    if ours.is_labels:  # nothing of it is in the store, so the files must serve
        return draw_sample(ours, study.texts.pool, size, seed, first, gone)
    sample = draw_sample(ours, study.snapshots.pool(), size, seed, first, gone)
    study.read_from_store(sample.pool, sample.pairs)
    return sample
