"""BM25 and an embedding model as functions, and their hybrids, on 50 queries of SciFact.

The `local` judge is set against the human labels, and every fused score against ranx's.
"""

import gzip
import json
import os
import random
import threading
from pathlib import Path

import numpy as np
import torch
from scipy.stats import kendalltau
from sklearn.feature_extraction.text import CountVectorizer
from transformers import AutoModel, AutoTokenizer

from benchmarks.common import PEERS, measured, scratch
from evalcluster import Study
from tests.support.studies import DATA

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
SWEEP, NORMS = (
    [0.2, 0.4, 0.6, 0.8],
    {"min-max": "min-max", "z-score": "zmuv", "max": "max", "sum": "sum"},
)


def top(ids, scores):
    return {ids[n]: scores[n] for n in np.argsort(-scores)[:100]}


def bm25(ids, texts):
    words = CountVectorizer(stop_words="english")
    counts = words.fit_transform(texts).astype(float).tocoo()
    lengths = np.asarray(counts.sum(1)).ravel()
    having = np.bincount(counts.col)
    rarity = np.log(1 + (len(texts) - having + 0.5) / (having + 0.5))
    damping = 0.9 * (0.6 + 0.4 * lengths / lengths.mean())
    counts.data = rarity[counts.col] * counts.data / (counts.data + damping[counts.row])
    index = counts.tocsr()
    return lambda query: top(ids, (index @ words.transform([query]).T).toarray().ravel())


def dense(ids, texts):
    tokenizer, model = AutoTokenizer.from_pretrained(EMBEDDER), AutoModel.from_pretrained(EMBEDDER)
    lock = threading.Lock()  # the tokenizer serves one thread at a time

    @torch.inference_mode()
    def embed(batch):
        with lock:
            tokens = tokenizer(
                batch, padding=True, truncation=True, max_length=128, return_tensors="pt"
            )
        summed = (model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1)
        return torch.nn.functional.normalize(summed).numpy()

    index = np.concatenate([embed(texts[n : n + 32]) for n in range(0, len(texts), 32)])
    return lambda query: top(ids, index @ embed([query])[0])


def against_ranx(study):
    """The greatest difference in a fused score, for each way of fusing."""
    runs = study._open().inputs.read_runs()
    # ranx ranks equal scores in the order given, so it gets them in ours.
    parts = [{} for _ in range(2)]
    for part, name in zip(parts, ("bm25", "dense"), strict=True):
        for query, doc, value in runs[name].results.select("query_id", "doc_id", "score").rows():
            part.setdefault(query, {})[doc] = value
    ways = {"rrf": {"method": "rrf", "norm": None}}
    for ours, theirs in NORMS.items():
        study.add_hybrid(ours, ["bm25", "dense"], method="weighted", normalise=ours, sweep=SWEEP)
        for w in SWEEP:
            ways[f"{ours}-{w}"] = {
                "method": "wsum",
                "norm": theirs,
                "params": {"weights": [w, 1 - w]},
            }
    Path("runs.json").write_text(json.dumps(parts))
    Path("ways.json").write_text(json.dumps(list(ways.values())))
    script = Path(__file__).parent / "peers/with_ranx_fusion.py"
    measured([PEERS / "ranx/bin/python", script], env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    workspace = study._open().with_settings(depth=200)
    runs = workspace.inputs.read_runs()
    for name, theirs in zip(ways, json.loads(Path("fused.json").read_text()), strict=True):
        rows = runs[name].results.select("query_id", "doc_id", "score").rows()
        assert len(rows) == sum(map(len, theirs.values()))
        gaps = [abs(value - theirs[query][doc]) for query, doc, value in rows]
        differ = sum(gap > 1e-9 for gap in gaps)
        print(f"{name}: {len(gaps)} scores, {differ} differ, at most by {max(gaps):.1e}")


if __name__ == "__main__":
    data = DATA / "scifact"
    documents = [
        json.loads(line)
        for line in gzip.decompress((data / "corpus.jsonl.gz").read_bytes()).splitlines()
    ]
    ids, texts = [d["_id"] for d in documents], [f"{d['title']} {d['text']}" for d in documents]
    queries = [line.split("\t") for line in (data / "queries.tsv").read_text().splitlines()]
    human = {"provider": "labels", "path": data / "qrels/human.qrels.gz", "missing": 0}
    with scratch() as root:
        os.chdir(root)
        study = Study.build(
            "scifact",
            queries=dict(random.Random(0).sample(queries, 50)),
            corpus=documents,
            runs={"bm25": bm25(ids, texts), "dense": dense(ids, texts)},
            judges={"local": {"provider": "local"}, "human": human},
        )
        study.add_hybrid("rrf", ["bm25", "dense"])
        study.add_hybrid("mix", ["bm25", "dense"], method="weighted", sweep=SWEEP)
        judged, people = study.run(judge="local", progress=False), study.compare(judge="human")
        truth = {system.name: system.scores["nDCG@10"] for system in people.systems}
        rows = [(s.name, s.scores["nDCG@10"], truth[s.name], s.attributes) for s in judged.systems]
        for name, ours, theirs, attributes in rows:
            print(f"{name:8} local {ours:.3f}  human {theirs:.3f}  {attributes}")
        tau = kendalltau([row[1] for row in rows], [row[2] for row in rows]).statistic
        print(f"{judged.pool}; Kendall {tau:.2f}; best {judged.best}; by people {people.best}")
        against_ranx(study)
