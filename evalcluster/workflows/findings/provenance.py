"""What it takes to get the same figures again."""

from dataclasses import dataclass
from typing import Any

import tomli_w

from evalcluster.inputs.files import fingerprint
from evalcluster.judges.rubrics import BUILT_IN
from evalcluster.workflows.gradebook import Gradebook

# Named one by one, so that no address, key or webhook can come along, now or with a later setting.
_OF_THE_JUDGE = {"provider", "model", "revision", "snapshot", "rubric", "missing", "window", "cuts"}
_OF_THE_JUDGE |= {"temperature", "reasoning", "reasoning_effort"}


@dataclass(frozen=True)
class Provenance:
    settings: str  # as TOML
    checkpoint: dict[str, Any]  # its definition, less the prompt; empty for labels
    prompt: dict[str, str]
    is_prompt_withheld: bool
    scale: list[str]  # what each grade means, where a prompt says so
    inputs: dict[str, str]  # each file's SHA-256


def provenance(book: Gradebook, text: bool) -> Provenance:
    study, judge = book.study, book.judge
    own = judge.settings.model_dump(include=_OF_THE_JUDGE, exclude_unset=True, exclude_none=True)
    settings = {
        **study.settings.model_dump(include={"metrics", "prefer"}),
        "depth": study.settings.pool_depth,
        "judges": {judge.name: own | {"relevant_from": judge.relevant_from}},
    }
    inputs = study.fingerprints()
    if judge.settings.path:
        inputs = {"labels": fingerprint(study.locate(judge.settings.path))} | inputs
    definition = {} if book.is_labels else dict(judge.checkpoint.definition)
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
