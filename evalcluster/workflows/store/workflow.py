"""The `store` commands."""

from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from evalcluster.errors import SetupError, counted, examples
from evalcluster.inputs.files import MissingFileError
from evalcluster.inputs.sources import shown
from evalcluster.store import upkeep, verify
from evalcluster.store.batches import OpenBatches
from evalcluster.store.judgments import StoredJudgments, keyed
from evalcluster.store.parts import PartReader
from evalcluster.store.schema import HASHES, JUDGMENTS
from evalcluster.store.store import RESCORES, Store, area
from evalcluster.store.studies import pooled_documents
from evalcluster.workflows.store.result import (
    CheckpointStatus,
    Compaction,
    FailureList,
    Forgetting,
    StoredFailure,
    StoreStatus,
    Verification,
)
from evalcluster.workspace.workspace import Workspace


class StoreCommands:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def status(self) -> StoreStatus:
        """Each checkpoint's counts and spend."""
        store = self._workspace.store
        parts, found = upkeep.areas(store), []
        for name in _checkpoints(store):
            graded, failed = (
                store.reader(table, name, ["id", *HASHES, "cost_usd"]).new_rows().unique("id")
                for table in ("judgments", "failures")
            )
            files = [*parts[area("judgments", name)], *parts[area("failures", name)]]
            found.append(
                CheckpointStatus(
                    checkpoint=name,
                    judgments=graded.n_unique(HASHES) if graded.height else 0,
                    failed=failed.join(graded, on=HASHES, how="anti").unique(HASHES).height,
                    cost_usd=float(graded["cost_usd"].sum()) + float(failed["cost_usd"].sum()),
                    open_batches=len(OpenBatches(store, name).records()),
                    parts=len(files),
                    bytes=sum(entry.size for entry in files),
                )
            )
        rescored = PartReader(store.folder, RESCORES, JUDGMENTS, ["id", "cost_usd"]).new_rows()
        rescores_usd = float(rescored.unique("id")["cost_usd"].sum())
        notes = []
        if aside := store.folder.list("damaged"):
            notes.append(
                f"{counted(len(aside), 'damaged file lies', 'damaged files lie')} in damaged/."
            )
        return StoreStatus(
            store=shown(store.location),
            checkpoints=found,
            rescores_usd=rescores_usd,
            cost_usd=rescores_usd + sum(checkpoint.cost_usd for checkpoint in found),
            notes=notes,
        )

    def failures(self, *, judge: str | None = None) -> FailureList:
        """The latest failure of each pair that still has no grade."""
        workspace, store, listed = self._workspace, self._workspace.store, []
        columns = ["query_id", "doc_id", "kind", "message", "raw"]
        for name in [workspace.judge(judge).checkpoint.name] if judge else _checkpoints(store):
            rows = store.reader(
                "failures", name, ["id", *HASHES, *columns, "cost_usd", "judged_at"]
            )
            latest = (
                rows.new_rows()
                .unique("id")
                .sort("judged_at")
                .group_by(HASHES)
                .agg(pl.col(columns).last(), pl.col("cost_usd").sum())
            )
            stored_judgments, keys = StoredJudgments(store, name), keyed(latest)
            latest = latest.with_columns(stored_judgments.failures(keys)["runs"])
            open_ = latest.filter(stored_judgments.grades(keys)["grade"].is_null()).drop(HASHES)
            listed += [
                StoredFailure(checkpoint=name, **row)
                for row in open_.sort("query_id", "doc_id").iter_rows(named=True)
            ]
        return FailureList(failures=listed)

    def verify(self, *, set_aside: bool = False) -> Verification:
        """Reads every file. `set_aside` moves the damaged ones out of the readers' way."""
        store = self._workspace.store
        files, damaged = verify.verify(store)
        error = None
        if damaged and set_aside:
            for key in damaged:
                verify.set_aside(store, key)
        elif damaged:
            error = (
                f"{counted(len(damaged), 'file is', 'files are')} damaged. Restore from a backup; "
                "or `evalcluster store verify --set-aside` moves them to damaged/, and the next "
                "run buys their pairs again."
            )
        return Verification(files=files, damaged=damaged, set_aside=set_aside, error=error)

    def compact(self) -> Compaction:
        """Merges small parts. It is safe beside other jobs, and to kill."""
        merged, written = upkeep.compact(self._workspace.store)
        return Compaction(merged=merged, written=written)

    def forget(self, doc_ids: str | Sequence[str], *, all_studies: bool = False) -> Forgetting:
        """Removes documents' text, reasoning and raw replies, and keeps their grades.

        An id means every text that this study has, or ever pooled, under it.
        """
        workspace, store = self._workspace, self._workspace.store
        wanted = {doc_ids} if isinstance(doc_ids, str) else set(doc_ids)
        if not wanted:
            raise SetupError("Name at least one document to forget.")
        everyone = pooled_documents(store, wanted)
        ours = everyone.filter(
            (pl.col("study") == workspace.records.folder_name) | all_studies
        ).drop("study")
        with suppress(MissingFileError):
            current = workspace.documents(wanted)
            ours = pl.concat([ours, current.select(doc_id="id", doc_hash="hash")])
        hashes = set(ours["doc_hash"])
        others = everyone.filter(~pl.col("doc_hash").is_in(list(hashes)))
        notes = []
        if others.height:
            notes.append(
                f"Other studies ({examples(others['study'].unique().sort())}) hold other texts "
                "under these ids. If those are the same documents, run this with --all-studies."
            )
        if unknown := sorted(wanted - set(ours["doc_id"])):
            problem = f"This study has never had {examples(unknown)}, so nothing was removed."
            raise SetupError(" ".join([problem, *(notes or ["Check the ids."])]))

        store.prepare()
        rows, unreadable = upkeep.forget(store, hashes)
        incomplete = None
        if unreadable:
            incomplete = f"Damaged files may still hold the text. Delete {examples(unreadable)}."
        elif any(_has_open(store, name, hashes) for name in _checkpoints(store)):
            incomplete = (
                "An open batch has these documents. Collect it with `run`, then forget again."
            )
        return Forgetting(documents=len(wanted), rows=rows, notes=notes, incomplete=incomplete)


def _has_open(store: Store, checkpoint: str, hashes: set[str]) -> bool:
    batches = OpenBatches(store, checkpoint)
    tables = (batches.pairs(record) for record in batches.records())
    return any(t is not None and t["doc_hash"].is_in(list(hashes)).any() for t in tables)


def _checkpoints(store: Store) -> list[str]:
    keys = (
        e.key for table in ("judgments", "failures", "batches") for e in store.folder.list(table)
    )
    return sorted({key.split("/")[1].removeprefix("checkpoint=") for key in keys if "=" in key})
