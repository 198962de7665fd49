"""Hybrids: systems that fuse the runs of others."""

import random

import numpy as np
import pytest

from evalcluster import SetupError
from tests.support.built import LABELS, QUERIES, build, systems_by_name
from tests.support.docs import blocks


def normalised(scores, normalise):
    """Returns one query's scores normalised that way, or with None their reciprocal ranks."""
    values = np.array(list(scores.values()))
    numerator, denominator = {
        "min-max": (values - values.min(), np.ptp(values)),
        "z-score": (values - values.mean(), values.std()),
        "max": (values, values.max()),
        "sum": (values - values.min(), (values - values.min()).sum()),
        None: (1 / (61 + (-values).argsort().argsort()), 1),
    }[normalise]
    return dict(zip(scores, numerator / max(denominator, 1e-9), strict=True))


@pytest.mark.parametrize("normalise", [None, "min-max", "z-score", "max", "sum"])
def test_hybrids_follow_their_definitions_on_whole_runs(normalise):
    chance = random.Random(0)

    def random_scores():
        numbers = chance.sample(range(30), chance.randint(1, 20))
        return {f"d{number}": chance.random() * 9 for number in numbers}

    weights = {"a": 0.2, "b": 0.5, "c": 0.3}
    runs = {name: {query: random_scores() for query in QUERIES} for name in weights}
    del runs["c"]["q0"]
    fused = {query: {} for query in QUERIES}
    for name, run in runs.items():
        for query, scores in run.items():
            for document, value in normalised(scores, normalise).items():
                fused[query][document] = fused[query].get(document, 0) + weights[name] * value
    labels = LABELS | {"path": {q: {f"d{n}": n / 15 for n in range(30)} for q in QUERIES}}
    study = build(runs=runs | {"expected": fused}, judges={"j": labels}, metrics=["DCG@4"])
    method = "weighted" if normalise else "rrf"
    study.add_hybrid(
        "h", list(weights), weights=[*weights.values()], method=method, normalise=normalise
    )
    systems = systems_by_name(study)
    assert systems["h"].scores == systems["expected"].scores != systems["b"].scores


def test_a_sweep_in_the_study_file_pays_only_for_new_top_results(make):
    folder = make(depth=8, metrics=["nDCG@3"])
    folder.runs = {"bm25": folder.runs["s0"], "dense": folder.runs["s1"]}
    first = folder.save().run()
    folder.settings["prefer"] = ["weight"]
    text = folder.save().file.read_text() + blocks("studies.md", "toml")[1]
    folder.file.write_text(text)
    result = folder.run()
    weights = {system.name: system.attributes.get("weight") for system in result.systems}
    assert weights == {"bm25": None, "dense": None, "rrf": 0.5} | {
        f"mix-{weight}": weight for weight in (0.25, 0.5, 0.75)
    }
    assert 0 < result.calls == result.pool.pairs - first.pool.pairs
    (folder.path / "corpus.jsonl").unlink()
    assert folder.study.compare().systems == result.systems
    folder.file.write_text(text.replace("0.75", "0.8"))
    with pytest.raises(SetupError, match="no such file"):
        folder.study.compare()
