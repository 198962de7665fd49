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
    new: str
    old: str
    verdict: str  # "better", "no worse", "worse" or "undecided"
    why: str
    difference: float | None  # new less old
    interval: Interval | None  # 90%, over queries and unjudged grades

    @property
    def exit_status(self) -> int:
        return super().exit_status or ALARM * (self.verdict == "worse")

    def show_body(self, out: Terminal) -> None:
        out.say()
        out.table(["System", self.metric], _gate_rows(self))
        out.say(legend_text(self), "dim")
        out.say(f"{self.verdict.capitalize()}: {self.why}", "bold")
        for line in filter(None, [_difference(self), saving_text(self)]):
            out.say(line)


def gate_markdown(result: GateResult) -> str:
    spent = f" It cost {dollars(result.cost_usd)}." if result.calls else ""
    said = [
        _difference(result),
        result.incomplete,
        legend_text(result),
        saving_text(result) + spent,
    ]
    paragraphs = [
        f"### {result.verdict.capitalize()}",
        markdown.escaped(result.why),
        markdown.table(["System", result.metric], _gate_rows(result)),
        *map(markdown.escaped, filter(None, [*said, *result.notes])),
    ]
    return "\n\n".join(paragraphs)


def _gate_rows(result: GateResult) -> list[list[str]]:
    return [[system.name, estimated_score_text(system, result.metric)] for system in result.systems]


def _difference(result: GateResult) -> str | None:
    if result.interval is None:
        return None
    around = "from {:+z.4f} to {:+z.4f} on 90% of other sets of queries".format(*result.interval)
    if result.difference is None:
        return f"The difference lies within the range {around}."
    return f"The difference is {result.difference:+z.4f}, and {around}."
