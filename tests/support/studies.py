"""Small generated studies, and the command line to run them with."""

import copy
import io
import json
import os
import random
import shutil
import signal
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.dataset
import pytest
import tomli_w

from evalcluster import Study
from evalcluster.cli.main import main

DATA = Path(
    os.environ.get("EVALCLUSTER_DATA", Path(__file__).parents[3] / "shared/data")
).absolute()
# One mark, so that it works as a decorator, in `pytestmark` and in `marks=`.
needs_data = (
    pytest.mark.slow
    if DATA.is_dir()
    else pytest.mark.skip(reason="no public collections: see CONTRIBUTING.md")
)

MODELS = {"openai": "gpt-4.1-2025-04-14", "anthropic": "claude-sonnet-4-6", "vllm": "org/open-8b"}
# A model with no retirement date. As the default model's date nears, `drift` and `report` warn of
# it, so a test of their alarms or concerns uses this one.
CURRENT_MODEL = "gpt-6-luna"
_WORDS = ["river", "stone", "market", "winter", "engine", "garden", "signal", "copper", "meadow"]


def judge_on(simulator, provider="openai", **settings):
    """Returns the settings of a judge that the simulator answers for."""
    judge = {"provider": provider, "model": MODELS[provider], "base_url": simulator.url(provider)}
    extra = {"revision": "abc123"} if provider == "vllm" else {"api_key_env": "JUDGE_KEY"}
    return judge | extra | settings


def write_run(path, run):
    """Writes a TREC run from {query: {document: score}} or {query: [documents, best first]}."""
    lines = []
    for query, results in run.items():
        if isinstance(results, dict):
            scored = results.items()
        else:
            scored = [(document, -rank) for rank, document in enumerate(results)]
        lines += [f"{query} Q0 {document} 0 {score} tag\n" for document, score in scored]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(lines))
    return path


def write_labels(path, labels):
    """Writes TREC qrels from {query: {document: grade}}."""
    rows = [(q, d, grade) for q, grades in labels.items() for d, grade in grades.items()]
    path.write_text("".join(f"{q} 0 {d} {grade}\n" for q, d, grade in rows))
    return path


@dataclass
class Output:
    """A command's exit status, standard output and standard error."""

    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(*words):
    """Runs the command line in this process, with no terminal to answer a question."""
    out = io.StringIO()
    err = io.StringIO()
    handler = signal.getsignal(signal.SIGTERM)
    with mock.patch("sys.stdin", io.StringIO()), redirect_stdout(out), redirect_stderr(err):
        status = main([str(word) for word in words])
    signal.signal(signal.SIGTERM, handler)
    return Output(status, out.getvalue(), err.getvalue())


def spawn(*words, **options):
    """Starts the command line in a process of its own. That takes a second, so prefer `cli`."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "-m", "evalcluster", *map(str, words)]
    return subprocess.Popen(command, text=True, **pipes | options)


def finish(process):
    """Waits for a process from `spawn`, and returns its output."""
    out, err = process.communicate()
    return Output(process.returncode, out, err)


def scores_by_system(result, metric=None):
    """Returns {system: score} on that metric, by default the result's first."""
    metric = metric or result.metrics[0]
    return {system.name: system.scores[metric] for system in result.systems}


class Folder:
    """A study on disk. Change `queries`, `documents`, `runs` or `settings`, then `save`."""

    def __init__(self, path, judge, queries=12, systems=3, depth=5, documents=None, **settings):
        self.path = path
        self.file = path / "evalcluster.toml"
        self._random = random.Random(0)
        self._depth = depth
        self.queries = {f"q{n:03}": f"question {n} on {self._words(3)}" for n in range(queries)}
        count = documents or 3 * depth
        self.documents = {f"d{n}": f"passage {n} on {self._words(40)}" for n in range(count)}
        self.runs = {}
        for number in range(systems):
            self.add_system(f"s{number}")
        self.judge = judge
        self.settings = {
            "name": "test",
            "queries": "queries.tsv",
            "corpus": "corpus.jsonl",
            "runs": ["runs/*.run"],
            "metrics": [f"nDCG@{depth}", f"P@{depth}"],
            "judges": {"main": judge},
        } | settings
        self.save()

    def _words(self, count):
        return " ".join(self._random.choices(_WORDS, k=count))

    def add_system(self, name):
        """Adds a system that returns documents at random."""
        ids = list(self.documents)
        self.runs[name] = {query: self._random.sample(ids, self._depth) for query in self.queries}

    @property
    def pairs(self):
        """The pool, as (query id, document id)."""
        return {(q, d) for run in self.runs.values() for q, ranked in run.items() for d in ranked}

    @property
    def text_pairs(self):
        """The pool, as (query text, document text)."""
        return {(self.queries[q], self.documents[d]) for q, d in self.pairs}

    def save(self):
        """Writes the study file and all the input files, and returns self."""
        self.path.mkdir(exist_ok=True)
        for old in self.path.glob("runs/*"):
            old.unlink()
        for name, run in self.runs.items():
            write_run(self.path / "runs" / f"{name}.run", run)
        (self.path / "queries.tsv").write_text(
            "".join(f"{k}\t{v}\n" for k, v in self.queries.items())
        )
        lines = (
            json.dumps({"id": key, "text": text}) + "\n" for key, text in self.documents.items()
        )
        (self.path / "corpus.jsonl").write_text("".join(lines))
        self.file.write_text(tomli_w.dumps(self.settings))
        return self

    def copy_to(self, path, simulator):
        """Returns a copy, store included, whose judges call `simulator`.

        This lets a study be judged once, and then be changed by each of many tests.
        """
        shutil.copytree(self.path, path)
        folder = copy.deepcopy(self)
        folder.path = path
        folder.file = path / self.file.name
        for judge in folder.settings["judges"].values():
            if "base_url" in judge:
                judge["base_url"] = simulator.url(judge["provider"])
        return folder.save()

    def delete_inputs(self):
        """Leaves only the study file and the store."""
        shutil.rmtree(self.path / "runs")
        (self.path / "queries.tsv").unlink()
        (self.path / "corpus.jsonl").unlink()

    def write_tags(self, tags):
        """Writes the queries file again, with a column for each of {tag: {query: value}}."""
        rows = [["id", "text", *tags]]
        for query, text in self.queries.items():
            rows.append([query, text, *(values.get(query, "") for values in tags.values())])
        lines = ("\t".join(map(str, row)) + "\n" for row in rows)
        (self.path / "queries.tsv").write_text("".join(lines))

    @property
    def study(self):
        return Study(self.file)

    def run(self, **options):
        return self.study.run(progress=False, **options)

    def cli(self, *words):
        return cli(*words, "--study", self.file)

    def spawn(self, *words, **options):
        return spawn(*words, "--study", self.file, **options)

    def rows(self, table="judgments"):
        """Returns a table's rows straight from the store, as any Parquet reader sees them."""
        store = self.settings.get("store", "store")
        source = f"{store}/{table}" if store.startswith("s3://") else str(self.path / store / table)
        try:
            return pa.dataset.dataset(source, partitioning="hive").to_table().to_pylist()
        except FileNotFoundError:
            return []

    def grades(self):
        """Returns {(query id, document id): grade}, which `export` writes to out.qrels."""
        self.study.export(self.path / "out.qrels")
        rows = map(str.split, (self.path / "out.qrels").read_text().splitlines())
        return {(query, document): int(grade) for query, _, document, grade in rows}

    def expected_grades(self, simulator, top=2):
        """Returns the grades that the simulator gives the pool, in the form of `grades`."""
        texts = {(q, d): (self.queries[q], self.documents[d]) for q, d in self.pairs}
        return {pair: simulator.grade(*text, top) for pair, text in texts.items()}
