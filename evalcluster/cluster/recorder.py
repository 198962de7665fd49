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


class Recorder:
    """Buffers judgments and failures, and writes them to the store.

    `add` rows, `seal` them, then call `write` until it succeeds. Only `write` may run in a thread.
    """

    def __init__(self, store: Store, job: str) -> None:
        self.prefix = ""  # of the store's keys; a drift check writes under one of its own
        self._store = store
        self._job = job
        id_stem = uuid.uuid4().hex[:16]
        self._row_ids = (f"{id_stem}{number:08x}" for number in itertools.count())
        # The rows that are not sealed yet, by table and checkpoint name.
        self._rows: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
        self._checkpoints: dict[str, Checkpoint] = {}
        self._defined_checkpoints: set[str] = set()
        self._unwritten_parts: list[Part] = []

    def add(
        self, checkpoint: Checkpoint, pair: Pair, reply: Reply, row_id: str | None = None
    ) -> None:
        """Adds a pair's row: a judgment if the reply has a grade, or else a failure."""
        usage = reply.usage
        table = "failures" if reply.grade is None else "judgments"
        self._checkpoints[checkpoint.name] = checkpoint
        self._rows[table, checkpoint.name].append(
            {
                "id": row_id or next(self._row_ids),
                **pair._asdict(),
                "grade": reply.grade,
                "probabilities": reply.probabilities,
                "score": reply.score,
                "reasoning": _valid_unicode(reply.reasoning),
                "kind": reply.failure,
                "message": _valid_unicode(reply.message),
                "raw": _valid_unicode(reply.raw),
                "model": _valid_unicode(reply.model),
                "windows": reply.windows,
                "input_tokens": usage.input if usage else None,
                "cached_tokens": usage.cache_read if usage else None,
                "output_tokens": usage.output if usage else None,
                "cost_usd": reply.cost,
                "job": self._job,
                "judged_at": time.time_ns() // 1000,
            }
        )

    def seal(self) -> None:
        """Encodes the rows added so far as parts, ready for `write`."""
        for (table, checkpoint), rows in self._rows.items():
            columns = pa.Table.from_pylist(rows, TABLES[table])
            self._unwritten_parts.append(encode(area(table, checkpoint, self.prefix), columns))
        self._rows.clear()

    def write(self) -> None:
        """Writes the sealed parts. After a StoreError, another call goes on where it left off."""
        for name in set(self._checkpoints) - self._defined_checkpoints:
            self._store.define(name, self._checkpoints[name].definition)
            self._defined_checkpoints.add(name)
        while self._unwritten_parts:
            self._store.folder.write(*self._unwritten_parts[0])
            del self._unwritten_parts[0]


def _valid_unicode(text: str | None) -> str | None:
    """Replaces lone surrogates, which JSON can spell and Parquet cannot hold."""
    return text.encode(errors="replace").decode() if text else text
