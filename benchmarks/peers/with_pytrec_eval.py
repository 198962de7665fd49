"""Scores runs with pytrec_eval, and prints each one's nDCG@10. Arguments: QRELS RUN..."""

import sys
from pathlib import Path

import pytrec_eval

qrels, *runs = map(Path, sys.argv[1:])
measures = {"ndcg_cut.10", "P.10", "recall.100", "map_cut.100", "recip_rank"}
with qrels.open() as lines:
    evaluator = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(lines), measures)
for run in runs:
    with run.open() as lines:
        scores = evaluator.evaluate(pytrec_eval.parse_run(lines)).values()
    print(run.stem, sum(score["ndcg_cut_10"] for score in scores) / len(scores))
