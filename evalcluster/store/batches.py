"""The store's records of open batches.

A batch is recorded before it is submitted, so that none is ever paid for twice.
"""

from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields

import polars as pl

from evalcluster.store.parts import encode, read_part
from evalcluster.store.store import Store, area


@dataclass
class BatchRecord:
    """What any job needs to follow a batch and collect its results. The field names are stored."""

    name: str  # our own name for the batch
    job: str  # the job that created it
    study: str
    created: float  # in seconds since the epoch
    pairs: str  # the key of a table of its pairs, in order, with their numbers of windows
    requests: int
    worst_usd: float  # the most that it can cost
    staged: str | None = None  # the id of the uploaded requests, if the provider takes a file
    batch: str | None = None  # the provider's id for the batch, once it is known
    guessed: bool = False  # whether that id was searched for later, and may be another batch's
    not_ours: list[str] = field(default_factory=list)  # guessed ids that proved wrong
    collected: bool = False  # whether only the provider's files are left to delete


class OpenBatches:
    """Reads and writes the records of one checkpoint's open batches."""

    def __init__(self, store: Store, checkpoint: str, prefix: str = "") -> None:
        self._store = store
        self._area = area("batches", checkpoint, prefix)
        self._pairs_by_key: dict[str, pl.DataFrame] = {}

    def records(self) -> list[BatchRecord]:
        """Returns the record of every open batch. Fields that a later version added are ignored."""
        field_names = [record_field.name for record_field in fields(BatchRecord)]
        records = []
        for entry in self._store.folder.list(self._area):
            if entry.key.endswith(".json") and (saved := self._store.read_json(entry.key)):
                records.append(BatchRecord(**{name: saved[name] for name in field_names}))
        return records

    def pairs(self, record: BatchRecord) -> pl.DataFrame | None:
        """Returns a batch's pairs, or None if another job has just closed the batch."""
        if record.pairs not in self._pairs_by_key:
            with suppress(FileNotFoundError):
                table = read_part(self._store.folder, record.pairs)
                self._pairs_by_key[record.pairs] = pl.DataFrame(table)
        return self._pairs_by_key.get(record.pairs)

    def save_pairs(self, name: str, pairs: pl.DataFrame) -> str:
        """Writes the pairs of the batch `name`, and returns their key for `BatchRecord.pairs`."""
        part = encode(self._area, pairs, stem=name)
        self._store.folder.write(part.key, part.data)
        return part.key

    def save(self, record: BatchRecord) -> None:
        """Writes a batch's record, in place of any earlier one."""
        self._store.write_json(self._record_key(record), asdict(record))

    def close(self, record: BatchRecord) -> None:
        """Deletes a batch's record and its pairs."""
        self._store.folder.delete(self._record_key(record))
        self._store.folder.delete(record.pairs)

    def _record_key(self, record: BatchRecord) -> str:
        return f"{self._area}/{record.name}.json"
