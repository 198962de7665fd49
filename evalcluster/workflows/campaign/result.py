"""What `campaign` returns, and how it is shown in a terminal."""

from dataclasses import dataclass

from evalcluster.display.terminal import Terminal
from evalcluster.display.text import dollars
from evalcluster.results.base import Spent
from evalcluster.scoring import wording
from evalcluster.scoring.results import Comparison

_FIGURES = {
    "ρ": ("rho", ".3f"),
    "τ": ("tau", ".3f"),
    "Same order": ("same_order", ".1%"),
    "Or tied": ("same_order_or_tied", ".1%"),
    "Bias": ("bias", "+.1%"),
}


@dataclass(frozen=True)
class Validation:
    """A judge's leaderboard on one metric, against that of human labels. Undefined is None."""

    metric: str
    queries: int  # that both graded whole
    rho: float | None
    tau: float | None
    same_order: float | None  # the share of pairs of systems
    same_order_or_tied: float | None  # the same, excusing pairs that the labels leave tied
    bias: float | None  # the mean score over the mean by the labels, less 1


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
    entries: list[CampaignEntry]

    main_tables = ("entries",)

    def show_body(self, out: Terminal) -> None:
        for entry in self.entries:
            out.say(f"\n{entry.study}, judged by {entry.judge}", "bold")
            entry.show_leaderboard(out)
        header = ["Study", "Judge", "Leader", "Tied", "Systems", "Pairs", "Reuse", "Cost"]
        header += ["Metric", "Leader's score"]
        validated = any(entry.validation for entry in self.entries)
        out.say()
        out.table(
            header + ["Queries", *_FIGURES] * validated,
            [row for entry in self.entries for row in _rows(entry, validated)],
            left=3,
        )
        legend = "Cost is what the pool's judgments were bought for, in this command or before."
        if validated:
            legend += (
                " The rest is against human labels, on the queries that both graded whole. 'Same "
                "order' is the share of pairs of systems; 'Or tied' excuses those that the labels "
                "leave tied. Bias is that of the mean score."
            )
        out.say(legend, "dim")


def _rows(entry: CampaignEntry, validated: bool) -> list[list[str]]:
    leader, cost = entry.systems[0], entry.pool_cost_usd
    counts = (f"{n:,}" for n in (len(entry.best) - 1, len(entry.systems), entry.pool.pairs))
    about = [entry.study, entry.judge, leader.name if entry.settled else "undecided", *counts]
    about += [f"{entry.reuse:.1%}", "unknown" if cost is None else dollars(cost)]
    figures = {own.metric: _figures(own) for own in entry.validation}
    return [
        [
            *([""] * len(about) if number else about),
            metric,
            wording.score(leader, metric),
            *figures.get(metric, ["-"] * (len(_FIGURES) + 1) * validated),
        ]
        for number, metric in enumerate(entry.metrics)
    ]


def _figures(validation: Validation) -> list[str]:
    values = ((getattr(validation, name), form) for name, form in _FIGURES.values())
    return [f"{validation.queries:,}", *("-" if v is None else f"{v:{f}}" for v, f in values)]
