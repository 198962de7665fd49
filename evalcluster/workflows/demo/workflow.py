"""The demo: judge five systems, add a sixth, and pay only for what it adds."""

import json
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from evalcluster.display.terminal import Terminal
from evalcluster.errors import SetupError
from evalcluster.folders import open_folder
from evalcluster.inputs.sources import shown
from evalcluster.results.base import fields_of
from evalcluster.settings import FILE_NAME
from evalcluster.stats.rankings import Floats
from evalcluster.workflows.demo.corpus import documents
from evalcluster.workflows.demo.result import Demo
from evalcluster.workflows.demo.retrievers import retrieve
from evalcluster.workflows.report.result import Report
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


def demo(
    folder: Path,
    run: Callable[[Path], RunResult],
    report: Callable[[Path, Path], Report],
    terminal: Terminal | None,
) -> Demo:
    """Writes a study to a folder, judges it, adds a system, judges again, and writes the report.

    `run` and `report` carry out those commands on a study file. No input is overwritten, so a
    second demo in the same folder goes on with the first one's study.
    """
    folder = folder.absolute()
    study_file = folder / FILE_NAME
    is_earlier_demo = study_file.is_file() and study_file.read_bytes().startswith(_MARK.encode())
    if folder.is_dir() and any(folder.iterdir()) and not is_earlier_demo:
        raise SetupError(f"{shown(str(folder))} holds other files. Give the demo a new folder.")

    def write(name: str, text: str) -> None:
        if not (folder / name).exists():
            open_folder(str(folder)).write(name, text.encode())

    def say(text: str) -> None:
        if terminal:
            terminal.say(text, "bold cyan")

    queries_file = files(__package__).joinpath("queries.tsv").read_text()
    queries = dict(line.split("\t")[:2] for line in queries_file.splitlines()[1:])
    corpus = documents()
    write(FILE_NAME, _STUDY)
    write("queries.tsv", queries_file)
    write("corpus.jsonl", "".join(json.dumps(document) + "\n" for document in corpus))
    doc_ids = [document["id"] for document in corpus]
    runs = {
        system: _trec_run(system, list(queries), doc_ids, scores)
        for system, scores in retrieve(list(queries.values()), corpus).items()
    }
    *first_systems, last_system = runs
    for system in first_systems:
        write(f"runs/{system}.run", runs[system])

    say(f"1. Five retrievers searched {len(corpus):,} docstrings for {len(queries)} questions.")
    if is_earlier_demo:
        say("   This folder holds an earlier demo, whose judgments are reused.")
    first = latest = run(study_file)
    if terminal:
        first.show(terminal)
    if not first.incomplete:
        say(f"\n2. Add the system {last_system}. Only its delta is judged.")
        write(f"runs/{last_system}.run", runs[last_system])
        latest = run(study_file)
    page = None if latest.incomplete else report(study_file, folder / "report.html").output
    return Demo(
        **fields_of(latest),
        study=shown(str(study_file)),
        first=first,
        report=page,
        notes=latest.notes,
        incomplete=latest.incomplete,
    )


def _trec_run(system: str, query_ids: list[str], doc_ids: list[str], scores: Floats) -> str:
    """Returns a run file, from a system's scores as queries × documents."""
    lines = []
    for query_id, row in zip(query_ids, scores, strict=True):
        for rank, document in enumerate((-row).argsort(kind="stable")[:_RUN_DEPTH], 1):
            if row[document] > 0:
                score = row[document]
                lines.append(f"{query_id} Q0 {doc_ids[document]} {rank} {score:.8f} {system}\n")
    return "".join(lines)
