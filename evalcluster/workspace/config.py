"""A study's settings, together with where they came from."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evalcluster.errors import SetupError, suggest
from evalcluster.settings import StudySettings
from evalcluster.workspace.additions import Additions


@dataclass(frozen=True)
class StudyConfig:
    """What a study file, and any Python code, say about a study. It reads no input."""

    path: Path  # of the study file, which a study built in Python does not really have
    base: Path  # the folder that relative paths start from
    settings: StudySettings
    additions: Additions  # the tables in memory that `settings` may name in place of files

    @classmethod
    def load(cls, path: Path, additions: Additions | None = None) -> "StudyConfig":
        """Reads and validates a study file, with what Python code has added to it."""
        additions = additions or Additions()
        return cls(path, path.parent, additions.settings(path), additions)

    def with_settings(self, **changes: Any) -> "StudyConfig":
        """Returns a copy with other values for some top-level settings. They are not validated."""
        return replace(self, settings=self.settings.model_copy(update=changes))

    @property
    def name(self) -> str:
        """The study's name in the store."""
        return self.settings.name or self.base.name

    @property
    def attributes(self) -> dict[str, dict[str, Any]]:
        """Each system's attributes, by its name. A system that has none may be left out."""
        by_system = {}
        for name, system in self.settings.systems.items():
            by_system.update(system.attributes_by_system(name))
        return by_system

    def judge_name(self, asked: str | None) -> str:
        """Returns the name of the judge to use: the one asked for, the default, or the only one."""
        judges = self.settings.judges
        name = asked or self.settings.judge
        if name is None:
            if len(judges) > 1:
                raise self.error(
                    f'has several judges. Give --judge, or set judge = "{min(judges)}".'
                )
            return next(iter(judges))
        if name not in judges:
            raise self.error(f"has no judge {name}. {suggest(name, judges)}")
        return name

    def check_prefer(self) -> None:
        """Raises SetupError if `prefer` names an attribute that no system has."""
        known = sorted({key for attributes in self.attributes.values() for key in attributes})
        for key in self.settings.prefer:
            if key not in known:
                remedy = suggest(key, known) if known else "Add it under [systems.NAME]."
                raise self.error(f"has prefer, but no system has the attribute {key}. {remedy}")

    def error(self, problem: str) -> SetupError:
        """Returns an error whose subject is the study, as in "evalcluster.toml has no judge x"."""
        return SetupError(f"{self.additions.title(self.path)} {problem}")
