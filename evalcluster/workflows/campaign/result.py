"""What `campaign` returns, and how it is shown in a terminal."""

from dataclasses import dataclass

from evalcluster.display.terminal import Terminal
from evalcluster.display.text import dollars
from evalcluster.results.base import Spent
from evalcluster.scoring import wording
from evalcluster.scoring.results import Comparison

_VALIDATION_HEADER = ["Queries", "ρ", "τ", "Same order", "Or tied", "Bias"]


@dataclass(frozen=True)
class Validation:
    """A judge's leaderboard on one metric, against that of human labels. Undefined is None."""

    metric: str
    queries: int  # that both graded whole
    rho: float | None = None
    tau: float | None = None
    same_order: float | None = None  # the share of pairs of systems
    same_order_or_tied: float | None = None  # the same, excusing pairs that the labels leave tied
    bias: float | None = None  # the mean score over the mean by the labels, minus 1


@dataclass(frozen=True, kw_only=True)
class CampaignEntry(Comparison):
    """One study under one judge."""

    study: str
    reuse: float  # 1 - pool / retrieved
    calls: int
    cost_usd: float | None  # spent by this command
    pool_cost_usd: float | None  # paid for the pool's judgments, by whichever command
    validation: list[Validation]  # empty without human labels


@dataclass(frozen=True, kw_only=True)
class CampaignResult(Spent):
    """The leaderboards of all of a campaign's studies and judges."""

    entries: list[CampaignEntry]

    main_tables = ("entries",)

    def show_body(self, out: Terminal) -> None:
        for entry in self.entries:
            out.say(f"\n{entry.study}, judged by {entry.judge}", "bold")
            entry.show_leaderboard(out)
        header = ["Study", "Judge", "Leader", "Tied", "Systems", "Pairs", "Reuse", "Cost"]
        header += ["Metric", "Leader's score"]
        legend = "Cost is what the pool's judgments were bought for, in this command or before."
        has_validation = any(entry.validation for entry in self.entries)
        if has_validation:
            header += _VALIDATION_HEADER
            legend += (
                " The rest is against human labels, on the queries that both graded whole. 'Same "
                "order' is the share of pairs of systems; 'Or tied' excuses those that the labels "
                "leave tied. Bias is that of the mean score."
            )
        rows = [row for entry in self.entries for row in _rows(entry, has_validation)]
        out.say()
        out.table(header, rows, left=3)
        out.say(legend, "dim")


def _rows(entry: CampaignEntry, has_validation: bool) -> list[list[str]]:
    """Returns a row for each of an entry's metrics. Only the first names the study."""
    leader = entry.systems[0]
    overview = [
        entry.study,
        entry.judge,
        leader.name if entry.settled else "undecided",
        f"{len(entry.best) - 1:,}",
        f"{len(entry.systems):,}",
        f"{entry.pool.pairs:,}",
        f"{entry.reuse:.1%}",
        "unknown" if entry.pool_cost_usd is None else dollars(entry.pool_cost_usd),
    ]
    validations = {validation.metric: validation for validation in entry.validation}
    rows = []
    for metric in entry.metrics:
        row = [*overview, metric, wording.score(leader, metric)]
        if has_validation:
            row += _validation_cells(validations.get(metric))
        rows.append(row)
        overview = [""] * len(overview)
    return rows


def _validation_cells(validation: Validation | None) -> list[str]:
    if validation is None:
        return ["-"] * len(_VALIDATION_HEADER)
    figures = [
        (validation.rho, ".3f"),
        (validation.tau, ".3f"),
        (validation.same_order, ".1%"),
        (validation.same_order_or_tied, ".1%"),
        (validation.bias, "+.1%"),
    ]
    cells = ["-" if value is None else format(value, spec) for value, spec in figures]
    return [f"{validation.queries:,}", *cells]
