"""The `init` command: write a study file for the files in a folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from evalcluster.display.terminal import Terminal
from evalcluster.errors import SetupError, examples
from evalcluster.folders import is_s3, open_folder
from evalcluster.inputs.labels import read_labels
from evalcluster.inputs.sources import Source, shown
from evalcluster.inputs.survey import Survey, survey
from evalcluster.judges.models import CURRENT_MODELS
from evalcluster.results.base import Result
from evalcluster.settings import FILE_NAME, JudgeSettings
from evalcluster.settings.providers import PROVIDERS

# What the study file names where no such input was found.
_USUAL_FILES = {"queries": "queries.tsv", "corpus": "corpus.jsonl"}
# The providers that `init` can propose, in order of preference, and the judge's name for each.
_JUDGE_NAMES = {"openai": "gpt", "anthropic": "claude", "local": "local"}

_TEMPLATE = """\
# Paths are relative to this file, or s3://.
{name}store = "store"
{inputs}metrics = [{first_metric}"nDCG@10", "P@10"]  # the first one decides
# budget_usd = 25  # a hard cap on each command; without it, more than $5 needs a yes

[judges.{judge}]
{model}rubric = "three-level"
"""


@dataclass(frozen=True, kw_only=True)
class NewStudy(Result):
    """The study file that was written."""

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
    """Writes a study file at `path`, or in that folder, with notes on what the user should check.

    The given inputs are relative to the current folder. Those not given are looked for.
    """
    file = (path if path.suffix == ".toml" else path / FILE_NAME).absolute()
    if file.exists():
        raise SetupError(f"{shown(str(file))} exists already. Edit it, or name another folder.")
    folder = file.parent
    files = survey(folder)
    notes: list[str] = []

    inputs: dict[str, str | list[str]] = {}
    for key, given, in_folder in (
        ("queries", queries, files.queries),
        ("corpus", corpus, files.corpus),
    ):
        candidates = [_relative_to(folder, given)] if given else in_folder
        if candidates or not files.has_logs:  # RAG logs hold their own texts
            inputs[key] = _choose_file(key, candidates, notes)
    inputs["runs"] = [_relative_to(folder, run) for run in runs] or _found_runs(files, notes)

    provider = provider or _likely_provider(model)
    if provider not in _JUDGE_NAMES:
        raise SetupError(
            f"init proposes one of {', '.join(_JUDGE_NAMES)}. Edit the file for another."
        )
    model = model or CURRENT_MODELS.get(provider) or JudgeSettings.model_fields["model"].default
    key_variable = PROVIDERS[provider].key_variable
    if key_variable and not os.environ.get(key_variable):
        notes.append(f"Set {key_variable} before `evalcluster run`.")

    has_corpus = "corpus" in inputs
    labels_judge = _labels_judge(folder, files.labels[0]) if files.labels and has_corpus else ""
    if labels_judge:
        inputs["judge"] = _JUDGE_NAMES[provider]
        notes.append(f"`--judge labels` scores with the labels in {files.labels[0]}, for free.")
    text = _TEMPLATE.format(
        name=tomli_w.dumps({"name": folder.resolve().name or "study"}),
        inputs=tomli_w.dumps(inputs),
        # In RAG logs, nDCG and P reward a system for cutting one answer into more chunks.
        first_metric="" if has_corpus else '"RR@10", ',
        judge=_JUDGE_NAMES[provider],
        model=tomli_w.dumps({"provider": provider, "model": model}),
    )
    open_folder(str(folder)).write(file.name, (text + labels_judge).encode())
    return NewStudy(study=shown(str(file)), notes=notes)


def _relative_to(folder: Path, path: str) -> str:
    """Returns a path from the current folder as the study file must spell it."""
    if is_s3(path) or Path(path).is_absolute():
        return path
    return os.path.relpath(path, folder)


def _choose_file(key: str, candidates: Sequence[str], notes: list[str]) -> str:
    """Returns the file for `queries` or `corpus`, and adds a note unless there was exactly one."""
    if not candidates:
        notes.append(f"No {key} file was found: check {key} in the study file.")
        return _USUAL_FILES[key]
    if len(candidates) > 1:
        notes.append(f"Several files could be the {key}: check {key} in the study file.")
    return candidates[0]


def _found_runs(files: Survey, notes: list[str]) -> list[str]:
    """Returns the patterns of the runs in the folder, and adds notes on the files left out."""
    if not files.runs:
        notes.append("No run files were found: put each system's run or RAG log in runs/.")
    if gold := [name for name in files.gold if name not in files.left_out]:
        notes.append(f"Taken for right answers, by name: {examples(gold)}. Add a system's to runs.")
    if files.left_out:
        notes.append(
            f"Left out, as not understood: {examples(files.left_out, 8)}. Add any input to the "
            "study file, and `evalcluster plan` says what it needs."
        )
    return files.runs or ["runs/*.run"]


def _labels_judge(folder: Path, path: str) -> str:
    """Returns the TOML of a judge for a file of labels, or nothing if it holds no labels."""
    try:
        labels = read_labels(Source(str(folder / path)))
    except SetupError:  # only its name suggested labels
        return ""
    rubric = "four-level" if (labels["grade"] > 2).any() else "three-level"
    settings = tomli_w.dumps({"provider": "labels", "path": path, "rubric": rubric})
    return f"\n[judges.labels]\n{settings}missing = 0  # the grade of a pair with no label\n"


def _likely_provider(model: str | None) -> str:
    """Guesses the provider from the model's name, or else from the key that is set."""
    if not model:
        for name in _JUDGE_NAMES:
            key_variable = PROVIDERS[name].key_variable
            if key_variable and os.environ.get(key_variable):
                return name
    elif model.startswith("claude"):
        return "anthropic"
    elif "/" in model:
        return "local"
    return "openai"
