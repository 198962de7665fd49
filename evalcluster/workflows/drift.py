"""Re-score a sample with the judge itself, or with others, and keep the result."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from evalcluster.errors import SetupError
from evalcluster.judges.judge import Judge, SnapshotChanged
from evalcluster.judges.replies import ModelGone
from evalcluster.results import Check, Drift, History, PastCheck
from evalcluster.stats import drift as tests
from evalcluster.store.store import RESCORES, unique_name
from evalcluster.store.upkeep import forgotten_hashes
from evalcluster.workflows import alarms
from evalcluster.workflows.agreement import (
    comparable,
    disagreements,
    on_pairs,
    on_systems,
    why_undefined,
)
from evalcluster.workflows.gradebook import Gradebook
from evalcluster.workflows.sample import Sample, draw_sample
from evalcluster.workflows.spending import Spending
from evalcluster.workflows.webhook import call_webhook, webhook_of
from evalcluster.workflows.workspace import Workspace

_MOST_FAILED = 0.1


def drift(
    spending: Spending, judge: str | None, against: Sequence[str], pairs: int | None, seed: int
) -> Drift:
    study = spending.study
    ours = Gradebook(study, study.judge(judge))
    others = [study.judge(name) for name in dict.fromkeys(against or [ours.judge.name])]
    if ours.is_labels and ours.judge.name in (other.name for other in others):
        raise SetupError(
            f"{ours.judge.name} is a file of labels, which cannot drift. Give --against."
        )
    if pairs is not None and pairs < 1:
        raise SetupError("--pairs takes a whole number from 1 up.")
    webhook = webhook_of(study.settings.drift)
    books = [_fresh_book(study, other) for other in others]
    sample = _sample(ours, books, pairs or study.settings.drift.pairs, seed)
    wanted = sample.pairs.drop("grade", "repeat")
    spending.buy(dict.fromkeys(books, wanted))

    past = study.records.checks()
    checks: list[Check] = []
    short: list[str] = []
    for book in books:
        check, record, problem = _check(spending, ours, book, sample, past, seed)
        tally = spending.tallies[book]
        gone = isinstance(tally.error, ModelGone) and "retirement" in check.alarms
        if gone or isinstance(tally.error, SnapshotChanged):
            tally.error = None  # it is this check's alarm
        if not tally.error:
            checks.append(check)
            short += filter(None, [problem])
            study.records.keep_check(record)
    notes = [note for own in spending.estimates.values() for note in own.notes]
    if webhook and any(check.alarm for check in checks):
        notes += call_webhook(webhook, study.name, checks)
    spending.raise_errors()  # only now: one judge's bad key must not waste the others' checks
    return Drift(
        judge=ours.judge.name,
        checks=checks,
        notes=list(dict.fromkeys(notes)),
        incomplete=" ".join(short) or None,
        **spending.totals(),
    )


def _fresh_book(study: Workspace, judge: Judge) -> Gradebook:
    """On a shelf of its own, nothing is judged yet. A check cannot wait a day for a batch."""
    online = replace(judge, settings=judge.settings.model_copy(update={"mode": "online"}))
    return Gradebook(study, online, shelf=f"{RESCORES}/{unique_name()}")


def _sample(ours: Gradebook, books: list[Gradebook], size: int, seed: int) -> Sample:
    study = ours.study
    if all(book.is_labels for book in (ours, *books)):
        return draw_sample(ours, study.pool, size, seed, set())
    gone = forgotten_hashes(study.store)
    if ours.is_labels:  # nothing of it is in the store, so the files must serve
        return draw_sample(ours, study.texts.pool, size, seed, gone)
    sample = draw_sample(ours, study.remembered_pool(), size, seed, gone)
    study.read_from_store(sample.pool, sample.pairs)
    return sample


def _graded(book: Gradebook, sample: Sample) -> pl.DataFrame:
    standing = book.standing(sample.pairs.drop("grade", "repeat"))
    return sample.pairs.with_columns(theirs=standing["grade"])


def _check(
    spending: Spending,
    ours: Gradebook,
    book: Gradebook,
    sample: Sample,
    past: list[dict[str, Any]],
    seed: int,
) -> tuple[Check, dict[str, Any], str | None]:
    """The check, its record for the history, and why it is incomplete if it is."""
    tally, itself = spending.tallies[book], book.judge.name == ours.judge.name
    graded = _graded(book, sample)
    distinct = graded.filter(~pl.col("repeat"))
    both = distinct.filter(pl.col("theirs").is_not_null())
    figures, facts = on_pairs(ours, book, both)
    more_figures, more_facts = on_systems(ours, book, sample.pool, graded, seed)
    figures, facts = figures | more_figures, facts | more_facts

    key = [ours.identity, book.identity]
    earlier = [record for record in past if record["key"] == key and record["is_baseline"]]
    grades = comparable(ours, book, distinct)
    panel = alarms.panel(distinct, grades[1])
    found, floor, tallies = alarms.from_provider(spending.job, book, tally, itself), None, [tally]
    if itself:
        floor = alarms.noise_floor(earlier)
        if not tally.ended_early and tests.is_suspect(*comparable(ours, book, both), floor):
            again = _fresh_book(ours.study, book.judge)
            spending.buy({again: sample.pairs.drop("grade", "repeat")})
            tallies.append(spending.tallies[again])
            second = comparable(ours, again, _graded(again, sample).filter(~pl.col("repeat")))[1]
            found |= alarms.from_passes(np.array([*grades, second]), floor, figures)
    elif earlier:
        found |= alarms.from_history(earlier[0], panel, grades, figures, facts["queries"])
    if not itself:
        found |= alarms.from_floors(ours.study.settings.drift, figures)

    problem = next((own.stopped for own in tallies if own.stopped), None)
    lost = 1 - both.height / distinct.height
    if not book.is_labels and lost > _MOST_FAILED and not tally.error:
        problem = problem or f"{lost:.0%} of the sample got no grade."
    defined = {name: figure for name, figure in figures.items() if not np.isnan(figure.value)}
    facts |= {name: defined[name].value if name in defined else None for name in figures}
    check = Check(
        judge=book.judge.name,
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        alarm=bool(found),
        alarms=found,
        verdict=alarms.in_words(itself, found, figures, facts),
        noise_floor=floor.flips if floor and earlier else None,
        intervals={name: f.interval for name, f in defined.items() if not np.isnan(f.error)},
        undefined={name: why_undefined(name, facts) for name in figures if name not in defined},
        disagreements=disagreements(ours, book, both),
        **facts,
    )
    # The history holds no reasoning, so that forgetting a document need not rewrite it.
    record = {
        "of": ours.judge.name,
        "key": key,
        "is_baseline": not (problem or tally.error or found.keys() & alarms.OF_GRADES),
        "panel": panel,
        "errors": {name: f.error for name, f in defined.items() if not np.isnan(f.error)},
        "check": asdict(replace(check, disagreements=[])),
    }
    return check, record, problem and f"{book.judge.name}: {problem}"


def history(study: Workspace) -> History:
    shown = [name for name in PastCheck.__dataclass_fields__ if name != "of"]
    past = [
        PastCheck(of=record["of"], **{name: record["check"][name] for name in shown})
        for record in study.records.checks()
    ]
    return History(study=study.name, checks=past)
