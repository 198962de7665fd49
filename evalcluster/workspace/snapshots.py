"""Saves a study's pool in the store, and tells whether the latest snapshot still fits the files."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from evalcluster.errors import SetupError
from evalcluster.inputs.files import MissingFileError
from evalcluster.inputs.notes import SUMMARIES, Note, sentences
from evalcluster.pool import Pool
from evalcluster.settings import StudySettings
from evalcluster.settings.systems import DERIVED_KEYS
from evalcluster.store.studies import StudyRecords
from evalcluster.workspace.inputs import StudyInputs

# Raise this when a change to the readers makes the same files give another pool.
_READERS_VERSION = 2


@dataclass(frozen=True)
class Snapshots:
    """A study's snapshots. Each has the pool's tables, and a description of how it was made."""

    name: str
    settings: StudySettings
    inputs: StudyInputs
    records: StudyRecords

    def save(self, pool: Pool) -> None:
        """Writes a snapshot of the pool, unless the latest one already says the same."""
        latest = self._latest_description()
        fingerprints, _ = self.inputs.fingerprints
        description = {
            "systems": pool.systems,
            "queries": pool.queries,
            "notes": sentences(pool.notes),
            "structured_notes": [note.to_json() for note in pool.notes],
            "tags": pool.tags,
            "recipe": self._recipe,
            "inputs": fingerprints,
            "terms": self._reuse_terms,
            # A folder's fingerprint is of its listing, which an edit may leave as it was. So the
            # pool's own content is hashed too, unless it is sure to be the same.
            "content": latest["content"] if self._is_current(latest) else pool.checksum,
        }
        if latest and _with_structured_notes(latest) == description:
            description = latest  # so that the lack of that key alone writes no new snapshot
        # [drift] is left out, since a webhook's address is a secret.
        settings = self.settings.model_dump(mode="json", exclude_unset=True, exclude={"drift"})
        self.records.save_snapshot(
            description, settings, {"pairs": pool.pairs, "ranks": pool.ranks}
        )

    def latest_pool(self) -> Pool:
        """Returns the pool as it was last saved, whatever has happened to the files since."""
        snapshot = self.records.snapshot()
        if snapshot is None:
            raise SetupError(f"The store has no study named {self.name}. Run `evalcluster run`.")
        description = _with_structured_notes(snapshot["pool"])
        return Pool(
            systems=description["systems"],
            queries=description["queries"],
            pairs=self.records.table(snapshot, "pairs"),
            ranks=self.records.table(snapshot, "ranks"),
            notes=[Note.from_json(record) for record in description["structured_notes"]],
            tags=description.get("tags", {}),
        )

    def fingerprints(self) -> dict[str, str]:
        """Returns the SHA-256 of each of the pool's files; as last saved, if some are absent."""
        fingerprints, all_present = self.inputs.fingerprints
        if not all_present and self.describes_the_study():
            return dict(self._latest_description()["inputs"])
        return fingerprints

    def is_current(self) -> bool:
        """Returns whether reading the files would give exactly the latest snapshot's pool.

        This hashes the inputs, which is several times quicker than reading them.
        """
        return self._is_current(self._latest_description())

    def describes_the_study(self) -> bool:
        """Returns whether the study names the same inputs, and those present are unchanged."""
        latest = self._latest_description()
        if not latest:
            return False
        fingerprints, _ = self.inputs.fingerprints
        with suppress(MissingFileError):
            runs = {f"runs/{name}" for name in self.inputs.run_files}
            if runs != {name for name in latest["inputs"] if name.startswith("runs/")}:
                return False
        are_unchanged = fingerprints.items() <= latest["inputs"].items()
        return bool(latest["recipe"] == self._recipe and are_unchanged)

    def _latest_description(self) -> dict[str, Any]:
        """Returns what the latest snapshot says of its pool; nothing if there is no snapshot."""
        snapshot = self.records.snapshot()
        return snapshot["pool"] if snapshot else {}

    def _is_current(self, description: dict[str, Any]) -> bool:
        if description.get("recipe") != self._recipe:
            return False
        if description.get("terms") != self._reuse_terms:
            return False
        fingerprints, all_present = self.inputs.fingerprints
        if not all_present or fingerprints != description["inputs"]:
            return False
        return not self.inputs.has_text_files  # a folder's listing does not show an edit

    @property
    def _recipe(self) -> dict[str, Any]:
        """The settings that decide which pairs are in the pool."""
        settings = self.settings
        recipe = settings.model_dump(include={"queries", "corpus", "runs"})
        recipe |= settings.model_dump(include={"files"}, exclude_defaults=True)
        recipe["systems"] = {
            name: system.run for name, system in settings.systems.items() if system.run
        }
        recipe["depth"] = settings.pool_depth
        if derived := derived_systems(settings):
            recipe["derived"] = derived
        return recipe

    @property
    def _reuse_terms(self) -> dict[str, Any]:
        """What must also be the same for a snapshot to be used in place of reading the files."""
        return {
            "cutoffs": sorted(self.settings.cutoffs),
            "systems": sorted(self.settings.systems),
            "readers": _READERS_VERSION,
        }


def derived_systems(settings: StudySettings) -> dict[str, dict[str, Any]]:
    """Returns the settings of each system that is a hybrid, or that has rewritten queries."""
    by_system = {
        name: system.model_dump(include=DERIVED_KEYS, exclude_defaults=True)
        for name, system in settings.systems.items()
    }
    return {name: derivation for name, derivation in by_system.items() if derivation}


def _with_structured_notes(description: dict[str, Any]) -> dict[str, Any]:
    """Returns a snapshot's description of its pool, with `structured_notes` if it lacks them.

    Version 0.3 saved only the sentences, each a summary and perhaps a colon and details.
    """
    if "structured_notes" in description:
        return description
    notes = []
    for sentence in description["notes"]:
        summary, _, details = sentence.removesuffix(".").partition(": ")
        for kind, wording in SUMMARIES.items():
            if summary.startswith(wording.partition("{}")[0]):
                notes.append(Note(kind, summary, details).to_json())
    return description | {"structured_notes": notes}
