"""Claims on queries, so that jobs that share a store do not pay for the same pairs.

A job publishes the queries that it wants, then reads the other jobs' claims, and keeps only the
queries that nobody else has. Of two jobs that want one query, at least one sees the other. This
needs no conditional write, and a claim that goes wrong costs money but never loses a judgment.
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

# A running job publishes its claim again this often.
RENEW_SECONDS = 3
# A claim that is not renewed is ignored after the first time, and deleted after the second.
_EXPIRE_SECONDS = 20
_DELETE_SECONDS = 3600


def _machine() -> str:
    """Returns a name for the scope within which process ids are unique.

    The host name is not enough, since containers can share one and still have separate ids.
    """
    with suppress(OSError):
        return f"{socket.gethostname()} {Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()


def _has_ended(claim: dict[str, Any]) -> bool:
    """Returns whether the claim's process was on this machine, and is gone.

    This saves waiting for the claim of a killed job to expire.
    """
    if claim["machine"] != _machine():
        return False
    try:
        os.kill(claim["pid"], 0)  # signal 0 only checks that the process exists
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


class Claims:
    """One job's claim under a checkpoint, and its view of the other jobs' claims."""

    def __init__(self, store: Store, checkpoint: str, job: str, prefix: str = "") -> None:
        self._store = store
        self._area = area("claims", checkpoint, prefix)
        # The random suffix is needed because a job may have two judges with the same checkpoint.
        self._key = f"{self._area}/{job}-{uuid.uuid4().hex[:6]}.json"

    def publish(self, queries: Iterable[str]) -> None:
        """Writes or renews this job's claim, in place of its last one."""
        claim = {"machine": _machine(), "pid": os.getpid(), "queries": list(queries)}
        self._store.write_json(self._key, claim, sealed=False)

    def others(self) -> set[str]:
        """Returns the queries that other running jobs have claimed. Call `publish` first."""
        return {query for claim in self._live_claims().values() for query in claim["queries"]}

    def is_alive(self, job: str) -> bool:
        """Returns whether another job still renews a claim. This releases our own."""
        self.publish([])
        try:
            return any(key.startswith(f"{self._area}/{job}-") for key in self._live_claims())
        finally:
            self.release()

    def release(self) -> None:
        """Deletes this job's claim."""
        with suppress(StoreError):  # it will expire anyway
            self._store.folder.delete(self._key)

    def _live_claims(self) -> dict[str, dict[str, Any]]:
        """Returns the other jobs' live claims by key, and deletes very old claims.

        Ages go by the store's clock, not this machine's. The newest file gives the time, so our own
        claim must have just been published.
        """
        entries = self._store.folder.list(self._area)
        now = max((entry.modified for entry in entries), default=0)
        live = {}
        for entry in entries:
            age = now - entry.modified
            if age > _DELETE_SECONDS:
                self._store.folder.delete(entry.key)
            elif entry.key != self._key and age < _EXPIRE_SECONDS:
                claim = self._store.read_json(entry.key)
                if claim and not _has_ended(claim):
                    live[entry.key] = claim
        return live
