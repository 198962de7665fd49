"""`plan`'s input tokens against OpenAI's o200k tokenizer, on the requests that `run` then sends."""

import gzip
import json
import random
from pathlib import Path

from benchmarks.common import PEER_SCRIPTS, PEERS, measured, peer_environment, scratch, table
from tests.simulator import Simulator
from tests.support.studies import DATA, Folder, judge_on

COLLECTIONS = ["dl21", "scifact", "autorag-ko", "formats/beir/nfcorpus"]


def compare(root, name):
    """Returns the table's row for 500 pairs with one collection's texts."""
    lines = gzip.decompress((DATA / name / "corpus.jsonl.gz").read_bytes()).splitlines()
    texts = [json.loads(line)["text"] for line in random.Random(1).sample(lines, 500)]
    with Simulator() as simulator:
        folder = Folder(
            root / Path(name).name,
            judge_on(simulator),
            queries=10,
            systems=1,
            depth=50,
            documents=500,
        )
        folder.documents = dict(zip(folder.documents, texts, strict=True))
        queries_file = DATA / name / "queries.tsv"
        if queries_file.exists():
            query_texts = (line.split("\t")[1] for line in queries_file.read_text().splitlines())
            folder.queries = dict(zip(folder.queries, query_texts, strict=False))
        planned = folder.save().study.plan().input_tokens
        folder.run(yes=True)
    schema = simulator.calls[0].body["response_format"]["json_schema"]["schema"]
    sent = [call.prompt + json.dumps(schema, separators=(",", ":")) for call in simulator.calls]
    command = [PEERS / "curator/bin/python", PEER_SCRIPTS / "count_tokens.py"]
    tokenizer = measured(command, input=json.dumps(sent), env=peer_environment())
    counted = int(tokenizer.printed.split()[-1])
    return [name, f"{planned:,}", f"{counted:,}", f"{planned / counted - 1:+.1%}"]


if __name__ == "__main__":
    with scratch() as root:
        rows = [compare(root, name) for name in COLLECTIONS]
    table(["Collection", "Planned", "Counted", "Error"], rows)
