"""The study's judges set side by side, on the grades that they have already given."""

from dataclasses import dataclass, field
from itertools import combinations, takewhile

import numpy as np
import polars as pl

from evalcluster.errors import SetupError
from evalcluster.pool import Pool
from evalcluster.results import Correction
from evalcluster.stats.agreement import rho
from evalcluster.stats.correction import SMALLEST_SAMPLE
from evalcluster.workflows.findings.answer import Answer
from evalcluster.workflows.findings.costs import Spend, spend
from evalcluster.workflows.grades.gradebook import Gradebook
from evalcluster.workflows.watching.agreement import on_pairs
from evalcluster.workflows.watching.correct import estimated
from evalcluster.workflows.watching.history import Series
from evalcluster.workflows.watching.side_by_side import Side, side_by_side

_MOST_PAIRS = 50_000  # for one agreement; more would only move its third decimal


@dataclass(frozen=True)
class Agreement:
    of: str
    against: str
    time: str | None  # of the drift check; None if it is of stored grades
    pairs: int
    compared_on: str
    kappa: float | None
    rho: float | None  # between leaderboards
    grades: list[float]
    confusion: list[list[int]]  # `of` down, `against` across


@dataclass
class Judges:
    spends: list[Spend] = field(default_factory=list)
    agreements: list[Agreement] = field(default_factory=list)
    corrections: list[Correction] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def agreement(self, first: str, second: str) -> Agreement | None:
        return next((a for a in self.agreements if {a.of, a.against} == {first, second}), None)


def from_checks(history: list[Series]) -> list[Agreement]:
    """The latest check of each two judges that compared any pairs."""
    shown = [name for name in Agreement.__dataclass_fields__ if name not in ("of", "against")]
    checks = [(own, check) for own in history for check in own.checks if check["pairs"]]
    latest = {
        frozenset((own.of, own.against)): Agreement(
            own.of, own.against, **{k: check[k] for k in shown}
        )
        for own, check in sorted(checks, key=lambda pair: pair[1]["time"])
    }
    return list(latest.values())


def judges(found: Answer, history: list[Series]) -> Judges:
    ours, result = found.book, Judges()
    graded = {ours: found.standing}
    for name in ours.study.settings.judges:
        try:
            book = (
                ours if name == ours.judge.name else Gradebook(ours.study, ours.study.judge(name))
            )
            if all(book.identity != known.identity for known in graded):
                graded[book] = _standing(book, found)
        except SetupError:  # its message can quote a file, so it stays out of the page
            result.notes.append(
                f"The judge {name} is left out. `evalcluster compare --judge {name}` says why."
            )
    spends = (spend(b, own) for b, own in graded.items() if "doc_hash" in own and not b.is_labels)
    result.spends = [own for own in spends if own.graded or own.rescores_usd != 0]
    graded = {book: own for book, own in graded.items() if own["grade"].count()}

    stored = []
    if len(graded) > 1:
        top, twos = found.pool.narrowed(depth=found.metric.cutoff), combinations(graded.items(), 2)
        stored = [own for two in twos if (own := _agreement(top, *two, found.board.seed))]
    by_names = {frozenset((a.of, a.against)): a for a in (*from_checks(history), *stored)}
    result.agreements = list(by_names.values())
    for book in list(graded)[1:]:
        result.corrections += _correction(found, book, graded[book])
    return result


def _standing(book: Gradebook, found: Answer) -> pl.DataFrame:
    if book.is_labels:
        standing = book.standing(found.pool.pairs)
        return standing.with_columns(grade=pl.when(book.speaks).then("grade"))
    if not found.book.is_labels:
        return book.standing(found.pool.pairs)
    if not book.ledger.has_grades:  # spares reading the corpus
        return found.pool.pairs.with_columns(grade=None)
    return book.standing(book.pool().pairs)


def _agreement(top: Pool, first: Side, second: Side, seed: int) -> Agreement | None:
    """Leaderboards go down to the deciding metric's cut-off, as in a drift check."""
    (ours, standing), (theirs, their_standing) = first, second
    pairs = standing.with_columns(theirs=their_standing["grade"])
    both = pairs.filter(~pl.col("repeat"), ours.speaks, theirs.speaks).drop_nulls(
        ["grade", "theirs"]
    )
    if both.is_empty():
        return None
    figures, facts = on_pairs(ours, theirs, both.sample(min(both.height, _MOST_PAIRS), seed=seed))
    whole = side_by_side(top, first, second)
    values = {
        "kappa": figures["kappa"].value,
        "rho": rho(next(iter(whole.scores.values())).sum(axis=2)) if whole else np.nan,
    }
    facts |= {name: None if np.isnan(value) else value for name, value in values.items()}
    del facts["queries"]
    return Agreement(ours.judge.name, theirs.judge.name, None, **facts)


def _correction(found: Answer, other: Gradebook, standing: pl.DataFrame) -> list[Correction]:
    """On the queries that a file labels, or on those that `calibrate` or `migrate` drew."""
    pool = found.pool if other.is_labels or not found.book.is_labels else other.pool()
    if other.is_labels:
        sample = [query for query in pool.answered if query in other.labelled_queries]
    else:
        lacking = set(standing.filter(pl.col("grade").is_null())["query_id"])
        sample = list(
            takewhile(lambda q: q not in lacking, pool.shuffled_queries(found.board.seed))
        )
    if len(sample) < SMALLEST_SAMPLE:
        return []
    command = f"calibrate --against {other.judge.name}"
    return [estimated(found.book, other, pool, sorted(sample), command)[0]]
