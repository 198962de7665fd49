"""What `by-attribute` returns, and how it is shown in a terminal."""

from dataclasses import dataclass
from itertools import groupby

from evalcluster.display.terminal import Terminal
from evalcluster.errors import examples
from evalcluster.scoring.analysis_results import AnalysisResult, Score, score_text, show_legend


@dataclass(frozen=True, kw_only=True)
class Level:
    """The systems that share one value of an attribute."""

    attribute: str
    value: str
    systems: list[str]  # best first
    score: Score  # their mean
    difference: Score | None  # from the attribute's leading value
    swap_probability: float | None  # of coming out above that value
    group: int  # from 1; a group's values are tied with its leader


@dataclass(frozen=True, kw_only=True)
class ByAttribute(AnalysisResult):
    where: dict[str, str]
    matters: dict[str, str]  # by attribute: "yes", "tied" or "unclear"
    settled: bool  # no missing grade could change an attribute's first group
    levels: list[Level]  # by attribute, then value

    def show_body(self, out: Terminal) -> None:
        among = " and ".join(f"{key} is {value}" for key, value in self.where.items())
        among = among and f" where {among}"
        for key, group in groupby(self.levels, lambda level: level.attribute):
            levels = list(group)
            rows = [
                [
                    level.value,
                    examples(level.systems),
                    str(level.group),
                    score_text(level.score),
                    score_text(level.difference, "+"),
                ]
                for level in levels
            ]
            out.table([key, "Systems", "Group", "Mean", "Against the leader"], rows, left=2)
            best = examples((level.value for level in levels if level.group == 1), 8)
            label = "Best" if self.settled else "Could be best"
            verdicts = {
                "yes": f"{key} makes a difference{among}. {label}: {best}.",
                "tied": f"The values of {key} are tied{among}.",
                "unclear": f"Undecided whether {key} makes a difference{among}.",
            }
            out.say(verdicts[self.matters[key]], "bold")
            out.say()
        show_legend(out, self, "Intervals cover the choice of queries, not of systems.")
