"""What `health` returns, and how it is shown in a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalcluster.display.terminal import Terminal
from evalcluster.errors import counted, examples
from evalcluster.scoring.analysis_results import AnalysisResult, Score, score_text, show_legend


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
    leader: str
    system: str
    difference: Score
    swap_probability: float
    more_queries: int | None  # None if the two are level, or grades are missing


@dataclass(frozen=True, kw_only=True)
class Health(AnalysisResult):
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
        _contributions(out, "System", self.systems)
        if self.family:
            _contributions(out, self.family, self.families)
        out.say()
        for queries, when in (
            (self.nothing_relevant, "nothing relevant in the pool"),
            (self.nothing_relevant_yet, "nothing relevant among the pairs graded so far"),
        ):
            if queries:
                have = counted(len(queries), "query has", "queries have")
                out.say(f"{have} {when}: {examples(queries, 10)}")
        if not self.nothing_relevant + self.nothing_relevant_yet:
            out.say("Every query has a relevant document in the pool.")
        if self.ties:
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
        show_legend(
            out,
            self,
            "Unique pairs are retrieved by nothing else. Left out, they count as not relevant; "
            "swaps are then pairs of other systems that change places.",
            *["More queries assumes that the gap is real."] * bool(self.ties),
        )


def _contributions(out: Terminal, kind: str, contributions: Sequence[Contribution]) -> None:
    rows = [
        [
            each.name,
            f"{each.pairs:,}",
            f"{each.unique:,}",
            f"{each.unique_relevant:,}"
            + f" to {each.unique_relevant + each.unique_ungraded:,}" * bool(each.unique_ungraded),
            score_text(each.score),
            score_text(each.score_left_out),
            str(each.rank),
            str(each.rank_left_out),
            f"{each.swaps:,}",
        ]
        for each in contributions
    ]
    header = ["Pairs", "Unique", "Unique relevant", "Score", "Score left out", "Rank"]
    out.say()
    out.table([kind, *header, "Rank left out", "Swaps"], rows)
    for each in contributions:
        if each.new_leader:
            out.say(f"Without {each.name}, {each.new_leader} moves to the top of the rest.", "bold")
    if untied := [each.name for each in contributions if each.untied_swaps]:
        out.say(f"Systems that were not tied change places without {examples(untied, 8)}.", "bold")
    elif any(each.swaps for each in contributions):
        out.say("Whichever is left out, only tied systems change places among the rest.", "bold")
    else:
        out.say("Whichever is left out, the rest keep their order.", "bold")
