"""How far a decision in a limited number of rounds has got, so that a later command goes on."""

import hashlib
import json
from typing import Any

from evalcluster.store.store import Store


class RoundsRecord:
    def __init__(self, store: Store, study_folder: str, decision: Any) -> None:
        digest = hashlib.sha256(json.dumps(decision).encode()).hexdigest()[:16]
        self._store, self._key = store, f"studies/{study_folder}/rounds/{digest}.json"

    def read(self) -> tuple[int, int]:
        """The rounds so far, and the pairs in them."""
        saved = self._store.read_json(self._key) or {"rounds": 0, "pairs": 0}
        return saved["rounds"], saved["pairs"]

    def keep(self, rounds: int, pairs: int) -> None:
        self._store.prepare()
        self._store.write_json(self._key, {"rounds": rounds, "pairs": pairs})
