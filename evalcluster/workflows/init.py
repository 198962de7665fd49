"""A study file for the files in a folder."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import tomli_w

from evalcluster.errors import SetupError
from evalcluster.folders import is_s3, open_folder
from evalcluster.inputs.files import shown
from evalcluster.judges.keys import USUAL
from evalcluster.judges.models import CURRENT
from evalcluster.results import NewStudy
from evalcluster.study import FILE_NAME, JudgeSettings

_TEXT_FILE = r".*\.(tsv|jsonl|txt)(\.gz)?"
_GUESSES = {
    "queries": (rf".*(quer(y|ies)|topics|questions){_TEXT_FILE}", "queries.tsv"),
    "corpus": (rf".*(corpus|collection|doc(ument)?s|passages){_TEXT_FILE}", "corpus.jsonl"),
}
_RUN_FILE = re.compile(r"(?i)[^.].*?(\.(run|trec|res)(\.gz)?)")
_IN_RUNS_FOLDER = re.compile(r"(?i)[^.].*?(\.(run|trec|res|txt|tsv)(\.gz)?)")
_NAMES = {"openai": "gpt", "anthropic": "claude", "local": "local"}

_TEMPLATE = """\
# Paths are relative to this file, or s3://.
{name}store = "store"
{inputs}metrics = ["nDCG@10", "P@10"]  # the first one decides
# budget_usd = 25  # a hard cap on each command; without it, more than $5 needs a yes

[judges.{judge}]
{model}rubric = "three-level"
"""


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
    present = _files_in(base)

    def relative(given: str) -> str:
        return given if is_s3(given) or Path(given).is_absolute() else os.path.relpath(given, base)

    inputs: dict[str, str | list[str]] = {}
    for key, given in (("queries", queries), ("corpus", corpus)):
        pattern, usual = _GUESSES[key]
        found = [name for name in present if re.fullmatch(pattern, name, re.IGNORECASE)]
        found = [name for name in found if not re.search(r"(?i)^runs?/|qrel", name)]
        inputs[key] = relative(given) if given else next(iter(found), usual)
        if not given and len(found) != 1:
            problem = f"Several files could be the {key}" if found else f"No {key} file was found"
            notes.append(f"{problem}: check {key} in the study file.")
    patterns = [relative(run) for run in runs] or _run_patterns(present)
    inputs["runs"] = patterns or ["runs/*.run"]
    if not patterns:
        notes.append("No run files were found: put one TREC run for each system in runs/.")

    provider = provider or _likely_provider(model)
    if provider not in _NAMES:
        raise SetupError(f"init proposes one of {', '.join(_NAMES)}. Edit the file for another.")
    model = model or CURRENT.get(provider) or JudgeSettings.model_fields["model"].default
    if provider in USUAL and not os.environ.get(USUAL[provider]):
        notes.append(f"Set {USUAL[provider]} before `evalcluster run`.")
    text = _TEMPLATE.format(
        name=tomli_w.dumps({"name": base.resolve().name or "study"}),
        inputs=tomli_w.dumps(inputs),
        judge=_NAMES[provider],
        model=tomli_w.dumps({"provider": provider, "model": model}),
    )
    open_folder(str(base)).write(file.name, text.encode())
    return NewStudy(study=shown(str(file)), notes=notes)


def _files_in(base: Path) -> list[str]:
    """Those in the folder and one level down."""
    paths = [*sorted(base.glob("[!.]*")), *sorted(base.glob("[!.]*/[!.]*"))]
    return [path.relative_to(base).as_posix() for path in paths if path.is_file()]


def _run_patterns(present: list[str]) -> list[str]:
    patterns = set()
    for path in present:
        folder, slash, name = path.rpartition("/")
        shape = _IN_RUNS_FOLDER if folder.lower() in ("run", "runs") else _RUN_FILE
        if (match := shape.fullmatch(name)) and "qrel" not in path.lower():
            patterns.add(f"{folder}{slash}*{match[1]}")
    return sorted(patterns)


def _likely_provider(model: str | None) -> str:
    if model:
        return "anthropic" if model.startswith("claude") else "local" if "/" in model else "openai"
    return next((name for name, key in USUAL.items() if os.environ.get(key)), "openai")
