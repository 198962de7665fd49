"""Where an input comes from, the settings to read it with, and how messages name it."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalcluster.errors import SetupError
from evalcluster.inputs.formats import FORMATS, TEXT, FileFormat

if TYPE_CHECKING:
    import polars as pl

COMPRESSIONS = ("gz", "bz2", "xz", "zst", "lz4")  # the endings of compressed files
COMPRESSION_PATTERN = rf"\.(?:{'|'.join(COMPRESSIONS)})"


@dataclass(frozen=True, eq=False)
class Source:
    """A file or folder with its `[files]` settings, or a table in memory under a name.

    To learn whether two sources are the same input, compare their locations.
    """

    location: str  # a path, an s3:// address, or the name of a table in memory
    key: str = ""  # how the study spells it under `[files]`; empty outside a study
    settings: Mapping[str, Any] = field(default_factory=dict)
    frame: "pl.DataFrame | None" = None  # the table, if it is in memory

    @property
    def in_memory(self) -> bool:
        return self.frame is not None

    @property
    def ending(self) -> str:
        """The ending that tells the file's format. A table in memory has none."""
        return "" if self.in_memory else ending(self.location)

    @property
    def format(self) -> FileFormat:
        return FORMATS.get(self.ending, TEXT)

    @property
    def shown(self) -> str:
        """The name to use in a message."""
        return shown(self.location)

    def at(self, line: int) -> str:
        """Returns a place in the input for a message, such as "run.csv, line 7"."""
        unit = "row" if self.in_memory else self.format.unit
        return f"{self.shown}, {unit} {line}"

    def how_to_set(self, setting: str) -> str:
        """Returns the advice to give this input a setting, such as `decimal = ","`."""
        if self.in_memory:
            if self.key.startswith("run of "):
                return f"pass {setting} to add_system"
            return f'pass files={{"{self.key}": dict({setting})}}'
        table = f"[files.{json.dumps(self.key or self.shown, ensure_ascii=False)}]"
        if self.key:
            return f"set {setting} under {table}"
        return f"set {setting} under {table} in a study"

    def member(self, name: str) -> "Source":
        """Returns a file in this folder, to be read with the folder's settings."""
        return Source(f"{self.location.rstrip('/')}/{name}", self.key, self.settings)


def without_repeats(sources: Iterable[Source]) -> list[Source]:
    """Returns the first source with each location, in order."""
    by_location: dict[str, Source] = {}
    for source in sources:
        by_location.setdefault(source.location, source)
    return list(by_location.values())


def ending(location: str) -> str:
    """Returns the ending that tells a file's format: `csv` for run.CSV.gz."""
    match = re.search(rf"\.(\w+?)(?:{COMPRESSION_PATTERN})?$", location.lower())
    return match[1] if match else ""


def shown(location: str) -> str:
    """Returns a location as a user in the current folder would type it."""
    return location.removeprefix(f"{Path.cwd()}{os.sep}")


def refuse_rows(
    rows: "pl.DataFrame",
    is_bad: "pl.Expr",
    source: Source,
    describe: Callable[[dict[str, Any]], str],
) -> None:
    """Raises an error for the first bad row, if any, with its `line` and what `describe` says."""
    if rows.select(is_bad.any()).item():
        row = rows.filter(is_bad).row(0, named=True)
        raise SetupError(f"{source.at(row['line'])}: {describe(row)}")
