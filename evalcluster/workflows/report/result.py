"""What `report` returns, and how it is shown in a terminal."""

from dataclasses import dataclass

from evalcluster.display.terminal import Terminal
from evalcluster.results.base import Result


@dataclass(frozen=True, kw_only=True)
class Report(Result):
    """A report that was written."""

    output: str
    format: str  # "html", "markdown" or "csv"
    bytes: int
    concerns: list[str]  # what weakens the answer, as the page's first screen says it

    def show_body(self, out: Terminal) -> None:
        out.say(f"Wrote {self.output} ({self.bytes / 1000:,.0f} kB).")
        printed_below = incomplete_concern(self.incomplete) if self.incomplete else None
        out.notes([concern for concern in self.concerns if concern != printed_below])


def incomplete_concern(reason: str) -> str:
    """Returns the concern that says why a report's leaderboard is incomplete."""
    return f"Incomplete: {reason}"
