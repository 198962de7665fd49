"""Follow-up questions, which cost nothing."""

from collections.abc import Sequence
from itertools import groupby

from evalcluster.errors import counted, examples
from evalcluster.report import wording
from evalcluster.report.body import body
from evalcluster.report.study import show_leaderboard, what_it_takes
from evalcluster.report.terminal import Terminal
from evalcluster.report.text import dollars
from evalcluster.results.analysis import (
    Answer,
    ByAttribute,
    ByTag,
    Contribution,
    DifferingQuery,
    HeadToHead,
    Health,
    PricedComparison,
    Score,
    Shortfall,
)
from evalcluster.stats.bootstrap import FEWEST_QUERIES

_EXCERPT = 160


def score_text(score: Score | None, sign: str = "") -> str:
    return wording.figure(score.value, score.range, score.interval, sign) if score else ""


def _legend(out: Terminal, answer: Answer, *said: str) -> None:
    over = f"{answer.metric} over {counted(answer.queries, 'query', 'queries')}."
    ranges = [wording.RANGES] * bool(answer.missing)
    words = [over, "Brackets are 95% intervals.", *ranges, *said, *answer.definitions]
    out.say(" ".join(words), "dim")
    _shortfall(out, answer.missing)


def _shortfall(out: Terminal, missing: Shortfall | None) -> None:
    if missing is None:
        return
    whole = f" Every result has one down to rank {missing.judged_depth}."
    out.say(
        f"Missing: grades for {counted(missing.pairs, 'pair')} of the pool at depth "
        f"{missing.depth}.{whole * bool(missing.judged_depth)}"
    )
    if (estimate := missing.estimate) and estimate.calls:
        batch = f", or {dollars(estimate.batch_usd)} in batches" * bool(estimate.batch_usd)
        out.say(f"They would take {what_it_takes(estimate)}{batch}.", "bold")
        out.notes(estimate.notes)


@body.register
def _priced(result: PricedComparison, out: Terminal) -> None:
    show_leaderboard(result, out)
    _shortfall(out, result.missing)


@body.register
def _by_tag(result: ByTag, out: Terminal) -> None:
    for tag, group in groupby(result.slices, lambda each: each.tag):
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
                    f"Where {tag} is {each.value}, {result.leader} is not among the best: "
                    f"{examples(each.best)}.",
                    "bold",
                )
        out.say()
    _legend(
        out,
        result,
        "Means are over all systems.",
        f"Winner says how {result.leader}, the overall leader, fares.",
    )


@body.register
def _by_attribute(result: ByAttribute, out: Terminal) -> None:
    among = " and ".join(f"{key} is {value}" for key, value in result.where.items())
    among = among and f" where {among}"
    for key, group in groupby(result.levels, lambda level: level.attribute):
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
        label = "Best" if result.settled else "Could be best"
        verdicts = {
            "yes": f"{key} makes a difference{among}. {label}: {best}.",
            "tied": f"The values of {key} are tied{among}.",
            "unclear": f"Undecided whether {key} makes a difference{among}.",
        }
        out.say(verdicts[result.matters[key]], "bold")
        out.say()
    _legend(out, result, "Intervals cover the choice of queries, not of systems.")


@body.register
def _versus(result: HeadToHead, out: Terminal) -> None:
    scores = {result.first: result.first_score, result.second: result.second_score}
    rows = [[name, score_text(score)] for name, score in scores.items()]
    out.table(
        ["System", result.metric], [*rows, ["Difference", score_text(result.difference, "+")]]
    )
    undecided = f", and {result.undecided:,} lack the grades to say" * bool(result.undecided)
    out.say(
        f"{result.first} wins {counted(result.wins, 'query', 'queries')}, ties {result.ties:,} "
        f"and loses {result.losses:,}{undecided}."
    )
    out.say(_verdict(result), "bold")
    for query in result.differing:
        _rankings(out, result, query)
    out.say()
    has_text = any(each.text for query in result.differing for each in query.documents)
    _legend(out, result, *["Texts are cut short here; --json has them whole."] * has_text)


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


@body.register
def _health(result: Health, out: Terminal) -> None:
    out.say(f"Pool: {counted(result.pairs, 'pair')}, {result.relevant:,} relevant.")
    _contributions(out, "System", result.systems)
    if result.family:
        _contributions(out, result.family, result.families)
    out.say()
    for queries, when in (
        (result.nothing_relevant, "nothing relevant in the pool"),
        (result.nothing_relevant_yet, "nothing relevant among the pairs graded so far"),
    ):
        if queries:
            have = counted(len(queries), "query has", "queries have")
            out.say(f"{have} {when}: {examples(queries, 10)}")
    if not result.nothing_relevant + result.nothing_relevant_yet:
        out.say("Every query has a relevant document in the pool.")
    if result.ties:
        rows = [
            [
                tie.system,
                score_text(tie.difference, "+"),
                f"{tie.swap_probability:.1%}",
                f"about {tie.more_queries:,}" if tie.more_queries else "unknown",
            ]
            for tie in result.ties
        ]
        out.say()
        out.table([f"Tied with {result.ties[0].leader}", "Gap", "Swap", "More queries"], rows)
    _legend(
        out,
        result,
        "Unique pairs are retrieved by nothing else. Left out, they count as not relevant; swaps "
        "are then pairs of other systems that change places.",
        *["More queries assumes that the gap is real."] * bool(result.ties),
    )


def _contributions(out: Terminal, kind: str, contributions: Sequence[Contribution]) -> None:
    rows = [
        [
            each.name,
            f"{each.pairs:,}",
            f"{each.unique:,}",
            f"{each.unique_relevant:,}"
            + f" to {each.unique_relevant + each.unique_ungraded:,}" * bool(each.unique_ungraded),
            score_text(each.score),
            score_text(each.score_left_out),
            str(each.rank),
            str(each.rank_left_out),
            f"{each.swaps:,}",
        ]
        for each in contributions
    ]
    header = ["Pairs", "Unique", "Unique relevant", "Score", "Score left out", "Rank"]
    out.say()
    out.table([kind, *header, "Rank left out", "Swaps"], rows)
    for each in contributions:
        if each.new_leader:
            out.say(f"Without {each.name}, {each.new_leader} moves to the top of the rest.", "bold")
    if untied := [each.name for each in contributions if each.untied_swaps]:
        out.say(f"Systems that were not tied change places without {examples(untied, 8)}.", "bold")
    elif any(each.swaps for each in contributions):
        out.say("Whichever is left out, only tied systems change places among the rest.", "bold")
    else:
        out.say("Whichever is left out, the rest keep their order.", "bold")
