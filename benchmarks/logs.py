"""AutoRAG's Korean pages as RAG logs of three ways of chunking, against the simulator.

The simulator grades a chunk by whether it comes from the page that people marked relevant, so
this checks the reading, pooling and scoring, and says nothing of any model.
"""

import gzip
import json
import os

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.common import scratch
from evalcluster.inputs.hashes import normalised
from tests.simulator import KEY, Simulator
from tests.support.collections import labels
from tests.support.studies import DATA, cli

# Each system's chunk size in characters, and the format of its log.
SYSTEMS = {300: "jsonl", 1000: "csv", 10**4: "parquet"}


def read_collection():
    """Returns the pages' texts, and {question: the text of its relevant page}."""
    data = DATA / "autorag-ko"
    lines = gzip.decompress((data / "corpus.jsonl.gz").read_bytes()).splitlines()
    pages = {page["_id"]: normalised(page["text"]) for page in map(json.loads, lines)}
    questions = dict(line.split("\t") for line in (data / "queries.tsv").read_text().splitlines())
    relevant_pages = {
        normalised(questions[query_id]).strip(): pages[page_id]
        for query_id, page_id in labels("autorag-ko", "qrels/human")
    }
    return list(pages.values()), relevant_pages


def retrieve(questions, pages, chunk_size):
    """Returns each question's three best chunks, by TF-IDF on pairs of characters."""
    all_chunks = (
        page[start : start + chunk_size]
        for page in pages
        for start in range(0, len(page), chunk_size)
    )
    chunks = list(dict.fromkeys(all_chunks))
    vectorizer = TfidfVectorizer(analyzer="char", ngram_range=(2, 2), sublinear_tf=True)
    similarity = vectorizer.fit_transform(chunks) @ vectorizer.transform(questions).T
    return [[chunks[n] for n in (-row).argsort()[:3]] for row in similarity.T.toarray()]


def write_logs(pages, relevant_pages):
    """Writes each system's log to the current folder, and returns its true P@10, by name."""
    questions = list(relevant_pages)
    expected = {}
    for chunk_size, extension in SYSTEMS.items():
        name = f"cut-{chunk_size}"
        contexts = retrieve(questions, pages, chunk_size)
        log = pd.DataFrame({"question": questions, "contexts": contexts})
        if extension == "jsonl":
            log.to_json(f"{name}.jsonl", orient="records", lines=True)
        else:
            getattr(log, f"to_{extension}")(f"{name}.{extension}")
        hits = sum(
            chunk in relevant_pages[question]
            for question, chunks in zip(questions, contexts, strict=True)
            for chunk in chunks
        )
        expected[name] = hits / 10 / len(questions)
    return expected


if __name__ == "__main__":
    pages, relevant_pages = read_collection()
    with scratch() as root, Simulator() as simulator:
        os.chdir(root)
        os.environ |= {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": simulator.url("openai")}
        simulator.grade = lambda query, text, top: top if text in relevant_pages[query] else 0
        expected = write_logs(pages, relevant_pages)
        print(cli("init").out, (root / "evalcluster.toml").read_text(), cli("run").out, sep="")
        systems = cli("compare", "--json").json["systems"]
        ours = {system["name"]: system["scores"]["P@10"] for system in systems}
        largest_error = max(abs(ours[name] - expected[name]) for name in expected)
        print(f"P@10 differs by at most {largest_error:.1e}")
