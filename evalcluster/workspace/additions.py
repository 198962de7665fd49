"""What Python code gives a study: settings, and tables in memory in place of files."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from evalcluster.errors import SetupError
from evalcluster.inputs import columns
from evalcluster.inputs.columns import Shape
from evalcluster.inputs.in_memory import hold, is_path
from evalcluster.inputs.sources import Source, own_key, shown
from evalcluster.settings import StudySettings
from evalcluster.settings.files import FileSettings
from evalcluster.settings.validation import load_toml, validated


@dataclass(frozen=True)
class Additions:
    table: Mapping[str, Any] = field(default_factory=dict)  # as in a study file
    held: Mapping[str, Source] = field(default_factory=dict)  # by the name in `table`
    has_file: bool = True  # to which these are added

    def title(self, path: Path) -> str:
        return shown(str(path)) if self.has_file else f"The study {self.table.get('name')}"

    def settings(self, path: Path) -> StudySettings:
        table = load_toml(str(path)) if self.has_file else {}
        for key, value in self.table.items():
            is_merged = key in ("systems", "files") and isinstance(table.get(key), dict)
            table[key] = table[key] | value if is_merged else value
        return validated(table, StudySettings, self.title(path))

    def holding(
        self, name: str, data: Any, shape: Shape, **hints: Any
    ) -> tuple["Additions", str | list[str]]:
        """With `data` held under `name` unless it is a path; and what the settings call it."""
        if is_path(data):
            files = {k: v for k, v in self.table.get("files", {}).items() if k != own_key(name)}
            files |= {own_key(name): hints} if hints else {}
            is_changed = files != self.table.get("files", {})
            added = replace(self, table={**self.table, "files": files}) if is_changed else self
            return added, os.fspath(data)
        is_list = isinstance(data, list | tuple) and data and all(map(is_path, data))
        if is_list and shape is not columns.QUERIES:
            if shape is columns.DOCUMENTS and any(map(_is_prose, data)):
                raise SetupError(
                    f"{name}: a list names files, and these are not found. Give texts with their "
                    "ids, as {id: text} or dict(enumerate(texts))."
                )
            return self, [os.fspath(path) for path in data]
        hints = {**self.table.get("files", {}).get(name, {}), **hints}
        checked = validated(hints, FileSettings, name).model_dump(exclude_none=True)
        return replace(self, held={**self.held, name: hold(name, data, shape, checked)}), name

    def with_system(self, name: str, settings: Mapping[str, Any]) -> "Additions":
        """A second system of one name takes the place of the first, as when a cell runs again."""
        if not isinstance(name, str) or not name.strip():
            raise SetupError(f"A system's name is a string that is not empty, not {name!r}.")
        systems = {**self.table.get("systems", {}), name: as_toml(settings)}
        return replace(self, table={**self.table, "systems": systems})


def built(settings: Mapping[str, Any], queries: Any, corpus: Any, runs: Any) -> Additions:
    """A study with no file."""
    judges = settings.get("judges")
    judges = dict(judges) if isinstance(judges, Mapping) else {}
    labels = {n: j["path"] for n, j in judges.items() if isinstance(j, Mapping) and "path" in j}
    table = as_toml({key: value for key, value in settings.items() if key != "judges"})
    if "files" in table:
        validated({"files": table["files"], "judges": _ANY_JUDGE}, StudySettings, "files")
    additions = Additions(table, has_file=False)
    for name, data in labels.items():
        additions, path = additions.holding(f"labels of {name}", data, columns.LABELS)
        judges[name] = {**judges[name], "path": path}
    inputs: dict[str, Any] = {"judges": as_toml(judges or settings.get("judges"))}
    shapes = {"queries": columns.QUERIES, "corpus": columns.DOCUMENTS, "runs": columns.RUNS}
    for (key, shape), data in zip(shapes.items(), (queries, corpus, runs), strict=True):
        if data is not None:
            additions, inputs[key] = additions.holding(key, data, shape)
    return replace(additions, table={**additions.table, **inputs})


_ANY_JUDGE = {"any": {"provider": "local"}}


def _is_prose(value: Any) -> bool:
    is_words = isinstance(value, str) and " " in value and not re.search(r"\.\w+$|\*|^s3:", value)
    return is_words and not os.path.exists(value)  # noqa: PTH110 (Path raises if it is long)


def as_toml(value: Any) -> Any:
    """The value that a study file would hold: no None, paths, tuples or NumPy numbers."""
    if isinstance(value, Mapping):
        return {key: as_toml(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, list | tuple | range):
        return [as_toml(inner) for inner in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value
