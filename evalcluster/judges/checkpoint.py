"""A checkpoint names everything that can change a grade, and nothing else."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Checkpoint:
    definition: dict[str, Any]

    @classmethod
    def of(cls, **settings: Any) -> "Checkpoint":
        """A setting at None stays out, so that adding one later renames no checkpoint."""
        return cls({key: value for key, value in settings.items() if value is not None})

    @cached_property
    def name(self) -> str:
        """Readable, and safe as a partition value in Hive, Athena and DuckDB."""
        canonical = json.dumps(self.definition, sort_keys=True, separators=(",", ":"))
        model = self.definition["model"].rpartition("/")[2].lower()
        label = re.sub(r"[^a-z0-9.]+", "-", model)[:60].strip("-.")
        label = label if label[:1].isalpha() else f"model-{label}".rstrip("-")
        return f"{label}-{hashlib.sha256(canonical.encode()).hexdigest()[:12]}"
