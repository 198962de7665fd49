"""What `versus` returns, and how it is shown in a terminal."""

from dataclasses import dataclass

from evalcluster.display.terminal import Terminal
from evalcluster.errors import counted
from evalcluster.scoring.analysis_results import AnalysisResult, Score, score_text, show_legend

_EXCERPT = 160


@dataclass(frozen=True, kw_only=True)
class Retrieved:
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
    query_id: str
    query: str | None
    first_score: Score
    second_score: Score
    difference: Score  # first less second
    documents: list[Retrieved]  # the first system's ranking, then the second's


@dataclass(frozen=True, kw_only=True)
class HeadToHead(AnalysisResult):
    first: str
    second: str
    first_score: Score
    second_score: Score
    difference: Score  # first less second
    swap_probability: float  # of the lower coming out above the higher; at most, if grades lack
    best: list[str]  # one of the two, or both
    settled: bool  # no missing grade could change `best`
    more_queries: int | None  # about how many would separate the two, if they are tied
    wins: int  # the first system's, in queries
    ties: int
    losses: int
    undecided: int  # for want of grades
    differing: list[DifferingQuery]  # the largest difference first

    def show_body(self, out: Terminal) -> None:
        scores = {self.first: self.first_score, self.second: self.second_score}
        rows = [[name, score_text(score)] for name, score in scores.items()]
        out.table(
            ["System", self.metric], [*rows, ["Difference", score_text(self.difference, "+")]]
        )
        undecided = f", and {self.undecided:,} lack the grades to say" * bool(self.undecided)
        out.say(
            f"{self.first} wins {counted(self.wins, 'query', 'queries')}, ties {self.ties:,} "
            f"and loses {self.losses:,}{undecided}."
        )
        out.say(_verdict(self), "bold")
        for query in self.differing:
            _rankings(out, self, query)
        out.say()
        has_text = any(each.text for query in self.differing for each in query.documents)
        show_legend(out, self, *["Texts are cut short here; --json has them whole."] * has_text)


def _verdict(result: HeadToHead) -> str:
    if not result.settled:
        return "Undecided: either could be better."
    chance = f"swap probability {result.swap_probability:.1%}"
    if len(result.best) == 1:
        return f"{result.best[0]} is better ({chance})."
    if result.more_queries is None:
        return f"Tied ({chance})."
    more = counted(result.more_queries, "more query", "more queries")
    return f"Tied ({chance}). If the difference is real, about {more} would show it."


def _rankings(out: Terminal, result: HeadToHead, query: DifferingQuery) -> None:
    out.say()
    out.say(f"{query.query_id}: {query.query}" if query.query else query.query_id, "bold")
    out.say(
        f"{result.first} {score_text(query.first_score)}, "
        f"{result.second} {score_text(query.second_score)}"
    )
    has_text = any(each.text for each in query.documents)
    has_reasoning = any(each.reasoning for each in query.documents)
    rows = [
        [
            each.system,
            str(each.rank),
            str(each.other_rank or "-"),
            "?" if each.grade is None else f"{each.grade:g}",
            each.doc_id,
            *[_excerpt(each.title, each.text, most=_EXCERPT // 3)] * has_text,
            *[_excerpt(each.reasoning)] * has_reasoning,
        ]
        for each in query.documents
    ]
    header = ["System", "Rank", "In other", "Grade", "Document"]
    header += ["Text"] * has_text + ["Reasoning"] * has_reasoning
    out.table(header, rows, left=len(header))


def _excerpt(*parts: str | None, most: int = _EXCERPT) -> str:
    text = " ".join(": ".join(filter(None, parts)).split())
    return text if len(text) <= most else f"{text[: most - 3]}..."
