"""Answers to follow-up questions."""

from dataclasses import dataclass, field

from evalcluster.results.base import Interval, Result
from evalcluster.results.study import Comparison, Estimate, SystemResult


@dataclass(frozen=True)
class Score:
    """A score, or a difference of two."""

    value: float | None  # None while missing grades could change it
    range: Interval | None  # its bounds, when it is None
    interval: Interval | None = None  # 95%, over queries; None where they are too few


@dataclass(frozen=True, kw_only=True)
class Shortfall:
    """The grades that the metrics lack."""

    depth: int  # that the metrics need
    judged_depth: int  # down to which every result has a grade
    pairs: int
    estimate: Estimate | None  # None for labels, and without the study's texts


@dataclass(frozen=True, kw_only=True)
class Answer(Result):
    metric: str
    queries: int
    seed: int
    definitions: list[str] = field(default_factory=list)
    missing: Shortfall | None = None


@dataclass(frozen=True, kw_only=True)
class Slice:
    """The queries that share one value of a tag."""

    tag: str
    value: str
    queries: int
    small: bool
    score: Score  # the mean over systems
    against_rest: Score | None  # less that of the other queries, if there are any
    difficulty: str  # "harder", "easier" or "unclear"
    winner: str  # the overall leader here: "holds", "tied", "changes" or "unclear"
    best: list[str]  # the leader here and all that are tied with it
    settled: bool  # no missing grade could change `best`
    systems: list[SystemResult]  # best first


@dataclass(frozen=True, kw_only=True)
class ByTag(Answer):
    leader: str  # over all queries
    slices: list[Slice]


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
class ByAttribute(Answer):
    where: dict[str, str]
    matters: dict[str, str]  # by attribute: "yes", "tied" or "unclear"
    settled: bool  # no missing grade could change an attribute's first group
    levels: list[Level]  # by attribute, then value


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
class HeadToHead(Answer):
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


@dataclass(frozen=True, kw_only=True)
class Contribution:
    """What a system or a family adds to the pool, and what the pool would say without it."""

    name: str
    systems: list[str]
    pairs: int
    unique: int  # pairs that nothing else retrieves
    unique_relevant: int
    unique_ungraded: int
    score: Score  # of its best system
    score_left_out: Score  # of that system, were its unique pairs worth nothing
    rank: int
    rank_left_out: int
    swaps: int  # pairs of other systems that change places without it
    untied_swaps: int  # those of them that were not tied
    new_leader: str | None  # if another of the other systems comes first


@dataclass(frozen=True, kw_only=True)
class Tie:
    leader: str
    system: str
    difference: Score
    swap_probability: float
    more_queries: int | None  # None if the two are level, or grades are missing


@dataclass(frozen=True, kw_only=True)
class Health(Answer):
    pairs: int
    relevant: int
    ungraded: int
    systems: list[Contribution]  # best first
    family: str | None  # the attribute that makes the families
    families: list[Contribution]
    nothing_relevant: list[str]  # queries
    nothing_relevant_yet: list[str]  # those that still have pairs with no grade
    ties: list[Tie]
    settled: bool  # no missing grade could change which systems are best


@dataclass(frozen=True, kw_only=True)
class PricedComparison(Comparison):
    missing: Shortfall | None
