"""A checkpoint: everything that can change a grade, and nothing else.

Judgments are stored under the checkpoint's name, so a change to how the name is made would orphan
every pool that users have paid for.
"""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Checkpoint:
    """The settings that decide a judge's grades, and the name that is derived from them."""

    definition: dict[str, Any]

    @classmethod
    def of(cls, **settings: Any) -> "Checkpoint":
        """Returns the checkpoint of `settings`, without those that are None.

        A new setting whose default is None therefore renames no existing checkpoint.
        """
        return cls({key: value for key, value in settings.items() if value is not None})

    @cached_property
    def name(self) -> str:
        """The model's name and a hash of the definition, such as `gpt-6-luna-d54473550208`.

        It is safe as a partition value in Hive, Athena and DuckDB.
        """
        canonical = json.dumps(self.definition, sort_keys=True, separators=(",", ":"))
        digest = hashlib.sha256(canonical.encode()).hexdigest()[:12]
        model = self.definition["model"].rpartition("/")[2].lower()
        label = re.sub(r"[^a-z0-9.]+", "-", model)[:60].strip("-.")
        if not label[:1].isalpha():
            label = f"model-{label}".rstrip("-")
        return f"{label}-{digest}"
