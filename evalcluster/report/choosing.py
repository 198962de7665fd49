"""Selections and gates, in a terminal and as Markdown."""

from evalcluster.errors import counted, examples
from evalcluster.report import markdown
from evalcluster.report.body import body
from evalcluster.report.study import show_leaderboard
from evalcluster.report.terminal import Terminal
from evalcluster.report.text import dollars
from evalcluster.results.choosing import Decision, EstimatedSystem, GateResult, Selection
from evalcluster.stats.bootstrap import FEWEST_QUERIES

_LEADS = {
    "holds": "Its lead would survive other queries.",
    "tie": "On other queries the order could change: it is, or may be, tied with {}.",
    "unclear": "It may be tied with {} on other queries; more judgments would tell.",
}


@body.register
def _selection(result: Selection, out: Terminal) -> None:
    leader, *rivals = result.contenders
    rows = [
        [system.name, _role(result, system.name), _score(system, result.metric)]
        for system in result.systems
    ]
    out.say()
    out.table(["System", "", result.metric], rows, left=2)
    out.say(_legend(result), "dim")
    if result.winner:
        sure = "" if result.confidence == 1 else f", with {100 * result.confidence:g}% confidence"
        promise = f"within {result.tolerance:g} of the best on these queries{sure}"
        title = (
            "Winner" if result.queries >= FEWEST_QUERIES or not rivals else "No sole winner; ahead"
        )
        out.say(f"{title} on {result.metric}: {leader} ({promise}).", "bold")
        if rivals:
            out.say(f"May be as good: {examples(rivals, 8)}.")
        if len(result.systems) > 1:
            out.say(_LEADS[result.lead].format(examples(result.best[1:], 8)))
    if result.recommended and result.lead == "tie":
        out.say(f"Recommended among the tied, by the study's prefer: {result.recommended}.", "bold")
    if result.finished:
        out.say("\nThe contenders, judged in full, as a pool of their own:")
        show_leaderboard(result.finished, out)
    out.say(_saved(result))


@body.register
def _gate(result: GateResult, out: Terminal) -> None:
    out.say()
    out.table(["System", result.metric], _gate_rows(result))
    out.say(_legend(result), "dim")
    out.say(f"{result.verdict.capitalize()}: {result.why}", "bold")
    for line in filter(None, [_difference(result), _saved(result)]):
        out.say(line)


def gate_markdown(result: GateResult) -> str:
    spent = f" It cost {dollars(result.cost_usd)}." if result.calls else ""
    said = [_difference(result), result.incomplete, _legend(result), _saved(result) + spent]
    paragraphs = [
        f"### {result.verdict.capitalize()}",
        markdown.escaped(result.why),
        markdown.table(["System", result.metric], _gate_rows(result)),
        *map(markdown.escaped, filter(None, [*said, *result.notes])),
    ]
    return "\n\n".join(paragraphs)


def _gate_rows(result: GateResult) -> list[list[str]]:
    return [[system.name, _score(system, result.metric)] for system in result.systems]


def _difference(result: GateResult) -> str | None:
    if result.interval is None:
        return None
    around = "from {:+z.4f} to {:+z.4f} on 90% of other sets of queries".format(*result.interval)
    if result.difference is None:
        return f"The difference lies within the range {around}."
    return f"The difference is {result.difference:+z.4f}, and {around}."


def _role(result: Selection, name: str) -> str:
    if not result.winner:
        return "undecided" * (name in result.undecided)
    return "winner" if name == result.winner else "may be as good" * (name in result.contenders)


def _score(system: EstimatedSystem, metric: str) -> str:
    score, (low, high) = system.scores[metric], system.intervals[metric]
    if score is None:
        return f"{low:.4f} to {high:.4f}"
    return f"~{score:.3f} [{low:.3f}, {high:.3f}]" if system.estimated else f"{score:.4f}"


def _legend(result: Decision) -> str:
    said = [f"Judged by {result.judge}, over {counted(result.queries, 'query', 'queries')}."]
    scores = [system.scores[result.metric] for system in result.systems if system.estimated]
    if any(score is not None for score in scores):
        said.append("~ marks an estimate of the whole pool's score, with its 95% interval.")
    if None in scores:
        said.append("'a to b' is the range that unjudged pairs allow.")
    return " ".join(said)


def _saved(result: Decision) -> str:
    judged, saving = result.pool.judged, result.saving
    did = f"Judged {counted(judged, 'pair')}" if judged else "Judged nothing new"
    did += f" in {counted(result.rounds, 'round')}" * bool(judged and result.rounds)
    if saving.whole <= judged:
        return f"{did}." + f" The pool has {result.pool.pairs:,}." * bool(judged)
    price = f" ({dollars(saving.whole_usd)})" if saving.whole_usd else ""
    times = f": {saving.times:.1f} times as many" if saving.times and not result.incomplete else ""
    return f"{did}. Judging every top result would have taken {saving.whole:,}{price}{times}."
