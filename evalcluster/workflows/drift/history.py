"""The drift checks in the store, as one series for each two judges and their checkpoints."""

from dataclasses import dataclass
from typing import Any

from evalcluster.workflows.drift.result import History, PastCheck
from evalcluster.workspace.workspace import Workspace


@dataclass(frozen=True)
class Series:
    of: str  # the judge whose stored grades were checked
    against: str
    identities: tuple[str, ...]  # theirs then: a name can come to mean another checkpoint
    is_current: bool  # the study still has both as they were, and has not moved on from `of`
    checks: list[dict[str, Any]]  # the fields of `Check`, oldest first

    @property
    def is_itself(self) -> bool:
        return self.identities[0] == self.identities[1]

    @property
    def latest(self) -> dict[str, Any] | None:
        """The latest check that tells anything: one that fell short must not clear an alarm."""
        return next((c for c in reversed(self.checks) if c["alarm"] or not c["incomplete"]), None)

    @property
    def alarmed(self) -> dict[str, Any] | None:
        return check if (check := self.latest) and check["alarm"] else None


def history(workspace: Workspace) -> History:
    def past(of: str, check: dict[str, Any]) -> PastCheck:
        shown = (name for name in PastCheck.__dataclass_fields__ if name != "of")
        return PastCheck(of=of, **{name: check[name] for name in shown})

    records = workspace.records.checks()
    current = (series for series in series_of(workspace, records) if series.is_current)
    return History(
        study=workspace.name,
        checks=[past(record["of"], record["check"]) for record in records],
        standing=[past(series.of, check) for series in current if (check := series.latest)],
    )


def series_of(workspace: Workspace, records: list[dict[str, Any]]) -> list[Series]:
    """A judge's checks against itself come first."""
    judges, own_judge = workspace.settings.judges.keys(), workspace.settings.judge
    keyed = [((own["of"], own["check"]["judge"]), tuple(own["key"]), own) for own in records]
    last_names = {key: names for names, key, _ in keyed}
    last_keys = {names: key for names, key, _ in keyed}
    meanings = {name: key[at] for names, key, _ in keyed for at, name in enumerate(names)}
    grouped: dict[tuple[tuple[str, str], tuple[str, ...]], list[dict[str, Any]]] = {}
    for names, key, record in keyed:
        # A judge that was renamed keeps its past.
        grouped.setdefault((names if set(names) <= judges else last_names[key], key), []).append(
            record
        )
    series = []
    for (names, key), own in grouped.items():
        # After a migration the old judge stays in the study, for its leaderboard alone.
        was_left = own[-1].get("was_default") and own_judge not in (None, names[0])
        is_same = last_keys[names] == key and tuple(meanings[name] for name in names) == key[:2]
        is_current = set(names) <= judges and is_same and not was_left
        series.append(Series(*names, key[:2], is_current, [record["check"] for record in own]))
    return sorted(series, key=lambda own: (not own.is_current, not own.is_itself, own.of))
