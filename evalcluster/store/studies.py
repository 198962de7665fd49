"""What the store remembers about a study: its pins, and a snapshot whenever it changes."""

import hashlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import polars as pl

from evalcluster.store.parts import DamagedError, encode, read_part
from evalcluster.store.store import Store, unique_name


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


class StudyRecords:
    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        safe = re.sub(r"[^a-z0-9_-]+", "-", name.lower())[:60]
        self.folder_name = safe if safe == name else f"{safe}.{_digest(name)}"
        self._area = f"studies/{self.folder_name}"

    def pin(self, key: Any) -> dict[str, Any] | None:
        return self._store.read_json(f"{self._area}/pins/{_digest(key)}.json")

    def save_pin(self, key: Any, pin: dict[str, Any]) -> None:
        self._store.write_json(f"{self._area}/pins/{_digest(key)}.json", {**pin, "asked": key})

    def snapshot(self) -> dict[str, Any] | None:
        return self._store.latest_json(f"{self._area}/snapshots")

    def save_snapshot(
        self, pool: dict[str, Any], settings: dict[str, Any], tables: dict[str, pl.DataFrame]
    ) -> None:
        """`pool` describes the tables, which are written again only when it changes."""
        latest = self.snapshot()
        if latest and latest["pool"] == pool:
            if latest["settings"] == settings:
                return
            files = latest["tables"]
        else:
            with ThreadPoolExecutor() as threads:
                files = dict(
                    zip(tables, threads.map(self._keep_table, tables, tables.values()), strict=True)
                )
        record = {"pool": pool, "settings": settings, "tables": files}
        self._store.write_json(f"{self._area}/snapshots/{unique_name()}.json", record)

    def _keep_table(self, name: str, table: pl.DataFrame) -> str:
        repeated = [column for column in table.columns if column.startswith("query")]
        part = encode(f"{self._area}/tables", table, name, use_dictionary=repeated)
        self._store.folder.write(*part)
        return part.key

    def rounds(self, decision: Any) -> tuple[int, int]:
        """How many of its limited rounds a decision has used, and the pairs in them."""
        saved = self._store.read_json(f"{self._area}/rounds/{_digest(decision)}.json")
        return (saved["rounds"], saved["pairs"]) if saved else (0, 0)

    def save_rounds(self, decision: Any, rounds: int, pairs: int) -> None:
        self._store.prepare()
        record = {"rounds": rounds, "pairs": pairs}
        self._store.write_json(f"{self._area}/rounds/{_digest(decision)}.json", record)

    def checks(self) -> list[dict[str, Any]]:
        """The drift history, oldest first."""
        return self._history("drift")

    def snapshots(self) -> list[dict[str, Any]]:
        """Oldest first."""
        return self._history("snapshots")

    def _history(self, kind: str) -> list[dict[str, Any]]:
        keys = [entry.key for entry in self._store.folder.list(f"{self._area}/{kind}")]
        with ThreadPoolExecutor(16) as threads:
            return list(filter(None, threads.map(self._store.read_json, keys)))

    def save_check(self, record: dict[str, Any]) -> None:
        self._store.write_json(f"{self._area}/drift/{unique_name()}.json", record)

    def saved_run(self, key: Any) -> list[pl.DataFrame]:
        """The parts of what a system's function returned, oldest first."""
        folder = self._store.folder
        entries = folder.list(f"{self._area}/runs/{_digest(key)}")
        return [pl.DataFrame(read_part(folder, entry.key)) for entry in entries]

    def save_run(self, key: Any, rows: pl.DataFrame) -> None:
        area = f"{self._area}/runs/{_digest(key)}"
        self._store.folder.write(*encode(area, rows, unique_name()))

    def table(self, snapshot: dict[str, Any], name: str) -> pl.DataFrame:
        key = snapshot["tables"][name]
        try:
            return pl.DataFrame(read_part(self._store.folder, key))
        except FileNotFoundError:
            raise DamagedError(self._store.folder, key, "it is missing") from None


def pooled_documents(store: Store, doc_ids: set[str]) -> pl.DataFrame:
    """Every text that any study ever pooled under these ids: study, doc_id and doc_hash."""
    found = [pl.DataFrame(schema=dict.fromkeys(("study", "doc_id", "doc_hash"), pl.String))]
    for entry in store.folder.list("studies"):
        if "/tables/pairs-" in entry.key:
            pairs = pl.DataFrame(
                read_part(store.folder, entry.key, ["doc_id", "doc_hash"], entry.size)
            )
            own = pairs.filter(pl.col("doc_id").is_in(list(doc_ids))).unique()
            found.append(own.with_columns(study=pl.lit(entry.key.split("/")[1])))
    return pl.concat(found, how="diagonal")
