"""Many studies and several judges, under one estimate, one budget and shared quotas."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from evalcluster.errors import SetupError, suggest
from evalcluster.inputs.files import find, shown
from evalcluster.judges.judge import Judge
from evalcluster.pool import Pool
from evalcluster.results import combined
from evalcluster.results.clusters import CampaignEntry, CampaignResult, Validation
from evalcluster.stats.validation import validate
from evalcluster.study import study_path
from evalcluster.study.campaign import CampaignSettings
from evalcluster.workflows.grades.gradebook import Gradebook
from evalcluster.workflows.grades.spending import Spending
from evalcluster.workflows.ranking.compare import compare
from evalcluster.workflows.watching.side_by_side import side_by_side
from evalcluster.workflows.workspace.workspace import Workspace


def open_studies(path: Path, settings: CampaignSettings) -> list[Workspace]:
    """The campaign's studies, each with the campaign's budget in place of its own."""
    files = (file for pattern in settings.studies for file in find(path.parent, pattern))
    studies = [Workspace(file) for file in dict.fromkeys(map(study_path, files))]
    where = shown(str(path))
    for name, count in Counter(study.name for study in studies).items():
        if count > 1:
            raise SetupError(f"{where}: {count} studies are named {name}. Set name in each.")
    for study in studies:
        if settings.budget_usd is None and study.settings.budget_usd is not None:
            raise SetupError(
                f"{where}: the study {study.name} has a budget, and the campaign has none. Set "
                "budget_usd here: it is the cap for all of its studies together."
            )
        study.settings = study.settings.model_copy(update={"budget_usd": settings.budget_usd})
    known = sorted({name for study in studies for name in study.settings.judges})
    if "against" in settings.model_fields_set and settings.against not in known:
        raise SetupError(
            f"{where}: against: no study has a judge {settings.against}. "
            f"{suggest(settings.against, known)}"
        )
    return studies


def judges_of(study: Workspace, names: Sequence[str]) -> list[Judge]:
    asked: Sequence[str | None] = list(dict.fromkeys(names)) or [None]
    return [study.judge(name) for name in asked]


def labels_of(study: Workspace, against: str) -> Judge | None:
    if against not in study.settings.judges:
        return None
    judge = study.judge(against)
    if judge.settings.provider != "labels":
        raise SetupError(f"The judge {against} of {study.name} must be labels to validate against.")
    return judge


def campaign(
    spending: Spending, studies: Sequence[Workspace], names: Sequence[str], against: str, seed: int
) -> CampaignResult:
    books = {study: [Gradebook(study, j) for j in judges_of(study, names)] for study in studies}
    pools = {book: book.pool_to_judge() for study in studies for book in books[study]}
    humans = {s: Gradebook(s, judge) for s in studies if (judge := labels_of(s, against))}
    for study, human in humans.items():  # a fault in a file should show before anything is spent
        human.standing(study.pool.pairs)

    spending.announce({book: pool.pairs for book, pool in pools.items()})
    for study in studies:
        if spending.job.interrupts:
            break
        spending.buy_announced({book: pools[book].pairs for book in books[study]})
        spending.raise_errors()

    def entry(book: Gradebook) -> CampaignEntry:
        pool, tally, human = pools[book], spending.tallies[book], humans.get(book.study)
        comparison = compare(book, pool, seed, spending.job.id, "campaign")
        is_checked = human is not None and book.judge.name != against
        return combined(
            CampaignEntry,
            comparison,
            study=book.study.name,
            reuse=1 - pool.pairs.height / pool.ranks.height,
            calls=tally.calls,
            cost_usd=tally.known_cost,
            pool_cost_usd=book.paid(pool.pairs),
            validation=_validation(book, human, pool, seed) if human and is_checked else [],
            incomplete=tally.explain(comparison.incomplete),
        )

    entries = [entry(book) for book in pools]
    short = (f"{e.study}, {e.judge}: {e.incomplete}" for e in entries if e.incomplete)
    notes = [f"{e.study}: {note}" for e in entries for note in e.notes]
    return CampaignResult(
        entries=entries,
        notes=list(dict.fromkeys(notes)),
        incomplete="\n".join(short) or None,
        **spending.totals(),
    )


def _validation(book: Gradebook, human: Gradebook, pool: Pool, seed: int) -> list[Validation]:
    """On the queries that the labels have, and that both have graded whole."""
    ours, theirs = ((own, own.standing(pool.pairs)) for own in (book, human))
    unanswered = human.labelled_queries.intersection(pool.queries).difference(pool.answered)
    both = side_by_side(pool, ours, theirs, unanswered)
    if both is None:
        metrics = book.study.settings.parsed_metrics
        return [Validation(str(metric), 0, None, None, None, None, None) for metric in metrics]
    return [
        Validation(
            str(metric),
            len(both.pool.queries),
            **{
                name: None if math.isnan(value) else float(value)
                for name, value in validate(scores[0], scores[1], seed).items()
            },
        )
        for metric, scores in both.scores.items()
    ]
