"""The store: its format version, its areas, and the small JSON records in it."""

import hashlib
import json
import time
import uuid
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from evalcluster.errors import StoreError
from evalcluster.folders import is_s3, open_folder
from evalcluster.store.parts import DamagedError, PartReader, encode
from evalcluster.store.schema import TABLES, TEXTS

FORMAT = 1
RESCORES = "rescores"
_TEXTS_PER_PART = 50_000


def unique_name() -> str:
    """Names sort by the time at which they were made."""
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    when = time.strftime("%Y%m%dT%H%M%S", time.gmtime(seconds))
    return f"{when}{nanoseconds // 1000:06}-{uuid.uuid4().hex[:8]}"


def area(table: str, checkpoint: str | None = None, prefix: str = "") -> str:
    """Re-scores lie apart, each pass on a shelf of its own."""
    return "/".join(filter(None, [prefix, table, checkpoint and f"checkpoint={checkpoint}"]))


def table_of(key: str) -> str:
    """Which table an area or a file belongs to, on whatever shelf."""
    parts = key.split("/")
    return parts[2] if parts[0] == RESCORES and len(parts) > 2 else parts[0]


def _seal(record: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record).encode()).hexdigest()[:24]


class Store:
    """Opening writes nothing, and a store that does not exist yet reads as empty."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.folder = open_folder(location)
        try:
            marker = self.read_json("format.json")
        except DamagedError:
            raise StoreError(
                f'{location}/format.json is damaged. It should hold {{"version": {FORMAT}}}.'
            ) from None
        self.exists = marker is not None
        if marker is not None and marker.get("version") != FORMAT:
            raise StoreError(
                f"{location} has store format {marker.get('version')}, and this evalcluster reads "
                f"format {FORMAT}. Upgrade evalcluster; the store was not touched."
            )

    def prepare(self) -> None:
        """Creates the store if it is new, and proves that it can be written."""
        root = Path(self.location)
        if not is_s3(self.location) and not (root.is_dir() and any(root.iterdir())):
            self.folder.write(".gitignore", b"*\n")
        if not self.exists:
            self.write_json("format.json", {"version": FORMAT}, sealed=False)
            self.exists = True
        probe = f"claims/probe-{unique_name()}"
        self.folder.write(probe, b"")
        self.folder.delete(probe)

    def read_json(self, key: str) -> dict[str, Any] | None:
        try:
            record = json.loads(self.folder.read(key))
        except FileNotFoundError:
            return None
        except ValueError:
            record = None
        if not isinstance(record, dict):
            raise DamagedError(self.folder, key, "it is not a JSON object")
        if record.pop("seal", None) not in (None, _seal(record)):
            raise DamagedError(self.folder, key, "its content does not match its seal")
        return record

    def write_json(self, key: str, record: dict[str, Any], sealed: bool = True) -> None:
        record = record | {"seal": _seal(record)} if sealed else record
        self.folder.write(key, json.dumps(record, indent=1).encode())

    def latest_json(self, prefix: str) -> dict[str, Any] | None:
        entries = self.folder.list(prefix)
        return self.read_json(entries[-1].key) if entries else None

    def reader(
        self, table: str, checkpoint: str | None, columns: Sequence[str], prefix: str = ""
    ) -> PartReader:
        return PartReader(self.folder, area(table, checkpoint, prefix), TABLES[table], columns)

    def define(self, checkpoint: str, definition: dict[str, Any]) -> None:
        key = f"checkpoints/{checkpoint}.json"
        with suppress(DamagedError):  # its name is its hash, so it can be written again
            if self.read_json(key) is not None:
                return
        self.write_json(key, definition, sealed=False)

    def text_hashes(self) -> pl.Series:
        """Of the texts that the store has, or has forgotten."""
        return self.reader("texts", None, ["hash"]).new_rows()["hash"]

    def add_texts(self, batches: Iterable[pl.DataFrame]) -> None:
        def write(texts: pl.DataFrame) -> None:
            self.folder.write(*encode("texts", texts.select(TEXTS.names).to_arrow().cast(TEXTS)))

        writes: list[Future[None]] = []
        with ThreadPoolExecutor(2) as threads:  # while the next are read, but never far behind
            for batch in batches:
                for texts in batch.unique("hash").iter_slices(_TEXTS_PER_PART):
                    writes.append(threads.submit(write, texts))
                    if len(writes) > 2:
                        writes.pop(0).result()
            for waiting in writes:
                waiting.result()
