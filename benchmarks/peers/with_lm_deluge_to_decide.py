"""From run files to the best system: the depth-10 pool through lm-deluge, then pytrec_eval."""

import gzip
import json
from collections import defaultdict
from pathlib import Path

import pytrec_eval
from lm_deluge import Conversation, LLMClient
from lm_deluge.cache import SqliteCache
from lm_deluge.models import register_model

work = json.loads(Path("work.json").read_text())
runs = {}
for path in work["runs"]:
    with gzip.open(path, "rt") as lines:
        runs[Path(path).name.removesuffix(".run.gz")] = pytrec_eval.parse_run(lines)
queries = dict(line.split("\t") for line in Path(work["queries"]).read_text().splitlines())
with gzip.open(work["corpus"], "rt") as lines:
    documents = {item["_id"]: item["text"] for item in map(json.loads, lines)}

pairs_by_prompt = defaultdict(set)  # repeated text is asked about once
for run in runs.values():
    for query, scores in run.items():
        for document in sorted(scores, key=lambda d: (scores[d], d), reverse=True)[:10]:
            prompt = work["user"].format(query=queries[query], title="", text=documents[document])
            pairs_by_prompt[prompt].add((query, document))

register_model("judge", work["model"], work["url"], "OPENAI_API_KEY", supports_json=True)
client = LLMClient(
    "judge",
    max_requests_per_minute=work["requests"],
    max_tokens_per_minute=10**11,
    temperature=0,
    max_new_tokens=400,
    max_attempts=100,
    cache=SqliteCache("cache.db"),
)
prompts = [Conversation().system(work["system"]).user(prompt) for prompt in pairs_by_prompt]
replies = client.process_prompts_sync(prompts, output_schema=work["schema"], show_progress=False)
labels = defaultdict(dict)
for pairs, reply in zip(pairs_by_prompt.values(), replies, strict=True):
    for query, document in pairs:
        labels[query][document] = json.loads(reply.completion)["grade"]

evaluator = pytrec_eval.RelevanceEvaluator(labels, {"ndcg_cut.10"})
scores = {
    name: sum(query["ndcg_cut_10"] for query in evaluator.evaluate(run).values()) / len(queries)
    for name, run in runs.items()
}
Path("scores.json").write_text(json.dumps(scores))
