"""Judge the delta, then compare."""

from collections.abc import Sequence
from dataclasses import replace

from evalcluster.results import Run, combined
from evalcluster.workflows.grades.gradebook import Gradebook
from evalcluster.workflows.grades.plan import plan
from evalcluster.workflows.grades.spending import Spending
from evalcluster.workflows.ranking.compare import compare


def run(spending: Spending, judges: Sequence[str | None], seed: int) -> Run:
    study = spending.study
    books = [Gradebook(study, study.judge(name)) for name in dict.fromkeys(judges)]
    pools = {book: book.pool_to_judge() for book in books}
    wanted = {book: pool.pairs for book, pool in pools.items()}
    spending.buy(wanted, lambda book, _, retry_failed: plan(book, retry_failed))
    spending.raise_errors()

    def result(book: Gradebook) -> Run:
        planned, tally = spending.estimates[book], spending.tallies[book]
        comparison = compare(book, pools[book], seed, spending.job.id)
        notes = list(dict.fromkeys(planned.notes + comparison.notes))
        if tally.unpriced and tally.cost:
            notes.append(f"The cost leaves out {tally.unpriced:,} calls with no reported usage.")
        return combined(
            Run,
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
    return replace(first, others=others, incomplete=incomplete, **spending.totals())
