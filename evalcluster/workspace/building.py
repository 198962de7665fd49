"""Builds a study, or adds systems to one, from Python values and functions."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalcluster.errors import SetupError, counted
from evalcluster.inputs import columns
from evalcluster.inputs.records import has_columns
from evalcluster.workspace.additions import Additions, additions_for_study
from evalcluster.workspace.config import StudyConfig
from evalcluster.workspace.function_systems import queries_for, run_function
from evalcluster.workspace.workspace import Workspace


@dataclass(frozen=True)
class NewSystem:
    """The arguments of `Study.add_system`, which explains them."""

    name: str
    run: Any
    attributes: Mapping[str, Any] | None = None
    queries: Any = None
    concurrency: int = 8
    version: str = ""
    refresh: bool = False
    file_settings: Mapping[str, Any] = field(default_factory=dict)


def build_study(
    path: Path, settings: Mapping[str, Any], queries: Any, corpus: Any, runs: Any
) -> Additions:
    """Returns the additions that make up a whole study with no file."""
    if not isinstance(runs, Mapping) or has_columns(runs, columns.RUNS):
        return validated_additions(path, additions_for_study(settings, queries, corpus, runs))
    additions = validated_additions(path, additions_for_study(settings, queries, corpus, None))
    for name, run in runs.items():
        additions = add_system(path, additions, NewSystem(name, run))
    return additions


def add_system(path: Path, additions: Additions, system: NewSystem) -> Additions:
    """Returns `additions` with one more system. If its run is a function, that is called now."""
    name = system.name
    settings: dict[str, Any] = {"attributes": _attributes(path, additions, system)}
    if system.queries is not None:
        additions, settings["queries"] = additions.with_input(
            f"queries of {name}", system.queries, columns.QUERIES
        )
    run = system.run
    if callable(run):
        workspace = Workspace(StudyConfig.load(path, additions.with_system(name, settings)))
        run, speed = _call_function(workspace, system)
        settings["attributes"] = speed | settings["attributes"]
    additions, settings["run"] = additions.with_input(
        f"run of {name}", run, columns.RUNS, **system.file_settings
    )
    if isinstance(settings["run"], list):
        raise SetupError(f"{name}: give one file, or each query with its results.")
    return validated_additions(path, additions.with_system(name, settings))


def validated_additions(path: Path, additions: Additions) -> Additions:
    """Returns the additions if the study is valid with them, and otherwise raises SetupError."""
    StudyConfig.load(path, additions)
    return additions


def _attributes(path: Path, additions: Additions, system: NewSystem) -> dict[str, Any]:
    """Returns the attributes that were given, or else those that the study file states."""
    stated = StudyConfig.load(path, additions).settings.systems.get(system.name)
    was_added_before = f"run of {system.name}" in additions.in_memory
    if stated and not system.attributes and not was_added_before:
        return dict(stated.attributes)
    return dict(system.attributes or {})


def _call_function(workspace: Workspace, system: NewSystem) -> tuple[Any, dict[str, float]]:
    """Returns the function's results for every query, and attributes that give its speed."""
    queries = queries_for(workspace, system.name)
    run, speed, calls = run_function(
        workspace,
        system.name,
        system.run,
        queries,
        concurrency=system.concurrency,
        version=system.version,
        refresh=system.refresh,
        as_texts=bool(system.file_settings.get("text")),
    )
    if reused := queries["hash"].n_unique() - calls:
        print(
            f"{system.name}: using saved results for {counted(reused, 'query', 'queries')}. If "
            "its index or settings have changed, give another version, or refresh=True.",
            file=sys.stderr,
        )
    return run, speed
