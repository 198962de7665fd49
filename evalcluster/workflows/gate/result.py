"""What `gate` returns, and how it is shown in a terminal."""

from dataclasses import dataclass

from evalcluster.display import markdown
from evalcluster.display.terminal import Terminal
from evalcluster.display.text import dollars
from evalcluster.results.base import ALARM, Interval
from evalcluster.workflows.select.decision import (
    Decision,
    estimated_score_text,
    legend_text,
    saving_text,
)


@dataclass(frozen=True, kw_only=True)
class GateResult(Decision):
    """Whether a new system is better than an old one, no worse, or worse."""

    new: str
    old: str
    verdict: str  # "better", "no worse", "worse" or "undecided"
    why: str
    difference: float | None  # new minus old
    interval: Interval | None  # 90%, over queries and unjudged grades

    @property
    def exit_status(self) -> int:
        if self.verdict == "worse" and not self.incomplete:
            return ALARM
        return super().exit_status

    def show_body(self, out: Terminal) -> None:
        out.say()
        out.table(["System", self.metric], self._rows())
        out.say(legend_text(self), "dim")
        out.say(f"{self.verdict.capitalize()}: {self.why}", "bold")
        if difference := self._difference_text():
            out.say(difference)
        out.say(saving_text(self))

    def to_markdown(self) -> str:
        """Returns what `gate --markdown` prints, for a comment on a pull request."""
        work = saving_text(self)
        if self.calls:
            work += f" It cost {dollars(self.cost_usd)}."
        remarks = [self._difference_text(), self.incomplete, legend_text(self), work, *self.notes]
        paragraphs = [
            f"### {self.verdict.capitalize()}",
            markdown.escaped(self.why),
            markdown.table(["System", self.metric], self._rows()),
            *(markdown.escaped(remark) for remark in remarks if remark),
        ]
        return "\n\n".join(paragraphs)

    def _rows(self) -> list[list[str]]:
        return [[system.name, estimated_score_text(system, self.metric)] for system in self.systems]

    def _difference_text(self) -> str | None:
        if self.interval is None:
            return None
        low, high = self.interval
        spread = f"from {low:+z.4f} to {high:+z.4f} on 90% of other sets of queries"
        if self.difference is None:
            return f"The difference lies within the range {spread}."
        return f"The difference is {self.difference:+z.4f}, and {spread}."
