"""A command's spending: the estimate, the user's yes, and the job that buys."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Protocol, Self

import polars as pl

from evalcluster.cluster.job import Job, JobOptions
from evalcluster.cluster.nodes import check_nodes
from evalcluster.cluster.ray_session import ray_session
from evalcluster.cluster.tally import Tally
from evalcluster.errors import SetupError
from evalcluster.judges.keys import read_key
from evalcluster.results import Estimate
from evalcluster.workflows.grades.gradebook import Gradebook
from evalcluster.workflows.grades.judging import ensure_judged
from evalcluster.workflows.grades.plan import estimate, price_needed
from evalcluster.workflows.workspace.workspace import Workspace

ASK_ABOVE_USD = 5

Estimator = Callable[[Gradebook, pl.DataFrame, bool], Estimate]


class Watcher(Protocol):
    """Whoever is following a command."""

    def estimate(self, estimate: Estimate) -> None: ...

    def confirm(self, question: str) -> bool | None:
        """None when there is nobody to ask."""

    def progress(self, tallies: Sequence[Tally]) -> None: ...


class Spending:
    """It may buy several times; the budget, the yes and the workers last for the whole command."""

    def __init__(self, study: Workspace, options: JobOptions, watcher: Watcher, yes: bool) -> None:
        self.study, self._watcher, self._agreed = study, watcher, yes
        self.estimates: dict[Gradebook, Estimate] = {}
        self.tallies: dict[Gradebook, Tally] = {}
        self._estimators: dict[Gradebook, Callable[[], Estimate]] = {}
        self._shown: list[Tally] = []
        self.job = Job(study.settings.budget_usd, options, lambda: watcher.progress(self._shown))
        self._stack, self._cluster = ExitStack(), ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(self._cluster)  # left only once the job's workers are gone
        self._stack.enter_context(self.job)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def buy(
        self, wanted: Mapping[Gradebook, pl.DataFrame], estimator: Estimator = estimate
    ) -> None:
        """Makes sure that each judge has graded its pairs."""
        self.announce(wanted, estimator)
        self.buy_announced(wanted)

    def announce(
        self, most: Mapping[Gradebook, pl.DataFrame], estimator: Estimator = estimate
    ) -> None:
        """Shows what these pairs would cost, and has that agreed to. Once for a book."""
        retry_failed = self.job.options.retry_failed
        several = len({book.study for book in most}) > 1
        for book, pairs in most.items():
            self._estimators[book] = partial(estimator, book, pairs, retry_failed)
            self._estimate(book, shown=not several)
            self.tallies[book] = Tally(book.judge.name)
        if several:
            self._watcher.estimate(_together({book: self.estimates[book] for book in most}))
        self._check_keys([book for book in most if self.estimates[book].calls])
        self._agree()

    def _check_keys(self, books: Sequence[Gradebook]) -> None:
        """On a cluster, the keys are the nodes'; but the command itself sends batches."""
        address, remote = self.job.options.ray or "local", []
        for book in books:
            if address == "local" or book.judge.settings.mode == "batch":
                read_key(book.judge)
            else:
                remote.append(book)
        if remote:
            self._cluster.enter_context(ray_session(address))
            check_nodes([b.judge for b in remote], {b.study.store.location for b in remote})

    def buy_announced(self, wanted: Mapping[Gradebook, pl.DataFrame]) -> None:
        """Some or all of what was announced; as often as need be."""

        def repinned(book: Gradebook) -> None:
            self._estimate(book)
            self._agree()

        if paying := {book: pairs for book, pairs in wanted.items() if not book.is_labels}:
            self._shown = [self.tallies[book] for book in paying]
            for book in paying:
                book.study.remember()
            ensure_judged(self.job, paying, self.tallies, repinned)

    def _estimate(self, book: Gradebook, shown: bool = True) -> None:
        self.estimates[book] = self._estimators[book]()
        if shown:
            self._watcher.estimate(self.estimates[book])

    def raise_errors(self) -> None:
        for tally in self.tallies.values():
            if tally.error:
                kept = f" What was judged is kept: {tally.graded:,} pairs." if tally.graded else ""
                raise SetupError(f"{tally.error}{kept}")

    def totals(self) -> dict[str, Any]:
        """The fields of `Spent`."""
        tallies = self.tallies.values()
        return {
            "calls": sum(tally.calls for tally in tallies),
            "estimate_usd": self._estimate_usd(),
            "cost_usd": _total([tally.known_cost for tally in tallies]),
        }

    def _estimate_usd(self) -> float | None:
        return _total([estimate.estimate_usd for estimate in self.estimates.values()])

    def _agree(self) -> None:
        """Stops unless the spending is capped, small or agreed to."""
        if self.study.settings.budget_usd is not None:
            for book, own in self.estimates.items():
                if own.estimate_usd is None:
                    raise SetupError(f"budget_usd cannot be kept. {price_needed(book.judge)}")
            return
        total = self._estimate_usd()
        if self._agreed or (total is not None and total <= ASK_ABOVE_USD):
            return
        cost = "an unknown amount" if total is None else f"about ${total:,.2f}"
        answer = self._watcher.confirm(f"This will cost {cost}. Go on?")
        if answer is None:
            raise SetupError(f"This would cost {cost}. Give --yes, or set budget_usd.")
        if not answer:
            raise SetupError("Stopped at your word.")
        self._agreed = True


def _together(estimates: Mapping[Gradebook, Estimate]) -> Estimate:
    """For several studies: they take turns, and the judges of each work at once."""
    seconds: dict[Workspace, float] = {}
    for book, own in estimates.items():
        seconds[book.study] = max(seconds.get(book.study, 0), own.estimate_seconds)
    parts = estimates.values()
    judges = ", ".join(dict.fromkeys(own.judge for own in parts if own.calls))
    dollars = _total([own.estimate_usd for own in parts])
    notes = [note for own in parts for note in own.notes]
    budget = next(iter(seconds)).settings.budget_usd
    if budget is not None and (dollars or 0) > budget >= max(p.estimate_usd or 0 for p in parts):
        notes.append(f"Together they are above budget_usd = {budget:g}, and will stop there.")
    return Estimate(
        judge=f"{judges} in {len(seconds)} studies",
        calls=sum(own.calls for own in parts),
        input_tokens=sum(own.input_tokens for own in parts),
        output_tokens=sum(own.output_tokens for own in parts),
        estimate_usd=dollars,
        online_usd=_total([own.online_usd for own in parts]),
        batch_usd=_total([own.batch_usd for own in parts]),
        estimate_seconds=sum(seconds.values()),
        time_basis="; ".join(dict.fromkeys(own.time_basis for own in parts if own.calls)),
        notes=notes,
    )


def _total(dollars: Sequence[float | None]) -> float | None:
    return None if None in dollars else sum(filter(None, dollars), 0.0)
