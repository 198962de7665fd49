"""The drift checks in the store, as one series for each two checkpoints."""

from dataclasses import dataclass
from typing import Any

from evalcluster.workflows.workspace import Workspace


@dataclass(frozen=True)
class Series:
    of: str  # the judge whose stored grades were checked
    against: str
    identities: tuple[str, ...]  # theirs then: a name can come to mean another checkpoint
    is_current: bool  # the study still has both names, and no later series took them over
    checks: list[dict[str, Any]]  # the fields of `Check`, oldest first

    @property
    def is_itself(self) -> bool:
        return self.identities[0] == self.identities[1]

    @property
    def alarmed(self) -> dict[str, Any] | None:
        """The check whose alarm no later, complete check has cleared."""
        telling = [check for check in self.checks if check["alarm"] or not check["incomplete"]]
        return telling[-1] if telling and telling[-1]["alarm"] else None


def history(study: Workspace) -> list[Series]:
    """A judge's checks against itself come first."""
    checks: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    names, latest = {}, {}
    for record in study.records.checks():
        key = tuple(record["key"])
        checks.setdefault(key, []).append(record["check"])
        names[key] = record["of"], record["check"]["judge"]
        latest[names[key]] = key
    current = [key for named, key in latest.items() if set(named) <= study.settings.judges.keys()]
    series = [Series(*names[key], key[:2], key in current, own) for key, own in checks.items()]
    return sorted(series, key=lambda own: (not own.is_current, not own.is_itself, own.of))
