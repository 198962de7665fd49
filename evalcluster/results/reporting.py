"""What `report` returns."""

from dataclasses import dataclass

from evalcluster.results.base import Result


@dataclass(frozen=True, kw_only=True)
class Report(Result):
    output: str
    format: str  # "html", "markdown" or "csv"
    bytes: int
    concerns: list[str]  # what weakens the answer, as the page's first screen says it
