"""What `drift` returns, and how it is shown in a terminal."""

from dataclasses import dataclass, field

from evalcluster.display.terminal import Terminal
from evalcluster.display.text import three_decimals
from evalcluster.errors import counted
from evalcluster.results.base import ALARM, Interval, Result, Spent

_FIGURES = {
    "agreement": "Exact agreement",
    "shift": "Higher less lower",
    "kappa": "κ",
    "weighted_kappa": "κ, weighted",
    "binary_kappa": "κ, relevant or not",
    "grade_rho": "ρ over grades",
    "rho": "ρ between leaderboards",
    "tau": "τ between leaderboards",
}


@dataclass(frozen=True)
class Disagreement:
    query_id: str
    doc_id: str
    grade: float
    their_grade: float
    reasoning: str | None
    their_reasoning: str | None


@dataclass(frozen=True, kw_only=True)
class _Figures:
    judge: str  # the one that re-scored
    time: str
    pairs: int
    alarm: bool
    alarms: dict[str, str]  # by kind: shift, agreement, snapshot, retirement, min_kappa, min_rho
    incomplete: str | None
    agreement: float | None  # exact
    shift: float | None  # the share graded higher than is stored, less the share graded lower
    noise_floor: float | None  # the share that the judge flipped in its first checks
    kappa: float | None
    rho: float | None  # between leaderboards


@dataclass(frozen=True, kw_only=True)
class Check(_Figures):
    verdict: list[str]
    queries: int
    compared_on: str  # "grades", or "relevance" if the scales differ
    weighted_kappa: float | None
    binary_kappa: float | None
    grade_rho: float | None
    tau: float | None
    intervals: dict[str, Interval]
    undefined: dict[str, str]  # why each figure that is None is so
    grades: list[float]
    confusion: list[list[int]]  # stored grades down, fresh ones across
    whole_queries: int
    winner: str | None = None
    their_winner: str | None = None
    winner_changed: bool | None = None
    decision_moved: bool | None = None  # the winner is not even tied with theirs
    favours: dict[str, float] = field(default_factory=dict)  # each system's gain, less the mean
    disagreements: list[Disagreement]


@dataclass(frozen=True, kw_only=True)
class Drift(Spent):
    judge: str
    checks: list[Check]

    @property
    def exit_status(self) -> int:
        return super().exit_status or ALARM * any(check.alarm for check in self.checks)

    def show_body(self, out: Terminal) -> None:
        for check in self.checks:
            _check(out, self.judge, check)


@dataclass(frozen=True, kw_only=True)
class PastCheck(_Figures):
    of: str  # the judge whose stored grades were checked


@dataclass(frozen=True, kw_only=True)
class History(Result):
    study: str
    checks: list[PastCheck]  # oldest first
    standing: list[PastCheck]  # the check that counts for each two judges that are still in use

    def show_body(self, out: Terminal) -> None:
        rows = [
            [
                check.time,
                check.of,
                check.judge,
                ", ".join(check.alarms) or ("incomplete" if check.incomplete else "-"),
                f"{check.pairs:,}",
                *map(three_decimals, (check.agreement, check.shift, check.kappa, check.rho)),
            ]
            for check in self.checks
        ]
        out.table(
            ["Time", "Judge", "Against", "Alarm", "Pairs", "Agreement", "Shift", "κ", "ρ"], rows, 4
        )


def _check(out: Terminal, ours: str, check: Check) -> None:
    other = "itself" if check.judge == ours else check.judge
    sample = f"{counted(check.pairs, 'pair')} of {counted(check.queries, 'query', 'queries')}"
    out.say(f"\n{ours} against {other}, on {sample}", "bold")
    if check.compared_on == "relevance":
        out.say("Their scales differ, so pairs are compared on relevant or not.")
    if check.pairs:
        _figures(out, ours, check)
    if check.favours and check.judge != ours:
        gains = [f"{name} ({gain:+.3f})" for name, gain in check.favours.items()]
        shown = min(3, len(gains) // 2)
        if shown:
            out.say(
                f"{other} favours {', '.join(gains[:shown])}; least, {', '.join(gains[-shown:])}."
            )
    for pair in check.disagreements if check.alarm or check.judge != ours else ():
        out.say(f"Query {pair.query_id}, document {pair.doc_id}:")
        out.say(f"  stored {pair.grade:g}  {pair.reasoning or ''}".rstrip(), "dim")
        out.say(
            f"  {check.judge} {pair.their_grade:g}  {pair.their_reasoning or ''}".rstrip(), "dim"
        )
    for alarm in check.alarms.values():
        out.say(f"Alarm: {alarm}", "bold red")
    out.say(" ".join(check.verdict), "bold")


def _figures(out: Terminal, ours: str, check: Check) -> None:
    def remark(name: str) -> str:
        interval = check.intervals.get(name)
        return "[{:.3f}, {:.3f}]".format(*interval) if interval else check.undefined.get(name, "")

    rows = [
        [label, three_decimals(getattr(check, name)), remark(name)]
        for name, label in _FIGURES.items()
    ]
    if check.noise_floor is not None:
        rows.insert(1, ["  at its noise floor", three_decimals(1 - check.noise_floor), ""])
    out.table(["Figure", "Value", "95% interval"], rows, left=3)
    grades = [f"{grade:g}" for grade in check.grades]
    counts = [[g, *map(str, row)] for g, row in zip(grades, check.confusion, strict=True)]
    out.table([f"{ours} down, {check.judge} across", *grades], counts)
