"""BM25 and an embedding model as functions, and their hybrids, on 50 queries of SciFact.

The `local` judge is compared with the human labels, and every fused score with ranx's.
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

from benchmarks.common import PEER_SCRIPTS, PEERS, measured, scratch
from evalcluster import Study
from tests.support.studies import DATA, scores_by_system

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
BM25_WEIGHTS = [0.2, 0.4, 0.6, 0.8]
# Our name for each way of normalising scores, and ranx's.
NORMALISATIONS = {"min-max": "min-max", "z-score": "zmuv", "max": "max", "sum": "sum"}


def top(ids, scores):
    """Returns the 100 best documents, as {id: score}."""
    return {ids[n]: scores[n] for n in np.argsort(-scores)[:100]}


def bm25(ids, texts):
    """Returns a search function that ranks by BM25, with k1 = 0.9 and b = 0.4."""
    vectorizer = CountVectorizer(stop_words="english")
    counts = vectorizer.fit_transform(texts).astype(float).tocoo()
    lengths = np.asarray(counts.sum(1)).ravel()
    document_frequency = np.bincount(counts.col)
    idf = np.log(1 + (len(texts) - document_frequency + 0.5) / (document_frequency + 0.5))
    damping = 0.9 * (0.6 + 0.4 * lengths / lengths.mean())
    counts.data = idf[counts.col] * counts.data / (counts.data + damping[counts.row])
    index = counts.tocsr()
    return lambda query: top(ids, (index @ vectorizer.transform([query]).T).toarray().ravel())


def dense(ids, texts):
    """Returns a search function that ranks by the cosine of mean-pooled embeddings."""
    tokenizer = AutoTokenizer.from_pretrained(EMBEDDER)
    model = AutoModel.from_pretrained(EMBEDDER)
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


def scored_rows(run):
    return run.results.select("query_id", "doc_id", "score").rows()


def fused_by_ranx(study, fusions):
    """Returns ranx's fusion of the two systems, as {query: {document: score}}, for each fusion."""
    runs = study._open().inputs.read_runs()
    # ranx ranks equal scores in the order given, so it gets them in ours.
    nested_runs = []
    for name in ("bm25", "dense"):
        nested = {}
        for query, document, score in scored_rows(runs[name]):
            nested.setdefault(query, {})[document] = score
        nested_runs.append(nested)
    Path("runs.json").write_text(json.dumps(nested_runs))
    Path("fusions.json").write_text(json.dumps(fusions))
    command = [PEERS / "ranx/bin/python", PEER_SCRIPTS / "with_ranx_fusion.py"]
    measured(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    return json.loads(Path("fused.json").read_text())


def compare_with_ranx(study):
    """Prints the greatest difference from ranx in a fused score, for each way of fusing."""
    fusions = {"rrf": {"method": "rrf", "norm": None}}
    for our_name, ranx_name in NORMALISATIONS.items():
        for weight in BM25_WEIGHTS:
            fusions[f"{our_name}-{weight}"] = {
                "method": "wsum",
                "norm": ranx_name,
                "params": {"weights": [weight, 1 - weight]},
            }
    ranx_runs = fused_by_ranx(study, list(fusions.values()))
    for name in NORMALISATIONS:
        study.add_hybrid(
            name, ["bm25", "dense"], method="weighted", normalise=name, sweep=BM25_WEIGHTS
        )
    # Deep enough to keep every result of both systems, as ranx does.
    runs = study._open().with_settings(depth=200).inputs.read_runs()
    for name, ranx_run in zip(fusions, ranx_runs, strict=True):
        rows = scored_rows(runs[name])
        assert len(rows) == sum(map(len, ranx_run.values()))
        gaps = [abs(score - ranx_run[query][document]) for query, document, score in rows]
        differing = sum(gap > 1e-9 for gap in gaps)
        print(f"{name}: {len(gaps)} scores, {differing} differ, at most by {max(gaps):.1e}")


def compare_with_people(study):
    """Prints each system's nDCG@10 by the `local` judge and by people, and how well they agree."""
    by_model = study.run(judge="local", progress=False)
    by_people = study.compare(judge="human")
    model_scores = scores_by_system(by_model, "nDCG@10")
    human_scores = scores_by_system(by_people, "nDCG@10")
    for system in by_model.systems:
        name = system.name
        scores = f"local {model_scores[name]:.3f}  human {human_scores[name]:.3f}"
        print(f"{name:8} {scores}  {system.attributes}")
    tau = kendalltau(
        list(model_scores.values()), [human_scores[name] for name in model_scores]
    ).statistic
    print(f"{by_model.pool}; Kendall {tau:.2f}; best {by_model.best}; by people {by_people.best}")


def build_study():
    """Returns the study of the two systems and their hybrids."""
    data = DATA / "scifact"
    lines = gzip.decompress((data / "corpus.jsonl.gz").read_bytes()).splitlines()
    documents = [json.loads(line) for line in lines]
    ids = [document["_id"] for document in documents]
    texts = [f"{document['title']} {document['text']}" for document in documents]
    queries = [line.split("\t") for line in (data / "queries.tsv").read_text().splitlines()]
    human = {"provider": "labels", "path": data / "qrels/human.qrels.gz", "missing": 0}
    study = Study.build(
        "scifact",
        queries=dict(random.Random(0).sample(queries, 50)),
        corpus=documents,
        runs={"bm25": bm25(ids, texts), "dense": dense(ids, texts)},
        judges={"local": {"provider": "local"}, "human": human},
    )
    study.add_hybrid("rrf", ["bm25", "dense"])
    study.add_hybrid("mix", ["bm25", "dense"], method="weighted", sweep=BM25_WEIGHTS)
    return study


if __name__ == "__main__":
    with scratch() as root:
        os.chdir(root)
        study = build_study()
        compare_with_people(study)
        compare_with_ranx(study)
