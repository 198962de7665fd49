"""What it takes to get the same figures again."""

from dataclasses import dataclass
from typing import Any

import tomli_w

from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.inputs.files import fingerprint_of
from evalcluster.inputs.formats import beir
from evalcluster.judges.rubrics import BUILT_IN
from evalcluster.settings.systems import DERIVED

# Named one by one, so that no address, key or webhook can come along, now or with a later setting.
_OF_THE_JUDGE = {"provider", "model", "revision", "snapshot", "rubric", "missing", "window", "cuts"}
_OF_THE_JUDGE |= {"temperature", "reasoning", "reasoning_effort", "quantization"}


@dataclass(frozen=True)
class Provenance:
    settings: str  # as TOML
    checkpoint: dict[str, Any]  # its definition, less the prompt; empty for labels
    prompt: dict[str, str]
    is_prompt_withheld: bool
    scale: list[str]  # what each grade means, where a prompt says so
    inputs: dict[str, str]  # each file's SHA-256


def provenance(judge_grades: JudgeGrades, text: bool) -> Provenance:
    workspace, judge = judge_grades.workspace, judge_grades.judge
    own = judge.settings.model_dump(include=_OF_THE_JUDGE, exclude_unset=True, exclude_none=True)
    read = workspace.settings.model_dump(
        include={"prefer": True, "files": True, "systems": {"__all__": DERIVED}},
        exclude_defaults=True,
    )
    if derived := {name: how for name, how in read.pop("systems", {}).items() if how}:
        read["systems"] = derived
    settings = read | {
        "metrics": workspace.settings.metrics,
        "depth": workspace.settings.pool_depth,
        "judges": {judge.name: own | {"relevant_from": judge.relevant_from}},
    }
    inputs = workspace.snapshots.fingerprints()
    if judge.settings.path:
        labels = workspace.locate(judge.settings.path)
        inputs = {"labels": fingerprint_of(beir.qrels(labels) or labels)} | inputs
    definition = {} if judge_grades.is_labels else dict(judge.checkpoint.definition)
    if "server" in definition:  # a flag's value can be a password or an address
        definition["server"] = ", ".join(definition["server"]) + " (their values are in the store)"
    prompt = definition.pop("prompt", {})
    # A team's own rubric may quote queries and documents as examples.
    withheld = bool(prompt) and not text and judge.rubric not in BUILT_IN.values()
    return Provenance(
        settings=tomli_w.dumps(settings),
        checkpoint=definition,
        prompt={} if withheld else prompt,
        is_prompt_withheld=withheld,
        scale=judge.rubric.grades if prompt and not withheld else [],
        inputs=inputs,
    )
