"""The other ways to have a pool judged, priced side by side."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from evalcluster.errors import SetupError
from evalcluster.judges.judge import Judge
from evalcluster.results import Estimate, Plan
from evalcluster.results.study import PriceOption
from evalcluster.workflows.grades.gradebook import Gradebook
from evalcluster.workflows.grades.plan import estimate, plan


def plan_with_options(book: Gradebook, retry_failed: bool) -> Plan:
    planned, study = plan(book, retry_failed), book.study
    if book.is_labels:
        return planned
    options = [_option(book.judge, planned, True)]
    for judge in _others(book):
        other = estimate(Gradebook(study, judge), study.texts.pool.pairs, retry_failed)
        options.append(_option(judge, other, False))
    return replace(planned, options=options)


def _others(book: Gradebook) -> Iterator[Judge]:
    """The study's judges, each with reasoning and without; but for the one that is planned."""
    study, own = book.study, book.judge
    for name, settings in sorted(study.settings.judges.items(), key=lambda j: j[0] != own.name):
        if settings.provider == "labels":
            continue
        with suppress(SetupError):  # a fault in another judge shows when that one is used
            judge = own if name == own.name else study.judge(name)
            if judge is not own:
                yield judge
            if judge.is_served and settings.reasoning:
                yield replace(judge, settings=settings.model_copy(update={"reasoning": False}))


def _option(judge: Judge, delta: Estimate, is_current: bool) -> PriceOption:
    reasons = judge.is_served and judge.settings.reasoning
    return PriceOption(
        judge.name, reasons, is_current, delta.calls, delta.online_usd, delta.batch_usd
    )
