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
    return [line.split() for line in gzip.decompress(path.read_bytes()).decode().splitlines()]


def labels(collection, name):
    return {(q, d): int(grade) for q, _, d, grade in rows(DATA / collection / f"{name}.qrels.gz")}


@cache
def dl21_pool():
    """The runs whose top ten have text, and the texts of each pair that they pool."""
    lines = gzip.decompress((DATA / "dl21/corpus.jsonl.gz").read_bytes()).splitlines()
    documents = {item["_id"]: item["text"] for item in map(json.loads, lines)}
    queries = dict(
        line.split("\t") for line in (DATA / "dl21/queries.tsv").read_text().splitlines()
    )
    tops = {
        str(path): {(q, d) for q, _, d, rank, *_ in rows(path) if int(rank) <= 10}
        for path in DATA.glob("dl21/runs/*")
    }
    runs = [path for path, top in tops.items() if all(d in documents for _, d in top)]
    return runs, {(q, d): (queries[q], documents[d]) for path in runs for q, d in tops[path]}


def dl21_grades(name):
    """A label set by pair of texts, with 0 where it has none."""
    published = labels("dl21", name)
    return {text: published.get(ids, 0) for ids, text in sorted(dl21_pool()[1].items())}


def replaying(*names):
    """For the simulator: each time that a pair is asked about, the next label set answers."""
    sets, asked = [dl21_grades(name) for name in names], Counter()

    def grade(query, document, top):
        asked[query, document] += 1
        return sets[(asked[query, document] - 1) % len(sets)][query, document]

    return grade


def _study(folder, collection, **settings):
    files = {"queries": "queries.tsv", "corpus": "corpus.jsonl.gz", "runs": "runs/*"}
    files = {key: str(DATA / collection / name) for key, name in files.items()}
    (folder / "evalcluster.toml").write_text(tomli_w.dumps(files | settings))
    return Study(folder)


def dl21_study(folder, judges, **settings):
    return _study(folder, "dl21", **{"runs": dl21_pool()[0], "judges": judges} | settings)


def labelled_study(folder, collection, **label_sets):
    """All of a collection's runs, with a `labels` judge for each set. The first is the study's."""
    common = {"provider": "labels", "rubric": "four-level", "missing": 0}
    judges = {
        name: common | {"path": str(DATA / collection / f"qrels/{file}.qrels.gz")}
        for name, file in label_sets.items()
    }
    return _study(folder, collection, judges=judges, judge=next(iter(judges)))


def correction_figures(folder, collection, ours, theirs, queries, seeds):
    """Over seeds and systems, against the second judge's full result. The arithmetic is the
    product's; only the reading of files is done once instead of for every seed."""
    study = labelled_study(folder, collection, ours=ours, theirs=theirs)
    workspace = Workspace(StudyConfig.load(study.path))
    pool = workspace.pool(PoolNeed.IDS)
    scores = []
    for name in ("ours", "theirs"):
        grades = open_grades(workspace, name)
        ((by_query, _),) = grades.bounds(pool, grades.pair_status(pool.pairs)).values()
        scores.append(by_query)
    known, target = scores
    truth, found = target.mean(axis=1), defaultdict(list)
    for seed in range(seeds):
        sample = np.searchsorted(pool.queries, draw_queries(pool, queries, seed))
        value, low, high = correct(known, target[:, sample], sample)
        found["error"].append(np.abs(value - truth).mean())
        found["coverage"].append(np.mean((low <= truth) & (truth <= high)))
        # The plain 95% t interval of the sampled queries alone, for these same queries.
        error = target[:, sample].std(axis=1, ddof=1) * np.sqrt(1 / queries - 1 / len(pool.queries))
        found["width"].append(np.mean(high - low) / np.mean(2 * t.ppf(0.975, queries - 1) * error))
        leader, rest = np.argmax(value), np.arange(len(value)) != np.argmax(value)
        apart = correct(
            known[rest] - known[leader], (target[rest] - target[leader])[:, sample], sample
        )
        gap = truth[rest] - truth[leader]
        found["differences"].append(np.mean((apart.low <= gap) & (gap <= apart.high)))
    means = {name: float(np.mean(values)) for name, values in found.items()}
    return means | {"uncorrected": float(np.abs(known.mean(axis=1) - truth).mean())}
