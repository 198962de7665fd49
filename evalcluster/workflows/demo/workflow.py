"""The demo: judge five systems, add a sixth, and pay only for what it adds."""

import json
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from evalcluster.display.terminal import Terminal
from evalcluster.errors import SetupError
from evalcluster.folders import open_folder
from evalcluster.inputs.sources import shown
from evalcluster.results.base import combined
from evalcluster.settings import FILE_NAME
from evalcluster.stats.rankings import Floats
from evalcluster.workflows.demo.corpus import documents
from evalcluster.workflows.demo.result import Demo
from evalcluster.workflows.demo.retrievers import retrieve
from evalcluster.workflows.run import RunResult

_MARK = "# Made by `evalcluster demo`"
_STUDY = f"""\
{_MARK}: which retriever best finds things in Python's docstrings?
name = "demo"
store = "store"
queries = "queries.tsv"
corpus = "corpus.jsonl"
runs = ["runs/*.run"]
metrics = ["nDCG@10", "P@10", "RR@10"]
judge = "local"

[judges.local]
provider = "local"
model = "cross-encoder/ms-marco-MiniLM-L6-v2"
cuts = [-4, 2]  # the scores at which grades 1 and 2 begin

[judges.gpt]  # try `evalcluster plan --judge gpt`
provider = "openai"
model = "gpt-6-luna"
"""
_RUN_DEPTH = 50


def tell(folder: Path, run: Callable[[Path], RunResult], terminal: Terminal | None) -> Demo:
    """No input is overwritten, so a second demo goes on with the first's study."""
    folder = folder.absolute()
    study = folder / FILE_NAME
    is_ours = study.is_file() and study.read_bytes().startswith(_MARK.encode())
    if folder.is_dir() and any(folder.iterdir()) and not is_ours:
        raise SetupError(f"{shown(str(folder))} holds other files. Give the demo a new folder.")

    def write(name: str, text: str) -> None:
        if not (folder / name).exists():
            open_folder(str(folder)).write(name, text.encode())

    def say(text: str) -> None:
        if terminal:
            terminal.say(text, "bold cyan")

    table, corpus = files(__package__).joinpath("queries.tsv").read_text(), documents()
    queries = dict(line.split("\t")[:2] for line in table.splitlines()[1:])
    write(FILE_NAME, _STUDY)
    write("queries.tsv", table)
    write("corpus.jsonl", "".join(json.dumps(document) + "\n" for document in corpus))
    ids = [document["id"] for document in corpus]
    *early, (late, late_run) = (
        (name, _trec_run(name, list(queries), ids, scores))
        for name, scores in retrieve(list(queries.values()), corpus).items()
    )
    for name, text in early:
        write(f"runs/{name}.run", text)

    say(f"1. Five retrievers searched {len(corpus):,} docstrings for {len(queries)} questions.")
    if is_ours:
        say("   This folder holds an earlier demo, whose judgments are reused.")
    first = run(study)
    if terminal:
        first.show(terminal)
    if first.incomplete:
        return combined(Demo, first, study=shown(str(study)), first=first)
    say(f"\n2. Add the system {late}. Only its delta is judged.")
    write(f"runs/{late}.run", late_run)
    return combined(Demo, run(study), study=shown(str(study)), first=first)


def _trec_run(name: str, queries: list[str], ids: list[str], scores: Floats) -> str:
    return "".join(
        f"{query} Q0 {ids[at]} {rank} {row[at]:.8f} {name}\n"
        for query, row in zip(queries, scores, strict=True)
        for rank, at in enumerate((-row).argsort(kind="stable")[:_RUN_DEPTH], 1)
        if row[at] > 0
    )
