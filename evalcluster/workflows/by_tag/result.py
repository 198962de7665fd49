"""What `by-tag` returns, and how it is shown in a terminal."""

from dataclasses import dataclass
from itertools import groupby

from evalcluster.display.terminal import Terminal
from evalcluster.errors import examples
from evalcluster.scoring.analysis_results import AnalysisResult, Score, score_text, show_legend
from evalcluster.scoring.results import SystemResult
from evalcluster.stats.bootstrap import FEWEST_QUERIES


@dataclass(frozen=True, kw_only=True)
class Slice:
    """The queries that share one value of a tag."""

    tag: str
    value: str
    queries: int
    small: bool
    score: Score  # the mean over systems
    against_rest: Score | None  # less that of the other queries, if there are any
    difficulty: str  # "harder", "easier" or "unclear"
    winner: str  # the overall leader here: "holds", "tied", "changes" or "unclear"
    best: list[str]  # the leader here and all that are tied with it
    settled: bool  # no missing grade could change `best`
    systems: list[SystemResult]  # best first


@dataclass(frozen=True, kw_only=True)
class ByTag(AnalysisResult):
    leader: str  # over all queries
    slices: list[Slice]

    def show_body(self, out: Terminal) -> None:
        for tag, group in groupby(self.slices, lambda each: each.tag):
            slices = list(group)
            rows = [
                [
                    each.value,
                    each.difficulty,
                    each.winner,
                    examples(each.best) if each.queries >= FEWEST_QUERIES else "too few queries",
                    f"{'(small) ' * each.small}{each.queries:,}",
                    score_text(each.score),
                    score_text(each.against_rest, "+"),
                ]
                for each in slices
            ]
            header = [tag, "Difficulty", "Winner", "Best", "Queries", "Mean", "Against the rest"]
            out.table(header, rows, left=4)
            for each in slices:
                if each.winner == "changes":
                    out.say(
                        f"Where {tag} is {each.value}, {self.leader} is not among the best: "
                        f"{examples(each.best)}.",
                        "bold",
                    )
            out.say()
        show_legend(
            out,
            self,
            "Means are over all systems.",
            f"Winner says how {self.leader}, the overall leader, fares.",
        )
