"""What `by-tag` returns, and how it is shown in a terminal."""

from dataclasses import dataclass
from itertools import groupby

from evalcluster.display.terminal import Terminal
from evalcluster.errors import examples
from evalcluster.scoring.analysis_results import AnalysisResult, Score, score_text
from evalcluster.scoring.results import SystemResult
from evalcluster.stats.bootstrap import has_enough_queries


@dataclass(frozen=True, kw_only=True)
class Slice:
    """The queries that share one value of a tag."""

    tag: str
    value: str
    queries: int
    small: bool
    score: Score  # the mean over systems
    against_rest: Score | None  # minus that of the other queries, if there are any
    difficulty: str  # "harder", "easier" or "unclear"
    winner: str  # the overall leader here: "holds", "tied", "changes" or "unclear"
    best: list[str]  # the leader here and all that are tied with it
    settled: bool  # no missing grade could change `best`
    systems: list[SystemResult]  # best first


@dataclass(frozen=True, kw_only=True)
class ByTag(AnalysisResult):
    """How the systems do on each kind of query."""

    leader: str  # over all queries
    slices: list[Slice]

    def show_body(self, out: Terminal) -> None:
        for tag, slices in groupby(self.slices, lambda slice_: slice_.tag):
            self._show_tag(out, tag, list(slices))
        self.show_legend(
            out,
            [
                "Means are over all systems.",
                f"Winner says how {self.leader}, the overall leader, fares.",
            ],
        )

    def _show_tag(self, out: Terminal, tag: str, slices: list[Slice]) -> None:
        rows = [
            [
                slice_.value,
                slice_.difficulty,
                slice_.winner,
                examples(slice_.best) if has_enough_queries(slice_.queries) else "too few queries",
                f"(small) {slice_.queries:,}" if slice_.small else f"{slice_.queries:,}",
                score_text(slice_.score),
                score_text(slice_.against_rest, "+"),
            ]
            for slice_ in slices
        ]
        header = [tag, "Difficulty", "Winner", "Best", "Queries", "Mean", "Against the rest"]
        out.table(header, rows, left=4)
        for slice_ in slices:
            if slice_.winner == "changes":
                out.say(
                    f"Where {tag} is {slice_.value}, {self.leader} is not among the best: "
                    f"{examples(slice_.best)}.",
                    "bold",
                )
        out.say()
