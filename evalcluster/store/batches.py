"""Open batches. Each is recorded before it is submitted, so that none is ever bought twice."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields

import polars as pl

from evalcluster.store.parts import encode, read_part
from evalcluster.store.store import Store, area


@dataclass
class BatchRecord:
    name: str
    job: str
    study: str
    created: float
    pairs: str  # the key of a table of the pairs, in order, with their numbers of windows
    requests: int
    worst_usd: float
    staged: str | None = None
    batch: str | None = None  # the provider's id, once it is known
    guessed: bool = False  # that id was found afterwards, and may be another's
    not_ours: list[str] = field(default_factory=list)
    collected: bool = False  # only the provider's files are left to delete


class OpenBatches:
    def __init__(self, store: Store, checkpoint: str, prefix: str = "") -> None:
        self._store, self._area = store, area("batches", checkpoint, prefix)
        self._tables: dict[str, pl.DataFrame] = {}

    def records(self) -> list[BatchRecord]:
        keys = [e.key for e in self._store.folder.list(self._area) if e.key.endswith(".json")]
        saved = filter(None, map(self._store.read_json, keys))
        return [BatchRecord(**{f.name: one[f.name] for f in fields(BatchRecord)}) for one in saved]

    def pairs(self, record: BatchRecord) -> pl.DataFrame | None:
        """None if another job has just closed the batch."""
        with suppress(FileNotFoundError):
            if record.pairs not in self._tables:
                table = read_part(self._store.folder, record.pairs)
                self._tables[record.pairs] = pl.DataFrame(table)
        return self._tables.get(record.pairs)

    def save_pairs(self, name: str, pairs: pl.DataFrame) -> str:
        part = encode(self._area, pairs, name)
        self._store.folder.write(*part)
        return part.key

    def save(self, record: BatchRecord) -> None:
        self._store.write_json(f"{self._area}/{record.name}.json", asdict(record))

    def close(self, record: BatchRecord) -> None:
        self._store.folder.delete(f"{self._area}/{record.name}.json")
        self._store.folder.delete(record.pairs)
