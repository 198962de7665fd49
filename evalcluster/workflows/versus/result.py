"""What `versus` returns, and how it is shown in a terminal."""

from dataclasses import dataclass

from evalcluster.display.terminal import Terminal
from evalcluster.errors import counted
from evalcluster.scoring.analysis_results import AnalysisResult, Score, score_text

# In characters, as a terminal shows them.
_LONGEST_TEXT = 53
_LONGEST_REASONING = 160


@dataclass(frozen=True, kw_only=True)
class Retrieved:
    """One result of one of the two systems."""

    system: str
    rank: int
    doc_id: str
    other_rank: int | None  # in the other system's results, down to the pool's depth
    grade: float | None
    title: str | None
    text: str | None
    reasoning: str | None


@dataclass(frozen=True, kw_only=True)
class DifferingQuery:
    """One query, with both systems' rankings of it."""

    query_id: str
    query: str | None
    first_score: Score
    second_score: Score
    difference: Score  # first minus second
    documents: list[Retrieved]  # the first system's ranking, then the second's


@dataclass(frozen=True, kw_only=True)
class HeadToHead(AnalysisResult):
    """How two systems compare, overall and query by query."""

    first: str
    second: str
    first_score: Score
    second_score: Score
    difference: Score  # first minus second
    swap_probability: float  # of the lower coming out above the higher, at the most
    best: list[str]  # one of the two, or both
    settled: bool  # no missing grade could change `best`
    more_queries: int | None  # about how many would separate the two, if they are tied
    wins: int  # the first system's, in queries
    ties: int
    losses: int
    undecided: int  # queries whose outcome missing grades could change
    differing: list[DifferingQuery]  # the largest difference first

    def show_body(self, out: Terminal) -> None:
        rows = [
            [self.first, score_text(self.first_score)],
            [self.second, score_text(self.second_score)],
            ["Difference", score_text(self.difference, "+")],
        ]
        out.table(["System", self.metric], rows)
        counts = (
            f"{self.first} wins {counted(self.wins, 'query', 'queries')}, ties {self.ties:,} "
            f"and loses {self.losses:,}"
        )
        if self.undecided:
            counts += f", and {self.undecided:,} lack the grades to say"
        out.say(f"{counts}.")
        out.say(self._verdict(), "bold")
        for query in self.differing:
            self._show_query(out, query)
        out.say()
        explanations = []
        if any(document.text for query in self.differing for document in query.documents):
            explanations.append("Texts are cut short here; --json has them whole.")
        self.show_legend(out, explanations)

    def _verdict(self) -> str:
        if not self.settled:
            return "Undecided: either could be better."
        chance = f"swap probability {self.swap_probability:.1%}"
        if len(self.best) == 1:
            return f"{self.best[0]} is better ({chance})."
        if self.more_queries is None:
            return f"Tied ({chance})."
        more = counted(self.more_queries, "more query", "more queries")
        return f"Tied ({chance}). If the difference is real, about {more} would show it."

    def _show_query(self, out: Terminal, query: DifferingQuery) -> None:
        out.say()
        out.say(f"{query.query_id}: {query.query}" if query.query else query.query_id, "bold")
        out.say(
            f"{self.first} {score_text(query.first_score)}, "
            f"{self.second} {score_text(query.second_score)}"
        )
        has_text = any(document.text for document in query.documents)
        has_reasoning = any(document.reasoning for document in query.documents)
        header = ["System", "Rank", "In other", "Grade", "Document"]
        if has_text:
            header.append("Text")
        if has_reasoning:
            header.append("Reasoning")
        rows = []
        for document in query.documents:
            row = [
                document.system,
                str(document.rank),
                str(document.other_rank or "-"),
                "?" if document.grade is None else f"{document.grade:g}",
                document.doc_id,
            ]
            if has_text:
                row.append(_excerpt([document.title, document.text], _LONGEST_TEXT))
            if has_reasoning:
                row.append(_excerpt([document.reasoning], _LONGEST_REASONING))
            rows.append(row)
        out.table(header, rows, left=len(header))


def _excerpt(parts: list[str | None], longest: int) -> str:
    """Returns the parts on one line, cut to `longest` characters."""
    text = " ".join(": ".join(part for part in parts if part).split())
    return text if len(text) <= longest else f"{text[: longest - 3]}..."
