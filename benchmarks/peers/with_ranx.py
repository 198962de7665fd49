"""Scores runs with ranx, and prints each one's nDCG@10. Arguments: QRELS RUN..."""

import sys
from pathlib import Path

from ranx import Qrels, Run, evaluate

qrels, *runs = sys.argv[1:]
labels = Qrels.from_file(qrels, kind="trec")
metrics = ["ndcg@10", "precision@10", "recall@100", "map@100", "mrr@100"]
for run in runs:
    print(Path(run).stem, evaluate(labels, Run.from_file(run, kind="trec"), metrics)["ndcg@10"])
