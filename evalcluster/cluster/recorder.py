"""Turns replies into rows, and rows into parts of the store."""

import itertools
import time
import uuid
from collections import defaultdict
from typing import Any

import pyarrow as pa

from evalcluster.cluster.exchange import Pair
from evalcluster.judges.checkpoint import Checkpoint
from evalcluster.judges.replies import Reply
from evalcluster.store.parts import Part, encode
from evalcluster.store.schema import TABLES
from evalcluster.store.store import Store, area


def _valid(text: str | None) -> str | None:
    """JSON can spell half a character, which Parquet cannot hold."""
    return text and text.encode(errors="replace").decode()


class Recorder:
    """`seal` what was added, then `write` until that succeeds. Only `write` may use a thread."""

    def __init__(self, store: Store, job: str) -> None:
        self._store, self._job, self.prefix = store, job, ""
        self._ids = (
            f"{stem}{n:08x}" for stem in [uuid.uuid4().hex[:16]] for n in itertools.count()
        )
        self._rows: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
        self._checkpoints: dict[str, Checkpoint] = {}
        self._defined: set[str] = set()
        self._parts: list[Part] = []

    def add(
        self, checkpoint: Checkpoint, pair: Pair, reply: Reply, row_id: str | None = None
    ) -> None:
        usage = reply.usage
        self._checkpoints[checkpoint.name] = checkpoint
        self._rows["failures" if reply.grade is None else "judgments", checkpoint.name].append(
            {
                "id": row_id or next(self._ids),
                **pair._asdict(),
                "grade": reply.grade,
                "probabilities": reply.probabilities,
                "score": reply.score,
                "reasoning": _valid(reply.reasoning),
                "kind": reply.failure,
                "message": _valid(reply.message),
                "raw": _valid(reply.raw),
                "model": _valid(reply.model),
                "windows": reply.windows,
                "input_tokens": usage and usage.input,
                "cached_tokens": usage and usage.cache_read,
                "output_tokens": usage and usage.output,
                "cost_usd": reply.cost,
                "job": self._job,
                "judged_at": time.time_ns() // 1000,
            }
        )

    def seal(self) -> None:
        for (table, checkpoint), rows in self._rows.items():
            columns = pa.Table.from_pylist(rows, TABLES[table])
            self._parts.append(encode(area(table, checkpoint, self.prefix), columns))
        self._rows.clear()

    def write(self) -> None:
        for name in set(self._checkpoints) - self._defined:
            self._store.define(name, self._checkpoints[name].definition)
            self._defined.add(name)
        while self._parts:
            self._store.folder.write(*self._parts[0])
            del self._parts[0]
