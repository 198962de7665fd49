"""What `health` returns, and how it is shown in a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalcluster.display.terminal import Terminal
from evalcluster.errors import counted, examples
from evalcluster.scoring.analysis_results import AnalysisResult, Score, score_text


@dataclass(frozen=True, kw_only=True)
class Contribution:
    """What a system or a family adds to the pool, and what the pool would say without it."""

    name: str
    systems: list[str]
    pairs: int
    unique: int  # pairs that nothing else retrieves
    unique_relevant: int
    unique_ungraded: int
    score: Score  # of its best system
    score_left_out: Score  # of that system, were its unique pairs worth nothing
    rank: int
    rank_left_out: int
    swaps: int  # pairs of other systems that change places without it
    untied_swaps: int  # those of them that were not tied
    new_leader: str | None  # if another of the other systems comes first


@dataclass(frozen=True, kw_only=True)
class Tie:
    """A system that is tied with the leader."""

    leader: str
    system: str
    difference: Score
    swap_probability: float
    more_queries: int | None  # None if the two are level, or grades are missing


@dataclass(frozen=True, kw_only=True)
class Health(AnalysisResult):
    """What each system adds to the pool, and how far the leaderboard rests on that."""

    pairs: int
    relevant: int
    ungraded: int
    systems: list[Contribution]  # best first
    family: str | None  # the attribute that makes the families
    families: list[Contribution]
    nothing_relevant: list[str]  # queries
    nothing_relevant_yet: list[str]  # those that still have pairs with no grade
    ties: list[Tie]
    settled: bool  # no missing grade could change which systems are best

    def show_body(self, out: Terminal) -> None:
        out.say(f"Pool: {counted(self.pairs, 'pair')}, {self.relevant:,} relevant.")
        _show_contributions(out, "System", self.systems)
        if self.family:
            _show_contributions(out, self.family, self.families)
        out.say()
        self._show_queries_with_nothing_relevant(out)
        explanations = [
            "Unique pairs are retrieved by nothing else. Left out, they count as not relevant; "
            "swaps are then pairs of other systems that change places."
        ]
        if self.ties:
            self._show_ties(out)
            explanations.append("More queries assumes that the gap is real.")
        self.show_legend(out, explanations)

    def _show_queries_with_nothing_relevant(self, out: Terminal) -> None:
        for queries, problem in (
            (self.nothing_relevant, "nothing relevant in the pool"),
            (self.nothing_relevant_yet, "nothing relevant among the pairs graded so far"),
        ):
            if queries:
                subject = counted(len(queries), "query has", "queries have")
                out.say(f"{subject} {problem}: {examples(queries, 10)}")
        if not (self.nothing_relevant or self.nothing_relevant_yet):
            out.say("Every query has a relevant document in the pool.")

    def _show_ties(self, out: Terminal) -> None:
        rows = [
            [
                tie.system,
                score_text(tie.difference, "+"),
                f"{tie.swap_probability:.1%}",
                f"about {tie.more_queries:,}" if tie.more_queries else "unknown",
            ]
            for tie in self.ties
        ]
        out.say()
        out.table([f"Tied with {self.ties[0].leader}", "Gap", "Swap", "More queries"], rows)


def _show_contributions(out: Terminal, kind: str, contributions: Sequence[Contribution]) -> None:
    """Prints a table of systems or of families, and what leaving each out would change."""
    header = [kind, "Pairs", "Unique", "Unique relevant", "Score", "Score left out"]
    header += ["Rank", "Rank left out", "Swaps"]
    out.say()
    out.table(header, [_contribution_row(contribution) for contribution in contributions])
    for contribution in contributions:
        if contribution.new_leader:
            out.say(
                f"Without {contribution.name}, {contribution.new_leader} moves to the top of the "
                "rest.",
                "bold",
            )
    untied = [contribution.name for contribution in contributions if contribution.untied_swaps]
    if untied:
        out.say(f"Systems that were not tied change places without {examples(untied, 8)}.", "bold")
    elif any(contribution.swaps for contribution in contributions):
        out.say("Whichever is left out, only tied systems change places among the rest.", "bold")
    else:
        out.say("Whichever is left out, the rest keep their order.", "bold")


def _contribution_row(contribution: Contribution) -> list[str]:
    unique_relevant = f"{contribution.unique_relevant:,}"
    if contribution.unique_ungraded:
        unique_relevant += f" to {contribution.unique_relevant + contribution.unique_ungraded:,}"
    return [
        contribution.name,
        f"{contribution.pairs:,}",
        f"{contribution.unique:,}",
        unique_relevant,
        score_text(contribution.score),
        score_text(contribution.score_left_out),
        str(contribution.rank),
        str(contribution.rank_left_out),
        f"{contribution.swaps:,}",
    ]
