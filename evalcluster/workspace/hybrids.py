"""Adds a study's hybrids to its runs, each after the systems that it is fused from."""

from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter

from evalcluster.errors import SetupError, suggest
from evalcluster.inputs.fusion import fuse
from evalcluster.inputs.ranking import Run
from evalcluster.settings import StudySettings


def depth_to_keep(settings: StudySettings) -> Callable[[str], int | None]:
    """Returns a function from a system to its depth. A part of a hybrid is kept whole."""
    parts = {part for system in settings.systems.values() for part in system.fuse or ()}
    return lambda name: None if name in parts else settings.pool_depth


def add_hybrids(
    runs: dict[str, Run], settings: StudySettings, error: Callable[[str], SetupError]
) -> None:
    """Adds every hybrid to `runs`. `error` makes an error about the study from a problem."""
    systems = settings.systems
    # The `[systems]` table that defines each hybrid. One with a sweep defines several.
    defined_by = {hybrid: name for name in systems for hybrid in systems[name].hybrids(name)}
    if clashes := defined_by.keys() & runs.keys():
        raise error(f"has both a hybrid and a run named {min(clashes)}. Rename one.")
    if without_runs := systems.keys() - runs.keys() - set(defined_by.values()):
        name = min(without_runs)
        raise error(f"has no run for [systems.{name}]. {suggest(name, runs)}")

    dependencies = {
        name: [defined_by[part] for part in systems[name].fuse or () if part in defined_by]
        for name in defined_by.values()
    }
    try:
        in_order = list(TopologicalSorter(dependencies).static_order())
    except CycleError as cycle_error:
        _, cycle = cycle_error.args
        raise error(f"fuses {cycle[0]} into itself. Change fuse.") from None

    depth = depth_to_keep(settings)
    for name in in_order:
        system = systems[name]
        parts = {}
        for part in system.fuse or ():
            if part not in runs:
                raise error(f"has no system {part} to fuse. {suggest(part, runs)}")
            parts[part] = runs[part]
        normalise = system.normalise if system.method == "weighted" else None
        for hybrid, run in fuse(parts, system.hybrids(name), normalise, system.k):
            runs[hybrid] = run.cut_to(depth(hybrid))
