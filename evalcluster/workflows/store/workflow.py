"""The actions of the `store` command: status, failures, verify, compact and forget."""

from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from evalcluster.errors import SetupError, counted, examples
from evalcluster.folders import Entry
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
    """Looks after a study's store, which other studies may share. This is `Study.store`."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def status(self) -> StoreStatus:
        """Returns each checkpoint's counts, and what was spent on it."""
        store = self._workspace.store
        parts_by_area = upkeep.areas(store)
        checkpoints = []
        for name in _checkpoints(store):
            parts = parts_by_area[area("judgments", name)] + parts_by_area[area("failures", name)]
            checkpoints.append(_checkpoint_status(store, name, parts))
        rescores = PartReader(store.folder, RESCORES, JUDGMENTS, ["id", "cost_usd"]).new_rows()
        rescores_usd = float(rescores.unique("id")["cost_usd"].sum())
        notes = []
        if damaged := store.folder.list("damaged"):
            notes.append(
                f"{counted(len(damaged), 'damaged file lies', 'damaged files lie')} in damaged/."
            )
        return StoreStatus(
            store=shown(store.location),
            checkpoints=checkpoints,
            rescores_usd=rescores_usd,
            cost_usd=rescores_usd + sum(checkpoint.cost_usd for checkpoint in checkpoints),
            notes=notes,
        )

    def failures(self, *, judge: str | None = None) -> FailureList:
        """Returns the latest failure of each pair that still has no grade."""
        store = self._workspace.store
        names = [self._workspace.judge(judge).checkpoint.name] if judge else _checkpoints(store)
        return FailureList(
            failures=[failure for name in names for failure in _open_failures(store, name)]
        )

    def verify(self, *, set_aside: bool = False) -> Verification:
        """Reads every file. `set_aside` moves the damaged ones out of the readers' way."""
        store = self._workspace.store
        files, damaged = verify.verify(store)
        error = None
        if set_aside:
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
        """Merges small parts. It is safe to run beside other jobs, and to kill."""
        merged, written = upkeep.compact(self._workspace.store)
        return Compaction(merged=merged, written=written)

    def forget(self, doc_ids: str | Sequence[str], *, all_studies: bool = False) -> Forgetting:
        """Removes documents' text, reasoning and raw replies, and keeps their grades.

        An id means every text that this study has, or ever pooled, under it.
        """
        workspace = self._workspace
        store = workspace.store
        wanted = {doc_ids} if isinstance(doc_ids, str) else set(doc_ids)
        if not wanted:
            raise SetupError("Name at least one document to forget.")
        ever_pooled = pooled_documents(store, wanted)
        is_ours = (pl.col("study") == workspace.records.folder_name) | all_studies
        to_forget = ever_pooled.filter(is_ours).drop("study")
        with suppress(MissingFileError):
            in_files = workspace.documents(wanted).select(doc_id="id", doc_hash="hash")
            to_forget = pl.concat([to_forget, in_files])
        hashes = set(to_forget["doc_hash"])

        notes = []
        left_alone = ever_pooled.filter(~pl.col("doc_hash").is_in(list(hashes)))
        if left_alone.height:
            notes.append(
                f"Other studies ({examples(left_alone['study'].unique().sort())}) hold other texts "
                "under these ids. If those are the same documents, run this with --all-studies."
            )
        if unknown := sorted(wanted - set(to_forget["doc_id"])):
            remedy = notes[0] if notes else "Check the ids."
            raise SetupError(
                f"This study has never had {examples(unknown)}, so nothing was removed. {remedy}"
            )

        store.prepare()
        rows, unreadable = upkeep.forget(store, hashes)
        incomplete = None
        if unreadable:
            incomplete = f"Damaged files may still hold the text. Delete {examples(unreadable)}."
        elif any(_is_in_open_batch(store, name, hashes) for name in _checkpoints(store)):
            incomplete = (
                "An open batch has these documents. Collect it with `run`, then forget again."
            )
        return Forgetting(documents=len(wanted), rows=rows, notes=notes, incomplete=incomplete)


def _checkpoints(store: Store) -> list[str]:
    """Returns the name of every checkpoint that has judgments, failures or open batches."""
    names = set()
    for table in ("judgments", "failures", "batches"):
        for entry in store.folder.list(table):
            if "=" in entry.key:
                names.add(entry.key.split("/")[1].removeprefix("checkpoint="))
    return sorted(names)


def _checkpoint_status(store: Store, checkpoint: str, parts: list[Entry]) -> CheckpointStatus:
    columns = ["id", *HASHES, "cost_usd"]
    graded = store.reader("judgments", checkpoint, columns).new_rows().unique("id")
    failed = store.reader("failures", checkpoint, columns).new_rows().unique("id")
    return CheckpointStatus(
        checkpoint=checkpoint,
        judgments=graded.n_unique(HASHES) if graded.height else 0,
        failed=failed.join(graded, on=HASHES, how="anti").unique(HASHES).height,
        cost_usd=float(graded["cost_usd"].sum()) + float(failed["cost_usd"].sum()),
        open_batches=len(OpenBatches(store, checkpoint).records()),
        parts=len(parts),
        bytes=sum(part.size for part in parts),
    )


def _open_failures(store: Store, checkpoint: str) -> list[StoredFailure]:
    """Returns the latest failure of each pair that has no grade under a checkpoint."""
    details = ["query_id", "doc_id", "kind", "message", "raw"]
    columns = ["id", *HASHES, *details, "cost_usd", "judged_at"]
    rows = store.reader("failures", checkpoint, columns).new_rows().unique("id").sort("judged_at")
    latest = rows.group_by(HASHES).agg(pl.col(details).last(), pl.col("cost_usd").sum())
    stored = StoredJudgments(store, checkpoint)
    keys = keyed(latest)
    latest = latest.with_columns(stored.failures(keys)["runs"])
    ungraded = latest.filter(stored.grades(keys)["grade"].is_null()).sort("query_id", "doc_id")
    return [
        StoredFailure(
            query_id=row["query_id"],
            doc_id=row["doc_id"],
            kind=row["kind"],
            message=row["message"],
            runs=row["runs"],
            checkpoint=checkpoint,
            raw=row["raw"],
            cost_usd=row["cost_usd"],
        )
        for row in ungraded.iter_rows(named=True)
    ]


def _is_in_open_batch(store: Store, checkpoint: str, doc_hashes: set[str]) -> bool:
    batches = OpenBatches(store, checkpoint)
    for record in batches.records():
        pairs = batches.pairs(record)
        if pairs is not None and pairs["doc_hash"].is_in(list(doc_hashes)).any():
            return True
    return False
