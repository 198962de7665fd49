"""Drift checks and corrected leaderboards in a terminal."""

from evalcluster.errors import counted, examples
from evalcluster.report.body import body
from evalcluster.report.study import show_leaderboard, what_it_takes
from evalcluster.report.terminal import Terminal
from evalcluster.report.wording import score_and_interval
from evalcluster.results import Check, Correction, Drift, History, Migration, Sheet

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


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


@body.register
def _drift(result: Drift, out: Terminal) -> None:
    for check in result.checks:
        _check(out, result.judge, check)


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
        [label, _number(getattr(check, name)), remark(name)] for name, label in _FIGURES.items()
    ]
    if check.noise_floor is not None:
        rows.insert(1, ["  at its noise floor", _number(1 - check.noise_floor), ""])
    out.table(["Figure", "Value", "95% interval"], rows, left=3)
    grades = [f"{grade:g}" for grade in check.grades]
    counts = [[g, *map(str, row)] for g, row in zip(grades, check.confusion, strict=True)]
    out.table([f"{ours} down, {check.judge} across", *grades], counts)


@body.register
def _history(history: History, out: Terminal) -> None:
    rows = [
        [
            check.time,
            check.of,
            check.judge,
            ", ".join(check.alarms) or ("incomplete" if check.incomplete else "-"),
            f"{check.pairs:,}",
            *map(_number, (check.agreement, check.shift, check.kappa, check.rho)),
        ]
        for check in history.checks
    ]
    out.table(
        ["Time", "Judge", "Against", "Alarm", "Pairs", "Agreement", "Shift", "κ", "ρ"], rows, 4
    )


@body.register
def _correction(result: Correction, out: Terminal) -> None:
    deciding = result.metrics[0]
    rows = [
        [
            system.name,
            *(score_and_interval(system, metric) for metric in result.metrics),
            "{} [{:+.3f}, {:+.3f}]".format(_number(system.difference), *system.difference_interval),
            _number(system.uncorrected[deciding]),
        ]
        for system in result.systems
    ]
    out.table(["System", *result.metrics, "Less the leader", f"By {result.judge}"], rows)
    out.say(
        f"Estimates of what {result.against} would give on all {result.queries:,} queries, from "
        f"its grades on {len(result.sample):,}, with 95% intervals. The last two columns are "
        f"{deciding}.",
        "dim",
    )
    out.say(f"Could be best: {examples(result.best, 8)}.", "bold")


@body.register
def _migration(result: Migration, out: Terminal) -> None:
    _correction(result, out)
    verb = "is unclear" if result.decision == "unclear" else result.decision
    out.say(f"The decision {verb}. {result.why}", "bold")
    if result.finished:
        out.say(f"\nThe kept systems, judged in full by {result.against}:", "bold")
        show_leaderboard(result.finished, out)
        if not result.incomplete:
            out.say(f'To go on, set judge = "{result.against}" in the study, with only these runs.')
    else:
        kept = counted(len(result.kept), "system")
        out.say(f"Adding --finish judges {kept} in full: {what_it_takes(result.finish_kept)}.")
        out.say(f"--keep names your own; all would take {what_it_takes(result.finish_all)}.")


@body.register
def _sheet(result: Sheet, out: Terminal) -> None:
    out.say(f"Wrote {result.pairs:,} pairs of {len(result.sample)} queries to {result.output}.")
