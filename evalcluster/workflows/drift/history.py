"""Reads a study's past drift checks, as one series for each two judges and their checkpoints."""

from dataclasses import dataclass

from evalcluster.workflows.drift.records import CheckRecord, read_records
from evalcluster.workflows.drift.result import Check, History, PastCheck
from evalcluster.workspace.workspace import Workspace

_Names = tuple[str, str]  # the judge that was checked, and the one that re-scored
_Key = tuple[str, ...]  # a record's `key`, which starts with those two judges' identities


@dataclass(frozen=True)
class CheckSeries:
    """All checks of one judge against another, for as long as both stayed the same."""

    of: str  # the judge whose stored grades were checked
    against: str
    identities: tuple[str, ...]  # as they were then: a name can come to mean another checkpoint
    is_current: bool  # the study still has both as they were, and has not moved on from `of`
    checks: list[Check]  # oldest first

    @property
    def is_self_check(self) -> bool:
        return self.identities[0] == self.identities[1]

    @property
    def latest(self) -> Check | None:
        """The most recent check, skipping those that were cut short with no alarm.

        Otherwise an incomplete check would clear an earlier alarm.
        """
        for check in reversed(self.checks):
            if check.alarm or not check.incomplete:
                return check
        return None


def history(workspace: Workspace) -> History:
    """Returns every check, and the one that counts now for each two judges still in use."""
    records = read_records(workspace)
    return History(
        study=workspace.name,
        checks=[_past_check(record.of, record.check) for record in records],
        standing=[
            _past_check(series.of, series.latest)
            for series in group_into_series(workspace, records)
            if series.is_current and series.latest
        ],
    )


def group_into_series(workspace: Workspace, records: list[CheckRecord]) -> list[CheckSeries]:
    """Returns the series, with the current ones first, and among those a judge's own checks."""
    judges = workspace.settings.judges.keys()
    latest_names: dict[_Key, _Names] = {}
    latest_key: dict[_Names, _Key] = {}
    latest_identity: dict[str, str] = {}  # by a judge's name
    for record in records:
        names = (record.of, record.check.judge)
        latest_names[tuple(record.key)] = names
        latest_key[names] = tuple(record.key)
        latest_identity.update(zip(names, record.key, strict=False))

    groups: dict[tuple[_Names, _Key], list[CheckRecord]] = {}
    for record in records:
        names = (record.of, record.check.judge)
        key = tuple(record.key)
        if not set(names) <= judges:  # a judge that was renamed keeps its past
            names = latest_names[key]
        groups.setdefault((names, key), []).append(record)

    all_series = []
    for (names, key), group in groups.items():
        of, against = names
        identities = key[:2]
        are_unchanged = (
            latest_key[names] == key
            and (latest_identity[of], latest_identity[against]) == identities
        )
        # After a migration the old judge stays in the study, but only for its leaderboard.
        was_replaced = group[-1].was_default and workspace.settings.judge not in (None, of)
        is_current = set(names) <= judges and are_unchanged and not was_replaced
        checks = [record.check for record in group]
        all_series.append(CheckSeries(of, against, identities, is_current, checks))
    return sorted(
        all_series, key=lambda series: (not series.is_current, not series.is_self_check, series.of)
    )


def _past_check(of: str, check: Check) -> PastCheck:
    return PastCheck(
        of=of,
        judge=check.judge,
        time=check.time,
        pairs=check.pairs,
        alarm=check.alarm,
        alarms=check.alarms,
        incomplete=check.incomplete,
        agreement=check.agreement,
        shift=check.shift,
        noise_floor=check.noise_floor,
        kappa=check.kappa,
        rho=check.rho,
    )
