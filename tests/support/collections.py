"""Studies on the public collections."""

import gzip
import json
from collections import Counter, defaultdict
from functools import cache

import numpy as np
import tomli_w
from scipy.stats import t

from evalcluster import Study
from evalcluster.grading.open_grades import open_grades
from evalcluster.stats.correction import correct
from evalcluster.workflows.calibrate.correction import draw_queries
from evalcluster.workspace.config import StudyConfig
from evalcluster.workspace.pool_source import PoolNeed
from evalcluster.workspace.workspace import Workspace
from tests.support.studies import DATA


def rows(path):
    """Returns the fields of each line of a gzipped TREC file."""
    return [line.split() for line in gzip.decompress(path.read_bytes()).decode().splitlines()]


def labels(collection, name):
    """Returns a published label set, as {(query id, document id): grade}."""
    return {(q, d): int(grade) for q, _, d, grade in rows(DATA / collection / f"{name}.qrels.gz")}


@cache
def dl21_pool():
    """Returns the runs whose top ten have text, and {pair of ids: pair of texts} for their pool."""
    lines = gzip.decompress((DATA / "dl21/corpus.jsonl.gz").read_bytes()).splitlines()
    documents = {item["_id"]: item["text"] for item in map(json.loads, lines)}
    queries = dict(
        line.split("\t") for line in (DATA / "dl21/queries.tsv").read_text().splitlines()
    )
    top_tens = {
        str(path): {(q, d) for q, _, d, rank, *_ in rows(path) if int(rank) <= 10}
        for path in DATA.glob("dl21/runs/*")
    }
    runs = [path for path, top_ten in top_tens.items() if all(d in documents for _, d in top_ten)]
    return runs, {(q, d): (queries[q], documents[d]) for path in runs for q, d in top_tens[path]}


def dl21_grades(name):
    """Returns a label set as {(query text, document text): grade}, with 0 where it has none."""
    published = labels("dl21", name)
    return {text: published.get(ids, 0) for ids, text in sorted(dl21_pool()[1].items())}


def replaying(*names):
    """Returns a `Simulator.grade` that answers from the next label set each time a pair recurs."""
    label_sets = [dl21_grades(name) for name in names]
    times_asked = Counter()

    def grade(query, document, top):
        label_set = label_sets[times_asked[query, document] % len(label_sets)]
        times_asked[query, document] += 1
        return label_set[query, document]

    return grade


def _study(folder, collection, **settings):
    """Writes a study file on a collection's inputs, and returns the study."""
    files = {"queries": "queries.tsv", "corpus": "corpus.jsonl.gz", "runs": "runs/*"}
    files = {key: str(DATA / collection / name) for key, name in files.items()}
    (folder / "evalcluster.toml").write_text(tomli_w.dumps(files | settings))
    return Study(folder)


def dl21_study(folder, judges, **settings):
    """Returns a study of the dl21 runs whose top ten have text."""
    return _study(folder, "dl21", **{"runs": dl21_pool()[0], "judges": judges} | settings)


def labelled_study(folder, collection, **label_sets):
    """Returns a study of all a collection's runs, with a `labels` judge for each label set.

    The first is the default judge.
    """
    common = {"provider": "labels", "rubric": "four-level", "missing": 0}
    judges = {
        name: common | {"path": str(DATA / collection / f"qrels/{file}.qrels.gz")}
        for name, file in label_sets.items()
    }
    return _study(folder, collection, judges=judges, judge=next(iter(judges)))


def correction_figures(folder, collection, ours, theirs, queries, seeds):
    """Returns the error, coverage and width of correcting label set `ours` to `theirs`.

    They are means over seeds and systems, against the full result of `theirs`. The arithmetic is
    the product's; only the reading of files is done once instead of for every seed.
    """
    study = labelled_study(folder, collection, ours=ours, theirs=theirs)
    workspace = Workspace(StudyConfig.load(study.path))
    pool = workspace.pool(PoolNeed.IDS)
    scores = []
    for name in ("ours", "theirs"):
        grades = open_grades(workspace, name)
        ((by_query, _),) = grades.bounds(pool, grades.pair_status(pool.pairs)).values()
        scores.append(by_query)
    known, target = scores
    truth = target.mean(axis=1)
    by_seed = defaultdict(list)
    for seed in range(seeds):
        sample = np.searchsorted(pool.queries, draw_queries(pool, queries, seed))
        value, low, high = correct(known, target[:, sample], sample)
        by_seed["error"].append(np.abs(value - truth).mean())
        by_seed["coverage"].append(np.mean((low <= truth) & (truth <= high)))
        # The plain 95% t interval of the sampled queries alone, for these same queries.
        error = target[:, sample].std(axis=1, ddof=1) * np.sqrt(1 / queries - 1 / len(pool.queries))
        by_seed["width"].append(
            np.mean(high - low) / np.mean(2 * t.ppf(0.975, queries - 1) * error)
        )
        leader = np.argmax(value)
        rest = np.arange(len(value)) != leader
        corrected_gap = correct(
            known[rest] - known[leader], (target[rest] - target[leader])[:, sample], sample
        )
        true_gap = truth[rest] - truth[leader]
        by_seed["differences"].append(
            np.mean((corrected_gap.low <= true_gap) & (true_gap <= corrected_gap.high))
        )
    means = {name: float(np.mean(values)) for name, values in by_seed.items()}
    return means | {"uncorrected": float(np.abs(known.mean(axis=1) - truth).mean())}
