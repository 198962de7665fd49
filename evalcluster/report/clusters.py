"""Submitted jobs and campaigns in a terminal."""

from evalcluster.report import wording
from evalcluster.report.body import body
from evalcluster.report.study import show_leaderboard
from evalcluster.report.terminal import Terminal
from evalcluster.report.text import dollars
from evalcluster.results.clusters import (
    CampaignEntry,
    CampaignResult,
    JobList,
    Submission,
    Validation,
)

_FIGURES = {
    "ρ": ("rho", ".3f"),
    "τ": ("tau", ".3f"),
    "Same order": ("same_order", ".1%"),
    "Or tied": ("same_order_or_tied", ".1%"),
    "Bias": ("bias", "+.1%"),
}


@body.register
def _submission(result: Submission, out: Terminal) -> None:
    job = result.job
    if result.printed:
        out.say(result.printed)
    elif result.status is not None:
        out.say(f"Job {job.id} ended with status {result.status}.")
    else:
        out.say(f"Job {job.id} is {job.state}. To follow it:")
        out.say(f"  evalcluster submit --address {result.address} logs {job.id}")
    if result.error:
        out.say(f"Error: {result.error}", "bold red")


@body.register
def _jobs(result: JobList, out: Terminal) -> None:
    rows = [
        [j.id, j.submitted, j.study, j.command, j.state if j.status is None else f"exit {j.status}"]
        for j in result.jobs
    ]
    out.table(["Job", "Submitted", "Study", "Command", "State"], rows, left=5)


@body.register
def _campaign(result: CampaignResult, out: Terminal) -> None:
    for entry in result.entries:
        out.say(f"\n{entry.study}, judged by {entry.judge}", "bold")
        show_leaderboard(entry, out)
    header = ["Study", "Judge", "Leader", "Tied", "Systems", "Pairs", "Reuse", "Cost"]
    header += ["Metric", "Leader's score"]
    validated = any(entry.validation for entry in result.entries)
    out.say()
    out.table(
        header + ["Queries", *_FIGURES] * validated,
        [row for entry in result.entries for row in _rows(entry, validated)],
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
