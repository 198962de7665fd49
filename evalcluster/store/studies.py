"""What the store keeps for each study: pins, snapshots, drift checks, rounds and saved runs."""

import hashlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import polars as pl

from evalcluster.store.parts import IO_THREADS, DamagedError, encode, read_part
from evalcluster.store.store import Store, unique_name

_FOLDER_NAME_CHARS = 60


def _digest(value: Any) -> str:
    """Returns a short hash of any JSON value, for use in a file's name."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _folder_name(study: str) -> str:
    """Returns a safe folder name. If the study's name must change, a hash keeps it unique."""
    safe = re.sub(r"[^a-z0-9_-]+", "-", study.lower())[:_FOLDER_NAME_CHARS]
    return safe if safe == study else f"{safe}.{_digest(study)}"


class StudyRecords:
    """Reads and writes one study's files, under studies/NAME/.

    A `key` or a `decision` is any JSON value that identifies a record. Its hash names the file.
    """

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self.folder_name = _folder_name(name)
        self._area = f"studies/{self.folder_name}"

    def pin(self, key: Any) -> dict[str, Any] | None:
        """Returns what a judge's first run pinned, such as its model, or None before that run."""
        return self._store.read_json(self._pin_file(key))

    def save_pin(self, key: Any, pin: dict[str, Any]) -> None:
        self._store.write_json(self._pin_file(key), {**pin, "asked": key})

    def _pin_file(self, key: Any) -> str:
        return f"{self._area}/pins/{_digest(key)}.json"

    def snapshot(self) -> dict[str, Any] | None:
        """Returns the latest snapshot of the study, or None if it has none."""
        return self._store.latest_json(f"{self._area}/snapshots")

    def snapshots(self) -> list[dict[str, Any]]:
        """Returns all snapshots, oldest first."""
        return self._read_history("snapshots")

    def save_snapshot(
        self, pool: dict[str, Any], settings: dict[str, Any], tables: dict[str, pl.DataFrame]
    ) -> None:
        """Writes a snapshot, unless the latest has the same pool and settings.

        `pool` describes the `tables`, so they are written again only when it changes.
        """
        latest = self.snapshot()
        if latest and latest["pool"] == pool:
            if latest["settings"] == settings:
                return
            table_keys = latest["tables"]
        else:
            with ThreadPoolExecutor() as threads:
                keys = threads.map(self._save_table, tables.keys(), tables.values())
                table_keys = dict(zip(tables, keys, strict=True))
        record = {"pool": pool, "settings": settings, "tables": table_keys}
        self._store.write_json(f"{self._area}/snapshots/{unique_name()}.json", record)

    def table(self, snapshot: dict[str, Any], name: str) -> pl.DataFrame:
        """Returns one of a snapshot's tables."""
        key = snapshot["tables"][name]
        try:
            return pl.DataFrame(read_part(self._store.folder, key))
        except FileNotFoundError:
            raise DamagedError(self._store.folder, key, "it is missing") from None

    def _save_table(self, name: str, table: pl.DataFrame) -> str:
        """Writes a table for a snapshot, and returns its key."""
        # Only the query columns repeat their values enough to gain from dictionary encoding.
        query_columns = [column for column in table.columns if column.startswith("query")]
        part = encode(f"{self._area}/tables", table, stem=name, use_dictionary=query_columns)
        self._store.folder.write(part.key, part.data)
        return part.key

    def rounds(self, decision: Any) -> tuple[int, int]:
        """Returns how many of its limited rounds a decision has used, and how many pairs."""
        saved = self._store.read_json(self._rounds_file(decision))
        return (saved["rounds"], saved["pairs"]) if saved else (0, 0)

    def save_rounds(self, decision: Any, rounds: int, pairs: int) -> None:
        self._store.prepare()
        self._store.write_json(self._rounds_file(decision), {"rounds": rounds, "pairs": pairs})

    def _rounds_file(self, decision: Any) -> str:
        return f"{self._area}/rounds/{_digest(decision)}.json"

    def checks(self) -> list[dict[str, Any]]:
        """Returns the records of the drift checks, oldest first."""
        return self._read_history("drift")

    def save_check(self, record: dict[str, Any]) -> None:
        self._store.write_json(f"{self._area}/drift/{unique_name()}.json", record)

    def saved_run(self, key: Any) -> list[pl.DataFrame]:
        """Returns the saved results of a system's function, a table for each save, oldest first."""
        folder = self._store.folder
        entries = folder.list(self._run_area(key))
        return [pl.DataFrame(read_part(folder, entry.key)) for entry in entries]

    def save_run(self, key: Any, rows: pl.DataFrame) -> None:
        """Adds rows to the saved results of a system's function."""
        part = encode(self._run_area(key), rows, stem=unique_name())
        self._store.folder.write(part.key, part.data)

    def _run_area(self, key: Any) -> str:
        return f"{self._area}/runs/{_digest(key)}"

    def _read_history(self, subfolder: str) -> list[dict[str, Any]]:
        """Returns all the records in one of the study's subfolders, oldest first."""
        keys = [entry.key for entry in self._store.folder.list(f"{self._area}/{subfolder}")]
        with ThreadPoolExecutor(IO_THREADS) as threads:
            return [record for record in threads.map(self._store.read_json, keys) if record]


def pooled_documents(store: Store, doc_ids: set[str]) -> pl.DataFrame:
    """Returns `study`, `doc_id` and `doc_hash` for each text ever pooled under one of these ids."""
    frames = [pl.DataFrame(schema=dict.fromkeys(("study", "doc_id", "doc_hash"), pl.String))]
    for entry in store.folder.list("studies"):
        if "/tables/pairs-" in entry.key:
            table = read_part(store.folder, entry.key, ["doc_id", "doc_hash"], entry.size)
            documents = pl.DataFrame(table).filter(pl.col("doc_id").is_in(list(doc_ids))).unique()
            study = entry.key.split("/")[1]
            frames.append(documents.with_columns(study=pl.lit(study)))
    return pl.concat(frames, how="diagonal")
