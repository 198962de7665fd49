"""A study from Python values and functions, with no files."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from evalcluster.api.base import StudyBase
from evalcluster.errors import SetupError, counted

if TYPE_CHECKING:
    from evalcluster.workspace.additions import Additions
    from evalcluster.workspace.workspace import Workspace

Attributes = Mapping[str, bool | int | float | str]


class Building(StudyBase):
    @classmethod
    def build(
        cls,
        name: str,
        *,
        judges: Mapping[str, Mapping[str, Any]],
        queries: Any = None,
        corpus: Any = None,
        runs: Any = None,
        **settings: Any,
    ) -> Self:
        """A study with no file. The keywords are a study file's keys.

        `queries`, `corpus` and a `labels` judge's `path` are dictionaries by id, lists of records,
        pandas, Polars or Arrow frames, or paths. `runs` is a table with a system column, paths, or
        a dictionary of what `add_system` takes. Paths start from the current folder.
        """
        from evalcluster.inputs.columns import RUNS
        from evalcluster.inputs.records import has_columns
        from evalcluster.settings import FILE_NAME
        from evalcluster.workspace.additions import built

        is_named = isinstance(runs, Mapping) and not has_columns(runs, "", RUNS)
        study = cls.__new__(cls)
        study.path = Path.cwd() / FILE_NAME
        settings = {**settings, "name": name, "judges": judges}
        study._add(built(settings, queries, corpus, None if is_named else runs))
        for system, run in runs.items() if is_named else ():
            study.add_system(system, run)
        return study

    def add_system(
        self,
        name: str,
        run: Any,
        *,
        attributes: Attributes | None = None,
        queries: Any = None,
        concurrency: int = 8,
        version: str = "",
        refresh: bool = False,
        **reading: Any,
    ) -> Self:
        """Adds a system to this object, or replaces one that was added so. No file changes.

        `run` is {query: {document: score}}, a frame, records, a path, or a function from a query's
        text to its results. A function, plain or async, is called now, `concurrency` at a time, for
        each query that has no saved answer from this name, `version` and code; `refresh` calls it
        for all. `queries` has the system's rewritten queries, by id; the originals are judged.
        `reading` is what `[files]` may say of a run, such as `order="lowest"` for distances.
        """
        from evalcluster.inputs import columns
        from evalcluster.workspace.additions import Additions

        study, added = self._open(), self._additions or Additions()
        stated = study.settings.systems.get(name)
        system: dict[str, Any] = {"attributes": dict(attributes or {})}
        if stated and not attributes and f"run of {name}" not in added.held:
            system["attributes"] = stated.attributes
        if queries is not None:
            added, system["queries"] = added.holding(f"queries of {name}", queries, columns.QUERIES)
        if callable(run):
            from evalcluster.workspace.function_systems import queries_for, search

            study = self._checked(added.with_system(name, system))
            asked = queries_for(study, name)
            how = (concurrency, version, refresh, bool(reading.get("text")))
            run, speed, calls = search(study, name, run, asked, *how)
            system["attributes"] = speed | system["attributes"]
            if reused := asked["hash"].n_unique() - calls:
                print(
                    f"{name}: using saved results for {counted(reused, 'query', 'queries')}. If "
                    "its index or settings have changed, give another version, or refresh=True.",
                    file=sys.stderr,
                )
        added, system["run"] = added.holding(f"run of {name}", run, columns.RUNS, **reading)
        if isinstance(system["run"], list):
            raise SetupError(f"{name}: give one file, or each query with its results.")
        return self._add(added.with_system(name, system))

    def add_hybrid(
        self,
        name: str,
        fuse: Sequence[str],
        *,
        method: Literal["rrf", "weighted"] = "rrf",
        weights: Sequence[float] | None = None,
        sweep: Sequence[float] | None = None,
        k: int | None = None,
        normalise: Literal["min-max", "z-score", "max", "sum"] | None = None,
        attributes: Attributes | None = None,
    ) -> Self:
        """Adds a fusion of other systems; with `sweep`, one for each weight of the first of two."""
        from evalcluster.workspace.additions import Additions

        system = {"fuse": fuse, "method": method, "weights": weights, "sweep": sweep, "k": k}
        others = {"normalise": normalise, "attributes": attributes}
        return self._add((self._additions or Additions()).with_system(name, system | others))

    def _checked(self, additions: "Additions") -> "Workspace":
        from evalcluster.workspace.workspace import Workspace

        return Workspace(self.path, additions)

    def _add(self, additions: "Additions") -> Self:
        self._checked(additions)  # so that bad settings fail here, and change nothing
        self._additions = additions
        return self
