"""Judge the delta, then compare."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from evalcluster.cluster.job import Job, JobOptions
from evalcluster.cluster.tally import Tally
from evalcluster.errors import SetupError
from evalcluster.judges.keys import read_key
from evalcluster.results import Comparison, Plan, Run, combined
from evalcluster.workflows.compare import compare
from evalcluster.workflows.gradebook import Gradebook
from evalcluster.workflows.judging import ensure_judged
from evalcluster.workflows.plan import plan, price_needed
from evalcluster.workflows.workspace import Workspace

ASK_ABOVE_USD = 5


class Watcher(Protocol):
    """Whoever is following a command."""

    def estimate(self, plan: Plan) -> None: ...

    def confirm(self, question: str) -> bool | None:
        """None when there is nobody to ask."""

    def progress(self, tallies: Sequence[Tally]) -> None: ...


def run(
    study: Workspace,
    judges: Sequence[str | None],
    options: JobOptions,
    watcher: Watcher,
    seed: int,
    yes: bool,
) -> Run:
    books = [Gradebook(study, study.judge(name)) for name in dict.fromkeys(judges)]
    plans = {book: plan(book, options.retry_failed) for book in books}
    for book in books:
        watcher.estimate(plans[book])
    paying = [book for book in books if not book.is_labels]
    if options.ray in (None, "local"):  # on a cluster, the keys are the nodes'
        for book in paying:
            if plans[book].calls:
                read_key(book.judge)
    agreed = _agree(study, plans, yes, watcher)

    def repinned(book: Gradebook) -> None:
        plans[book] = plan(book, options.retry_failed)
        watcher.estimate(plans[book])
        _agree(study, plans, agreed, watcher)

    tallies = {book: Tally(book.judge.name) for book in books}
    shown = [tallies[book] for book in paying]
    job = Job(study.settings.budget_usd, options, lambda: watcher.progress(shown))
    if paying:
        study.remember()
        with job:
            wanted = dict.fromkeys(paying, study.texts.pool.pairs)
            ensure_judged(job, wanted, tallies, repinned)
    for tally in tallies.values():
        if tally.error:
            kept = f" What was judged is kept: {tally.graded:,} pairs." if tally.graded else ""
            raise SetupError(f"{tally.error}{kept}")

    first, *others = (
        _result(plans[book], compare(book, book.pool(), seed, job.id), tallies[book])
        for book in books
    )
    everyone = [first, *others]
    return replace(
        first,
        others=others,
        calls=sum(result.calls for result in everyone),
        estimate_usd=_total([result.estimate_usd for result in everyone]),
        cost_usd=_total([result.cost_usd for result in everyone]),
        incomplete=first.incomplete
        or next(
            (f"{other.judge}: {other.incomplete}" for other in others if other.incomplete), None
        ),
    )


def _total(dollars: Sequence[float | None]) -> float | None:
    return None if None in dollars else sum(filter(None, dollars), 0.0)


def _agree(study: Workspace, plans: dict[Gradebook, Plan], yes: bool, watcher: Watcher) -> bool:
    """Stops unless the spending is capped, small or agreed to. Returns whether it was agreed to."""
    if study.settings.budget_usd is not None:
        for book, planned in plans.items():
            if planned.estimate_usd is None:
                raise SetupError(f"budget_usd cannot be kept. {price_needed(book.judge)}")
        return yes
    total = _total([planned.estimate_usd for planned in plans.values()])
    if yes or (total is not None and total <= ASK_ABOVE_USD):
        return yes
    cost = "an unknown amount" if total is None else f"about ${total:,.2f}"
    answer = watcher.confirm(f"This will cost {cost}. Go on?")
    if answer is None:
        raise SetupError(f"This would cost {cost}. Give --yes, or set budget_usd in the study.")
    if not answer:
        raise SetupError("Stopped at your word.")
    return True


def _result(planned: Plan, comparison: Comparison, tally: Tally) -> Run:
    notes = list(dict.fromkeys(planned.notes + comparison.notes))
    priced = tally.cost or not tally.unpriced
    if tally.unpriced and priced:
        notes.append(f"The cost leaves out {tally.unpriced:,} calls whose usage was not reported.")
    incomplete = comparison.incomplete and " ".join(
        filter(None, [tally.stopped, comparison.incomplete])
    )
    return combined(
        Run,
        planned,
        comparison,
        calls=tally.calls,
        cost_usd=tally.cost if priced else None,
        notes=notes,
        incomplete=incomplete,
    )
