"""What `select` returns, and how it is shown in a terminal."""

from dataclasses import dataclass

from evalcluster.display.terminal import Terminal
from evalcluster.errors import examples
from evalcluster.scoring.results import Leaderboard
from evalcluster.stats.bootstrap import has_enough_queries
from evalcluster.workflows.select.decision import (
    Decision,
    estimated_score_text,
    legend_text,
    saving_text,
)

_LEAD_IN_WORDS = {
    "holds": "Its lead would survive other queries.",
    "tie": "On other queries the order could change: it is, or may be, tied with {}.",
    "unclear": "It may be tied with {} on other queries; more judgments would tell.",
}


@dataclass(frozen=True, kw_only=True)
class Selection(Decision):
    """The best system, as found from a part of the pool."""

    winner: str | None  # None while it is undecided
    undecided: list[str]  # the leader so far, and those that could still beat it
    contenders: list[str]  # the leader, and those that may be as good
    best: list[str]  # the leader, and those that are or may be tied with it
    lead: str  # on other queries: "holds", "tie" or "unclear"
    recommended: str | None  # of those surely tied, the one that the study's `prefer` picks
    finished: Leaderboard | None  # the contenders judged in full, as a pool of their own

    def show_body(self, out: Terminal) -> None:
        rows = [
            [system.name, self._role(system.name), estimated_score_text(system, self.metric)]
            for system in self.systems
        ]
        out.say()
        out.table(["System", "", self.metric], rows, left=2)
        out.say(legend_text(self), "dim")
        if self.winner:
            self._show_winner(out)
        if self.recommended and self.lead == "tie":
            out.say(
                f"Recommended among the tied, by the study's prefer: {self.recommended}.", "bold"
            )
        if self.finished:
            out.say("\nThe contenders, judged in full, as a pool of their own:")
            self.finished.show_leaderboard(out)
        out.say(saving_text(self))

    def _role(self, system: str) -> str:
        if not self.winner:
            return "undecided" if system in self.undecided else ""
        if system == self.winner:
            return "winner"
        return "may be as good" if system in self.contenders else ""

    def _show_winner(self, out: Terminal) -> None:
        rivals = self.contenders[1:]
        title = "Winner"
        if rivals and not has_enough_queries(self.queries):
            title = "No sole winner; ahead"
        promise = f"within {self.tolerance:g} of the best on these queries"
        if self.confidence != 1:
            promise += f", with {100 * self.confidence:g}% confidence"
        out.say(f"{title} on {self.metric}: {self.winner} ({promise}).", "bold")
        if rivals:
            out.say(f"May be as good: {examples(rivals, 8)}.")
        if len(self.systems) > 1:
            out.say(_LEAD_IN_WORDS[self.lead].format(examples(self.best[1:], 8)))
