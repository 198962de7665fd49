"""What `by-attribute` returns, and how it is shown in a terminal."""

from dataclasses import dataclass
from itertools import groupby

from evalcluster.display.terminal import Terminal
from evalcluster.errors import examples
from evalcluster.scoring.analysis_results import AnalysisResult, Score, score_text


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
    """Whether each attribute of the systems makes a difference."""

    where: dict[str, str]
    matters: dict[str, str]  # by attribute: "yes", "tied" or "unclear"
    settled: bool  # no missing grade could change an attribute's first group
    levels: list[Level]  # by attribute, then value

    def show_body(self, out: Terminal) -> None:
        for attribute, levels in groupby(self.levels, lambda level: level.attribute):
            self._show_attribute(out, attribute, list(levels))
        self.show_legend(out, ["Intervals cover the choice of queries, not of systems."])

    def _show_attribute(self, out: Terminal, attribute: str, levels: list[Level]) -> None:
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
        out.table([attribute, "Systems", "Group", "Mean", "Against the leader"], rows, left=2)
        out.say(self._verdict(attribute, levels), "bold")
        out.say()

    def _verdict(self, attribute: str, levels: list[Level]) -> str:
        conditions = " and ".join(f"{key} is {value}" for key, value in self.where.items())
        where = f" where {conditions}" if conditions else ""
        if self.matters[attribute] == "tied":
            return f"The values of {attribute} are tied{where}."
        if self.matters[attribute] == "unclear":
            return f"Undecided whether {attribute} makes a difference{where}."
        best = examples((level.value for level in levels if level.group == 1), 8)
        label = "Best" if self.settled else "Could be best"
        return f"{attribute} makes a difference{where}. {label}: {best}."
