"""The store's snapshots of a study, and whether the latest still stands for its files."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from evalcluster.errors import SetupError
from evalcluster.inputs.files import MissingFileError
from evalcluster.inputs.notes import SUMMARIES, Note, sentences
from evalcluster.pool import Pool
from evalcluster.settings import StudySettings
from evalcluster.settings.systems import DERIVED
from evalcluster.store.studies import StudyRecords
from evalcluster.workspace.inputs import StudyInputs

_READERS = 2  # raise it when the same files come to give another pool


def _with_structured_notes(saved: dict[str, Any]) -> dict[str, Any]:
    """Returns a snapshot's description of its pool, with `structured_notes` if it lacks them.

    Version 0.3 saved only the sentences, each a summary and perhaps a colon and details.
    """
    if "structured_notes" in saved:
        return saved
    notes = []
    for sentence in saved["notes"]:
        summary, _, details = sentence.removesuffix(".").partition(": ")
        for kind, wording in SUMMARIES.items():
            if summary.startswith(wording.partition("{}")[0]):
                notes.append(Note(kind, summary, details).to_json())
    return saved | {"structured_notes": notes}


@dataclass(frozen=True)
class Snapshots:
    name: str
    settings: StudySettings
    inputs: StudyInputs
    records: StudyRecords

    def keep(self, pool: Pool) -> None:
        saved = (self.records.snapshot() or {}).get("pool", {})
        described = {
            "systems": pool.systems,
            "queries": pool.queries,
            "notes": sentences(pool.notes),
            "structured_notes": [note.to_json() for note in pool.notes],
            "tags": pool.tags,
            "recipe": self._recipe,
            "inputs": self.inputs.fingerprints[0],
            "terms": self._terms,
            # A folder's fingerprint is of its listing, which an edit may leave as it was.
            "content": saved["content"] if self.is_current() else pool.content,
        }
        if saved and _with_structured_notes(saved) == described:
            described = saved  # so that the key's absence alone writes no new snapshot
        tables = {"pairs": pool.pairs, "ranks": pool.ranks}
        # A webhook's address is a secret.
        settings = self.settings.model_dump(mode="json", exclude_unset=True, exclude={"drift"})
        self.records.save_snapshot(described, settings, tables)

    def pool(self) -> Pool:
        snapshot = self.records.snapshot()
        if snapshot is None:
            raise SetupError(f"The store has no study named {self.name}. Run `evalcluster run`.")
        saved = _with_structured_notes(snapshot["pool"])
        notes = [Note.from_json(record) for record in saved["structured_notes"]]
        pairs, ranks = (self.records.table(snapshot, name) for name in ("pairs", "ranks"))
        tags = saved.get("tags", {})
        return Pool(saved["systems"], saved["queries"], pairs, ranks, notes, tags)

    def fingerprints(self) -> dict[str, str]:
        """The SHA-256 of each file that the pool is made of."""
        found, is_whole = self.inputs.fingerprints
        if not is_whole and self.describes_the_study():
            return dict((self.records.snapshot() or {})["pool"]["inputs"])
        return found

    def is_current(self) -> bool:
        """Hashing the inputs is several times quicker than reading them."""
        saved = (self.records.snapshot() or {}).get("pool", {})
        if (saved.get("recipe"), saved.get("terms")) != (self._recipe, self._terms):
            return False
        present, is_whole = self.inputs.fingerprints
        return is_whole and present == saved["inputs"] and not self.inputs.has_text_files

    def describes_the_study(self) -> bool:
        """Whether the study names the same inputs, and those still present are unchanged."""
        if (snapshot := self.records.snapshot()) is None:
            return False
        saved, present = snapshot["pool"], self.inputs.fingerprints[0]
        with suppress(MissingFileError):
            names = {f"runs/{name}" for name in self.inputs.run_files}
            if names != {name for name in saved["inputs"] if name.startswith("runs/")}:
                return False
        return bool(saved["recipe"] == self._recipe and present.items() <= saved["inputs"].items())

    @property
    def _recipe(self) -> dict[str, Any]:
        """The settings that decide the pool."""
        own = {name: system.run for name, system in self.settings.systems.items() if system.run}
        paths = self.settings.model_dump(include={"queries", "corpus", "runs"})
        others = self.settings.model_dump(
            include={"files": True, "systems": {"__all__": DERIVED}}, exclude_defaults=True
        )
        derived = {name: how for name, how in others.pop("systems", {}).items() if how}
        recipe = {**paths, **others, "systems": own, "depth": self.settings.pool_depth}
        return recipe | ({"derived": derived} if derived else {})

    @property
    def _terms(self) -> dict[str, Any]:
        """What else must be the same for a snapshot to spare reading the files."""
        settings = self.settings
        return {
            "cutoffs": sorted(settings.cutoffs),
            "systems": sorted(settings.systems),
            "readers": _READERS,
        }
