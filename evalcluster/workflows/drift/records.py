"""The record that the store keeps of each drift check."""

import hashlib
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from evalcluster.inputs.columns import IDS
from evalcluster.stats.rankings import Floats
from evalcluster.workflows.drift.result import Check
from evalcluster.workspace.workspace import Workspace


@dataclass(frozen=True)
class FreshGrades:
    """A check's fresh grades, so that a later check of the very same pairs can compare each."""

    digest: str  # of the pairs' ids and stored grades
    grades: str  # separated by spaces

    @classmethod
    def of(cls, pairs: pl.DataFrame, fresh_grades: Floats) -> "FreshGrades":
        digest = hashlib.sha256(pairs.select(*IDS, "grade").write_csv().encode()).hexdigest()
        return cls(digest, " ".join(f"{grade:g}" for grade in fresh_grades))

    def grade_array(self) -> Floats:
        return np.array(self.grades.split(), float)


@dataclass(frozen=True)
class CheckRecord:
    """One check as it is stored. The fields' names are the keys of its JSON, so they are fixed."""

    of: str  # the name of the judge whose stored grades were checked
    was_default: bool  # that judge was the study's default one
    key: list[str]  # both judges' identities, and their thresholds if compared on relevance
    is_baseline: bool  # the check was complete and found no change, so later ones may rely on it
    new_baseline: bool  # the user asked that earlier baselines be dropped
    panel: FreshGrades
    errors: dict[str, float]  # each figure's standard error
    check: Check  # with no disagreements, so that forgetting a document need not rewrite it

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "CheckRecord":
        return cls(
            of=record["of"],
            was_default=record.get("was_default", False),
            key=record["key"],
            is_baseline=record["is_baseline"],
            new_baseline=record["new_baseline"],
            panel=FreshGrades(**record["panel"]),
            errors=record["errors"],
            check=Check(**record["check"]),
        )


def read_records(workspace: Workspace) -> list[CheckRecord]:
    """Returns the study's checks, oldest first."""
    return [CheckRecord.from_json(record) for record in workspace.records.checks()]


def save_record(workspace: Workspace, record: CheckRecord) -> None:
    workspace.records.save_check(asdict(record))
