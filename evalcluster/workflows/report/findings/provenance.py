"""Collects the settings, prompt and inputs that it takes to get a report's figures again."""

from dataclasses import dataclass
from typing import Any

import tomli_w

from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.label_grades import LabelGrades
from evalcluster.inputs.files import fingerprint_of
from evalcluster.inputs.formats import beir
from evalcluster.judges.judge import Judge
from evalcluster.judges.rubrics import BUILT_IN_RUBRICS
from evalcluster.settings import StudySettings
from evalcluster.workspace.snapshots import derived_systems

# Named one by one, so that no address, key or webhook can come along, now or with a later setting.
_JUDGE_SETTINGS_SHOWN = {
    *("provider", "model", "revision", "snapshot", "rubric", "missing", "window", "cuts"),
    *("temperature", "reasoning", "reasoning_effort", "quantization"),
}


@dataclass(frozen=True)
class Provenance:
    """The report's last section."""

    settings: str  # as TOML
    checkpoint: dict[str, Any]  # its definition, without the prompt; empty for labels
    prompt: dict[str, str]
    is_prompt_withheld: bool
    scale: list[str]  # what each grade means, where a prompt says so
    inputs: dict[str, str]  # each file's SHA-256


def provenance(grades: JudgeGrades, *, text: bool) -> Provenance:
    """Returns what the judge's grades and the pool were made from, with nothing secret in it."""
    judge = grades.judge
    inputs = grades.workspace.snapshots.fingerprints()
    definition: dict[str, Any] = {}
    if isinstance(grades, LabelGrades):
        inputs = {"labels": fingerprint_of(beir.qrels(grades.source) or grades.source)} | inputs
    else:
        definition = dict(judge.checkpoint.definition)
    if "server" in definition:  # a flag's value can be a password or an address
        definition["server"] = ", ".join(definition["server"]) + " (their values are in the store)"
    prompt = definition.pop("prompt", {})
    # A team's own rubric may quote queries and documents as examples.
    is_withheld = bool(prompt) and not text and judge.rubric not in BUILT_IN_RUBRICS.values()
    return Provenance(
        settings=_settings_as_toml(grades.workspace.settings, judge),
        checkpoint=definition,
        prompt={} if is_withheld else prompt,
        is_prompt_withheld=is_withheld,
        scale=judge.rubric.grades if prompt and not is_withheld else [],
        inputs=inputs,
    )


def _settings_as_toml(settings: StudySettings, judge: Judge) -> str:
    table = settings.model_dump(include={"prefer", "files"}, exclude_defaults=True)
    if derived := derived_systems(settings):
        table["systems"] = derived
    judge_table = judge.settings.model_dump(
        include=_JUDGE_SETTINGS_SHOWN, exclude_unset=True, exclude_none=True
    )
    table["metrics"] = settings.metrics
    table["depth"] = settings.pool_depth
    table["judges"] = {judge.name: judge_table | {"relevant_from": judge.relevant_from}}
    return tomli_w.dumps(table)
