"""The latest drift checks in Prometheus's text format."""

from datetime import datetime

from evalcluster.results import History, PastCheck

_GAUGES = {
    "alarm": "1 if the latest check raised an alarm.",
    "pairs": "Pairs that both graded.",
    "agreement": "Share of those with the same grade.",
    "shift": "Share graded higher, less the share graded lower.",
    "noise_floor": "Share of grades that the unchanged judge flips.",
    "kappa": "Cohen's kappa over grades.",
    "rho": "Spearman's rho between leaderboards.",
    "timestamp_seconds": "When the latest check ran.",
}


def _value(check: PastCheck, name: str) -> float | None:
    if name == "timestamp_seconds":
        return datetime.fromisoformat(check.time).timestamp()
    value = getattr(check, name)
    return None if value is None else float(value)


def _label(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


def as_metrics(history: History) -> str:
    # A check that fell short must not clear an alarm.
    latest = {(c.of, c.judge): c for c in history.checks if c.alarm or not c.incomplete}
    lines = []
    for name, meaning in _GAUGES.items():
        metric = f"evalcluster_drift_{name}"
        lines += [f"# HELP {metric} {meaning}", f"# TYPE {metric} gauge"]
        for (of, judge), check in latest.items():
            if (value := _value(check, name)) is not None:
                study, of, judge = map(_label, (history.study, of, judge))
                labels = f'study="{study}",judge="{of}",against="{judge}"'
                lines.append(f"{metric}{{{labels}}} {value!r}")
    return "\n".join(lines) + "\n"
