"""What Python code adds to a study: settings, and tables in memory in place of files."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from evalcluster.errors import SetupError
from evalcluster.inputs import columns
from evalcluster.inputs.columns import Shape
from evalcluster.inputs.in_memory import in_memory_source, is_path
from evalcluster.inputs.sources import Source, shown
from evalcluster.settings import StudySettings
from evalcluster.settings.files import FileSettings
from evalcluster.settings.validation import load_toml, validated

# Ends the key of `[files]` with the settings that were passed along with a path, as in "run of
# bm25, as a file". They are not keyed by the path, because two systems may each read one file in
# their own way.
PER_SYSTEM_SUFFIX = ", as a file"
_ANY_JUDGE = {"any": {"provider": "local"}}  # stands in while other settings are checked


@dataclass(frozen=True)
class Additions:
    """Settings to lay over a study file, and the tables in memory that they name."""

    table: Mapping[str, Any] = field(default_factory=dict)  # the settings, as in a study file
    in_memory: Mapping[str, Source] = field(default_factory=dict)  # by the name that `table` uses
    has_file: bool = True  # if not, these are the whole study

    def title(self, path: Path) -> str:
        """Returns what messages call the study, whose file is or would be at `path`."""
        return shown(str(path)) if self.has_file else f"The study {self.table.get('name')}"

    def settings(self, path: Path) -> StudySettings:
        """Returns the study file's settings with these laid over them, checked."""
        table = load_toml(str(path)) if self.has_file else {}
        for key, value in self.table.items():
            if key in ("systems", "files") and isinstance(table.get(key), dict):
                table[key] = table[key] | value
            else:
                table[key] = value
        return validated(table, StudySettings, self.title(path))

    def with_input(
        self, name: str, data: Any, shape: Shape, **file_settings: Any
    ) -> tuple["Additions", str | list[str]]:
        """Takes in an input. Returns the new additions, and what the settings should call it.

        A path or a list of paths is called by itself. Any other `data` is read now, and kept in
        memory under `name`.
        """
        if is_path(data):
            return self._with_file_settings(name + PER_SYSTEM_SUFFIX, file_settings), os.fspath(
                data
            )
        if shape is not columns.QUERIES and _is_list_of_paths(data):
            if shape is columns.DOCUMENTS and any(map(_is_prose, data)):
                raise SetupError(
                    f"{name}: a list names files, and these are not found. Give texts with their "
                    "ids, as {id: text} or dict(enumerate(texts))."
                )
            return self, [os.fspath(path) for path in data]
        file_settings = {**self.table.get("files", {}).get(name, {}), **file_settings}
        checked = validated(file_settings, FileSettings, name).model_dump(exclude_none=True)
        source = in_memory_source(name, data, shape, checked)
        return replace(self, in_memory={**self.in_memory, name: source}), name

    def _with_file_settings(self, key: str, file_settings: Mapping[str, Any]) -> "Additions":
        """Replaces the settings under one key of `[files]`, or removes them if there are none."""
        before = self.table.get("files", {})
        files = {name: settings for name, settings in before.items() if name != key}
        if file_settings:
            files[key] = file_settings
        return self if files == before else replace(self, table={**self.table, "files": files})

    def with_system(self, name: str, settings: Mapping[str, Any]) -> "Additions":
        """Adds a system. It replaces one of the same name, as when a notebook's cell runs again."""
        if not isinstance(name, str) or not name.strip():
            raise SetupError(f"A system's name is a string that is not empty, not {name!r}.")
        systems = {**self.table.get("systems", {}), name: _as_toml(settings)}
        return replace(self, table={**self.table, "systems": systems})


def additions_for_study(
    settings: Mapping[str, Any], queries: Any, corpus: Any, runs: Any
) -> Additions:
    """Returns the additions that make up a whole study with no file."""
    table = _as_toml({key: value for key, value in settings.items() if key != "judges"})
    if "files" in table:  # the inputs below are read with these settings
        validated({"files": table["files"], "judges": _ANY_JUDGE}, StudySettings, "files")
    additions, judges = _with_labels(Additions(table, has_file=False), settings.get("judges"))
    inputs: dict[str, Any] = {"judges": _as_toml(judges)}
    for key, data, shape in (
        ("queries", queries, columns.QUERIES),
        ("corpus", corpus, columns.DOCUMENTS),
        ("runs", runs, columns.RUNS),
    ):
        if data is not None:
            additions, inputs[key] = additions.with_input(key, data, shape)
    return replace(additions, table={**additions.table, **inputs})


def _with_labels(additions: Additions, judges: Any) -> tuple[Additions, Any]:
    """Takes in each judge's `path`, which may be a table. Also returns the judges' new settings."""
    if not isinstance(judges, Mapping):
        return additions, judges  # checking the settings will say what is wrong
    updated = dict(judges)
    for name, judge in judges.items():
        if isinstance(judge, Mapping) and "path" in judge:
            additions, path = additions.with_input(
                f"labels of {name}", judge["path"], columns.LABELS
            )
            updated[name] = {**judge, "path": path}
    return additions, updated


def _is_list_of_paths(data: Any) -> bool:
    return isinstance(data, list | tuple) and len(data) > 0 and all(map(is_path, data))


def _is_prose(value: Any) -> bool:
    """Returns whether a string has spaces, does not look like a path, and names no file."""
    if not isinstance(value, str) or " " not in value or re.search(r"\.\w+$|\*|^s3:", value):
        return False
    return not os.path.exists(value)  # noqa: PTH110 - Path's raises for a long name


def _as_toml(value: Any) -> Any:
    """Returns a value as a study file would hold it: no None, paths, tuples or NumPy numbers."""
    if isinstance(value, Mapping):
        return {key: _as_toml(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, list | tuple | range):
        return [_as_toml(inner) for inner in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value
