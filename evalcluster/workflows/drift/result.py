"""What `drift` returns, and how it is shown in a terminal."""

from dataclasses import dataclass, field

from evalcluster.display.terminal import Terminal
from evalcluster.display.text import three_decimals
from evalcluster.errors import counted
from evalcluster.results.base import ALARM, Interval, Result, Spent

_FIGURE_LABELS = {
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
    """A pair whose stored grade and fresh grade differ."""

    query_id: str
    doc_id: str
    grade: float
    their_grade: float
    reasoning: str | None
    their_reasoning: str | None


@dataclass(frozen=True, kw_only=True)
class _CheckSummary:
    """The main figures of a check, which the history shows too."""

    judge: str  # the one that re-scored
    time: str
    pairs: int
    alarm: bool
    alarms: dict[str, str]  # by kind: shift, agreement, snapshot, retirement, min_kappa, min_rho
    incomplete: str | None
    agreement: float | None  # exact
    shift: float | None  # the share graded higher than is stored, minus that graded lower
    noise_floor: float | None  # the share that the judge flipped in its first checks
    kappa: float | None
    rho: float | None  # between leaderboards


@dataclass(frozen=True, kw_only=True)
class Check(_CheckSummary):
    """How one judge's fresh grades compare with the stored ones. An undefined figure is None."""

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
    favours: dict[str, float] = field(default_factory=dict)  # each system's gain, minus the mean
    disagreements: list[Disagreement]


@dataclass(frozen=True, kw_only=True)
class Drift(Spent):
    """The checks of one command: one for each judge that re-scored the sample."""

    judge: str
    checks: list[Check]

    @property
    def exit_status(self) -> int:
        if any(check.alarm for check in self.checks) and not self.incomplete:
            return ALARM
        return super().exit_status

    def show_body(self, out: Terminal) -> None:
        for check in self.checks:
            _show_check(out, self.judge, check)


@dataclass(frozen=True, kw_only=True)
class PastCheck(_CheckSummary):
    """A check in the history."""

    of: str  # the judge whose stored grades were checked


@dataclass(frozen=True, kw_only=True)
class History(Result):
    """A study's past drift checks."""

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
        header = ["Time", "Judge", "Against", "Alarm", "Pairs", "Agreement", "Shift", "κ", "ρ"]
        out.table(header, rows, left=4)


def _show_check(out: Terminal, checked_judge: str, check: Check) -> None:
    is_self_check = check.judge == checked_judge
    other = "itself" if is_self_check else check.judge
    sample = f"{counted(check.pairs, 'pair')} of {counted(check.queries, 'query', 'queries')}"
    out.say(f"\n{checked_judge} against {other}, on {sample}", "bold")
    if check.compared_on == "relevance":
        out.say("Their scales differ, so pairs are compared on relevant or not.")
    if check.pairs:
        _show_figures(out, check)
        _show_confusion(out, checked_judge, check)
    if not is_self_check:
        _show_favours(out, check)
    if check.alarm or not is_self_check:
        for pair in check.disagreements:
            out.say(f"Query {pair.query_id}, document {pair.doc_id}:")
            out.say(f"  stored {pair.grade:g}  {pair.reasoning or ''}".rstrip(), "dim")
            theirs = f"  {check.judge} {pair.their_grade:g}  {pair.their_reasoning or ''}"
            out.say(theirs.rstrip(), "dim")
    for alarm in check.alarms.values():
        out.say(f"Alarm: {alarm}", "bold red")
    out.say(" ".join(check.verdict), "bold")


def _show_figures(out: Terminal, check: Check) -> None:
    rows = []
    for name, label in _FIGURE_LABELS.items():
        if name in check.intervals:
            remark = "[{:.3f}, {:.3f}]".format(*check.intervals[name])
        else:
            remark = check.undefined.get(name, "")
        rows.append([label, three_decimals(getattr(check, name)), remark])
        if name == "agreement" and check.noise_floor is not None:
            rows.append(["  at its noise floor", three_decimals(1 - check.noise_floor), ""])
    out.table(["Figure", "Value", "95% interval"], rows, left=3)


def _show_confusion(out: Terminal, checked_judge: str, check: Check) -> None:
    grades = [f"{grade:g}" for grade in check.grades]
    rows = [
        [grade, *map(str, counts)] for grade, counts in zip(grades, check.confusion, strict=True)
    ]
    out.table([f"{checked_judge} down, {check.judge} across", *grades], rows)


def _show_favours(out: Terminal, check: Check) -> None:
    """Prints the few systems that gain most under the other judge, and those that gain least."""
    gains = [f"{system} ({gain:+.3f})" for system, gain in check.favours.items()]
    if count := min(3, len(gains) // 2):
        most, least = ", ".join(gains[:count]), ", ".join(gains[-count:])
        out.say(f"{check.judge} favours {most}; least, {least}.")
