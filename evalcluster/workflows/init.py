"""A study file for the files in a folder."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from evalcluster.display.terminal import Terminal
from evalcluster.errors import SetupError, examples
from evalcluster.folders import is_s3, open_folder
from evalcluster.inputs.labels import read_labels
from evalcluster.inputs.sources import Source, shown
from evalcluster.inputs.survey import survey
from evalcluster.judges.models import CURRENT
from evalcluster.results.base import Result
from evalcluster.settings import FILE_NAME, JudgeSettings
from evalcluster.settings.providers import PROVIDERS

_USUAL = {"queries": "queries.tsv", "corpus": "corpus.jsonl"}
_NAMES = {"openai": "gpt", "anthropic": "claude", "local": "local"}

_TEMPLATE = """\
# Paths are relative to this file, or s3://.
{name}store = "store"
{inputs}metrics = [{first}"nDCG@10", "P@10"]  # the first one decides
# budget_usd = 25  # a hard cap on each command; without it, more than $5 needs a yes

[judges.{judge}]
{model}rubric = "three-level"
"""


@dataclass(frozen=True, kw_only=True)
class NewStudy(Result):
    study: str

    def show_body(self, out: Terminal) -> None:
        out.say(f"Wrote {self.study}. Next: `evalcluster plan`, which spends nothing.")


def init(
    path: Path,
    queries: str | None,
    corpus: str | None,
    runs: Sequence[str],
    provider: str | None,
    model: str | None,
) -> NewStudy:
    """Given paths are relative to the current folder. Those not given are looked for."""
    file = (path if path.suffix == ".toml" else path / FILE_NAME).absolute()
    if file.exists():
        raise SetupError(f"{shown(str(file))} exists already. Edit it, or name another folder.")
    base, notes = file.parent, []
    found = survey(base)

    def relative(given: str) -> str:
        return given if is_s3(given) or Path(given).is_absolute() else os.path.relpath(given, base)

    inputs: dict[str, str | list[str]] = {}
    for key, given in (("queries", queries), ("corpus", corpus)):
        candidates = [relative(given)] if given else getattr(found, key)
        if found.has_logs and not candidates:
            continue  # RAG logs hold their own texts
        inputs[key] = next(iter(candidates), _USUAL[key])
        if len(candidates) != 1:
            problem = (
                f"Several files could be the {key}" if candidates else f"No {key} file was found"
            )
            notes.append(f"{problem}: check {key} in the study file.")
    patterns = [relative(run) for run in runs] or found.runs
    inputs["runs"] = patterns or ["runs/*.run"]
    if not patterns:
        notes.append("No run files were found: put each system's run or RAG log in runs/.")
    if gold := [name for name in found.gold if name not in found.left_out and not runs]:
        notes.append(f"Taken for right answers, by name: {examples(gold)}. Add a system's to runs.")
    if found.left_out and not runs:
        notes.append(
            f"Left out, as not understood: {examples(found.left_out, 8)}. Add any input to the "
            "study file, and `evalcluster plan` says what it needs."
        )

    provider = provider or _likely_provider(model)
    if provider not in _NAMES:
        raise SetupError(f"init proposes one of {', '.join(_NAMES)}. Edit the file for another.")
    model = model or CURRENT.get(provider) or JudgeSettings.model_fields["model"].default
    if (variable := PROVIDERS[provider].key_variable) and not os.environ.get(variable):
        notes.append(f"Set {variable} before `evalcluster run`.")
    labels = _labels_judge(base, found.labels[0]) if found.labels and "corpus" in inputs else ""
    if labels:
        inputs["judge"] = _NAMES[provider]
        notes.append(f"`--judge labels` scores with the labels in {found.labels[0]}, for free.")
    text = _TEMPLATE.format(
        name=tomli_w.dumps({"name": base.resolve().name or "study"}),
        inputs=tomli_w.dumps(inputs),
        # nDCG and P reward a system for cutting one answer into more chunks.
        first="" if "corpus" in inputs else '"RR@10", ',
        judge=_NAMES[provider],
        model=tomli_w.dumps({"provider": provider, "model": model}),
    )
    open_folder(str(base)).write(file.name, (text + labels).encode())
    return NewStudy(study=shown(str(file)), notes=notes)


def _labels_judge(base: Path, path: str) -> str:
    with suppress(SetupError):  # the name misled
        rubric = (
            "four-level"
            if (read_labels(Source(str(base / path)))["grade"] > 2).any()
            else "three-level"
        )
        settings = tomli_w.dumps({"provider": "labels", "path": path, "rubric": rubric})
        return f"\n[judges.labels]\n{settings}missing = 0  # the grade of a pair with no label\n"
    return ""


def _likely_provider(model: str | None) -> str:
    if model:
        return "anthropic" if model.startswith("claude") else "local" if "/" in model else "openai"
    return next((n for n in _NAMES if os.environ.get(PROVIDERS[n].key_variable or "")), "openai")
