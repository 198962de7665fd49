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

if __name__ == "__main__":
    data = DATA / "autorag-ko"
    lines = gzip.decompress((data / "corpus.jsonl.gz").read_bytes()).splitlines()
    pages = {page["_id"]: normalised(page["text"]) for page in map(json.loads, lines)}
    asked = dict(line.split("\t") for line in (data / "queries.tsv").read_text().splitlines())
    answers = {
        normalised(asked[q]).strip(): pages[d] for q, d in labels("autorag-ko", "qrels/human")
    }
    with scratch() as root, Simulator() as simulator:
        os.chdir(root)
        os.environ |= {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": simulator.url("openai")}
        simulator.grade = lambda query, text, top: top * (text in answers[query])
        expected = {}
        for size, ending in ((300, "jsonl"), (1000, "csv"), (10**4, "parquet")):
            cuts = (
                page[n : n + size] for page in pages.values() for n in range(0, len(page), size)
            )
            chunks = list(dict.fromkeys(cuts))
            words = TfidfVectorizer(analyzer="char", ngram_range=(2, 2), sublinear_tf=True)
            likeness = words.fit_transform(chunks) @ words.transform(answers).T
            found = [[chunks[n] for n in (-row).argsort()[:3]] for row in likeness.T.toarray()]
            log, name = pd.DataFrame({"question": list(answers), "contexts": found}), f"cut-{size}"
            if ending == "jsonl":
                log.to_json(f"{name}.jsonl", orient="records", lines=True)
            else:
                getattr(log, f"to_{ending}")(f"{name}.{ending}")
            hits = [
                sum(c in answers[q] for c in top) for q, top in zip(answers, found, strict=True)
            ]
            expected[name] = sum(hits) / 10 / len(hits)
        print(cli("init").out, (root / "evalcluster.toml").read_text(), cli("run").out, sep="")
        ours = {s["name"]: s["scores"]["P@10"] for s in cli("compare", "--json").json["systems"]}
        print(f"P@10 differs by at most {max(abs(ours[n] - expected[n]) for n in expected):.1e}")
