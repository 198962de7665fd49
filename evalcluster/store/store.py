"""Opens a store, and defines its format version, its areas and its JSON records."""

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
from evalcluster.store.parts import DamagedError, PartReader, content_digest, encode, format_time
from evalcluster.store.schema import TABLES, TEXTS

FORMAT = 1
# Each pass of re-scoring in a drift check has its own set of tables, under RESCORES/NAME/.
RESCORES = "rescores"
_TEXTS_PER_PART = 50_000
# How many parts of texts are written at once.
_TEXT_WRITERS = 2


def unique_name() -> str:
    """Returns a new name for a file or a job. Such names sort by the time they were made."""
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    return f"{format_time(seconds)}{nanoseconds // 1000:06}-{uuid.uuid4().hex[:8]}"


def area(table: str, checkpoint: str | None = None, prefix: str = "") -> str:
    """Returns the subfolder of a table: [PREFIX/]TABLE[/checkpoint=CHECKPOINT].

    Only re-scores have a prefix. Each pass has a new one, which keeps it apart from other grades.
    """
    path = f"{prefix}/{table}" if prefix else table
    return f"{path}/checkpoint={checkpoint}" if checkpoint else path


def table_of(key: str) -> str:
    """Returns the table that an area or a file belongs to, with or without a re-score prefix."""
    names = key.split("/")
    if names[0] == RESCORES and len(names) > 2:
        return names[2]
    return names[0]


def _seal(record: dict[str, Any]) -> str:
    """Returns the checksum that is kept in a JSON record, to show damage to it."""
    return content_digest(json.dumps(record).encode())


class Store:
    """A store at a local path or an s3:// address.

    Opening one writes nothing, and a store that does not exist yet reads as empty.
    """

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
        """Creates the store if it is new, and checks that it can be written to."""
        if not is_s3(self.location):
            root = Path(self.location)
            has_files = root.is_dir() and any(root.iterdir())
            if not has_files:  # a folder with files may hold the user's own, which git must see
                self.folder.write(".gitignore", b"*\n")
        if not self.exists:
            self.write_json("format.json", {"version": FORMAT}, sealed=False)
            self.exists = True
        probe = f"claims/probe-{unique_name()}"
        self.folder.write(probe, b"")
        self.folder.delete(probe)

    def read_json(self, key: str) -> dict[str, Any] | None:
        """Returns a JSON record without its seal, or None if it is missing. Damage is an error."""
        try:
            record = json.loads(self.folder.read(key))
        except FileNotFoundError:
            return None
        except ValueError:
            record = None
        if not isinstance(record, dict):
            raise DamagedError(self.folder, key, "it is not a JSON object")
        seal = record.pop("seal", None)
        if seal is not None and seal != _seal(record):
            raise DamagedError(self.folder, key, "its content does not match its seal")
        return record

    def write_json(self, key: str, record: dict[str, Any], *, sealed: bool = True) -> None:
        """Writes a JSON record. If `sealed`, it gains a checksum that `read_json` checks."""
        if sealed:
            record = record | {"seal": _seal(record)}
        self.folder.write(key, json.dumps(record, indent=1).encode())

    def latest_json(self, prefix: str) -> dict[str, Any] | None:
        """Returns the newest of a subfolder's records, which are named by `unique_name`."""
        entries = self.folder.list(prefix)
        return self.read_json(entries[-1].key) if entries else None

    def reader(
        self, table: str, checkpoint: str | None, columns: Sequence[str], prefix: str = ""
    ) -> PartReader:
        """Returns a new reader for some columns of a table."""
        return PartReader(self.folder, area(table, checkpoint, prefix), TABLES[table], columns)

    def define(self, checkpoint: str, definition: dict[str, Any]) -> None:
        """Writes a checkpoint's definition, unless the store has an undamaged copy."""
        key = f"checkpoints/{checkpoint}.json"
        with suppress(DamagedError):  # its name is its hash, so writing it again is safe
            if self.read_json(key) is not None:
                return
        self.write_json(key, definition, sealed=False)

    def text_hashes(self) -> pl.Series:
        """Returns the hashes of the stored texts, including texts that have been forgotten."""
        return self.reader("texts", None, ["hash"]).new_rows()["hash"]

    def add_texts(self, batches: Iterable[pl.DataFrame]) -> None:
        """Writes batches of texts, with the columns of `TEXTS`, while the next are being read."""

        def write(texts: pl.DataFrame) -> None:
            part = encode("texts", texts.select(TEXTS.names).to_arrow().cast(TEXTS))
            self.folder.write(part.key, part.data)

        pending: list[Future[None]] = []
        with ThreadPoolExecutor(_TEXT_WRITERS) as threads:
            for batch in batches:
                for texts in batch.unique("hash").iter_slices(_TEXTS_PER_PART):
                    pending.append(threads.submit(write, texts))
                    if len(pending) > _TEXT_WRITERS:  # wait, or texts would pile up in memory
                        pending.pop(0).result()
            for future in pending:
                future.result()
