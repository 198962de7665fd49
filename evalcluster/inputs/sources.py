"""Where an input comes from, what the study says about it, and how messages name it."""

import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from evalcluster.errors import SetupError

if TYPE_CHECKING:
    import polars as pl

PACKINGS = ("gz", "bz2", "xz", "zst", "lz4")
TABLE_ENDINGS = ("jsonl", "ndjson", "json", "parquet", "pq", "csv", "tsv")


class Source(str):
    """A location with its `[files]` settings; or a table in memory, under a name.

    Readers take a plain location too, which has no settings.
    """

    key: str  # as the study spells it
    hints: Mapping[str, Any]
    frame: "pl.DataFrame | None"

    def __new__(
        cls,
        location: str,
        key: str = "",
        hints: Mapping[str, Any] | None = None,
        frame: "pl.DataFrame | None" = None,
    ) -> Self:
        source = super().__new__(cls, location)
        source.key, source.hints, source.frame = key, hints or {}, frame
        return source


def own_key(name: str) -> str:
    """The key of `[files]` with the settings that one system alone reads its file with."""
    return f"{name}, as a file"


def hints(location: str) -> Mapping[str, Any]:
    return location.hints if isinstance(location, Source) else {}


def frame_of(location: str) -> "pl.DataFrame | None":
    return location.frame if isinstance(location, Source) else None


def ending(location: str) -> str:
    """The ending that tells a file's format: `csv` for run.CSV.gz."""
    found = re.search(rf"\.(\w+?)(\.({'|'.join(PACKINGS)}))?$", location.lower())
    return found[1] if found and frame_of(location) is None else ""


def shown(location: str) -> str:
    """A location as a user in the current folder would type it."""
    return location.removeprefix(f"{Path.cwd()}{os.sep}")


def at(location: str, line: int) -> str:
    if frame_of(location) is not None or ending(location) in ("parquet", "pq"):
        return f"{shown(location)}, row {line}"
    return f"{shown(location)}, {'entry' if ending(location) in ('json', 'xml') else 'line'} {line}"


def setting(location: str, said: str) -> str:
    """The remedy of giving a file a setting, such as `decimal = ","`."""
    key = location.key if isinstance(location, Source) else ""
    if frame_of(location) is not None:
        is_run = key.startswith("run of ")
        return f"pass {said} to add_system" if is_run else f'pass files={{"{key}": dict({said})}}'
    table = f"[files.{json.dumps(key or shown(location), ensure_ascii=False)}]"
    return f"set {said} under {table}{'' if key else ' in a study'}"


def refuse(
    rows: "pl.DataFrame", bad: "pl.Expr", location: str, say: Callable[[dict[str, Any]], str]
) -> None:
    """Stops at the first row that is bad, and says where it is."""
    if rows.select(bad.any()).item():
        row = rows.filter(bad).row(0, named=True)
        raise SetupError(f"{at(location, row['line'])}: {say(row)}")
