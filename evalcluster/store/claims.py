"""Claims on queries, so that jobs sharing a store do not buy the same pairs.

A job publishes the queries that it wants, then reads the others' claims, and keeps only those that
nobody else has. Of two jobs that want one query, at least one sees the other. This needs no
conditional write, and a claim that goes wrong costs money but never a judgment.
"""

import os
import socket
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from evalcluster.errors import StoreError
from evalcluster.store.store import Store, area

RENEW_SECONDS = 3
_LAPSE_SECONDS = 20
_TIDY_SECONDS = 3600


def _machine() -> str:
    """Where process ids mean the same. Containers can share a host name but not their ids."""
    with suppress(OSError):
        return f"{socket.gethostname()} {Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()


def _has_ended(claim: dict[str, Any]) -> bool:
    """Spares a job killed on this machine the wait for its claims to lapse."""
    if claim["machine"] != _machine():
        return False
    try:
        os.kill(claim["pid"], 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


class Claims:
    def __init__(self, store: Store, checkpoint: str, job: str, prefix: str = "") -> None:
        self._store, self._area = store, area("claims", checkpoint, prefix)
        self._key = (
            f"{self._area}/{job}-{uuid.uuid4().hex[:6]}.json"  # a job may have two judges here
        )

    def publish(self, queries: Iterable[str]) -> None:
        claim = {"machine": _machine(), "pid": os.getpid(), "queries": list(queries)}
        self._store.write_json(self._key, claim, sealed=False)

    def others(self) -> set[str]:
        return {query for claim in self._live().values() for query in claim["queries"]}

    def _live(self) -> dict[str, dict[str, Any]]:
        """Other jobs' claims. Publish first: that reads the store's own clock."""
        entries = self._store.folder.list(self._area)
        now = max((entry.modified for entry in entries), default=0)
        live = {}
        for entry in entries:
            if now - entry.modified > _TIDY_SECONDS:
                self._store.folder.delete(entry.key)
            elif entry.key != self._key and now - entry.modified < _LAPSE_SECONDS:
                claim = self._store.read_json(entry.key)
                if claim and not _has_ended(claim):
                    live[entry.key] = claim
        return live

    def is_alive(self, job: str) -> bool:
        self.publish([])
        try:
            return any(key.startswith(f"{self._area}/{job}-") for key in self._live())
        finally:
            self.release()

    def release(self) -> None:
        with suppress(StoreError):  # it lapses anyway
            self._store.folder.delete(self._key)
