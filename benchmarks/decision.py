"""From run files to a chosen system, under one quota and realistic latency: time and dollars."""

import json
import random

from benchmarks.common import OURS, measured, peer, scratch, table, verdict
from evalcluster.judges.rubrics import BUILT_IN_RUBRICS, USER_TEMPLATE
from tests.simulator import Simulator
from tests.simulator.limits import Limits
from tests.support.collections import dl21_grades, dl21_pool, dl21_study
from tests.support.studies import DATA, MODELS, judge_on

REQUESTS_PER_MINUTE, SEEDS = 1_000, 3
PRICE, TARGET = (2, 8), 5


def service():
    """GPT-4o's published grades, after a median of 1.3 s, and over 2.5 s for one call in twenty."""
    simulator, grades, draw = Simulator(), dl21_grades("qrels/gpt-4o.umbrela"), random.Random(0)
    simulator.grade = lambda query, document, _: grades.get((query, document), 0)
    simulator.latency = lambda _: 1.3 * draw.lognormvariate(0, 0.4)
    simulator.limits = Limits(requests=REQUESTS_PER_MINUTE)
    return simulator


def theirs():
    rubric = BUILT_IN_RUBRICS["four-level"]
    with service() as simulator, scratch() as home:
        work = {
            "runs": dl21_pool()[0],
            "queries": str(DATA / "dl21/queries.tsv"),
            "corpus": str(DATA / "dl21/corpus.jsonl.gz"),
            "url": simulator.url("openai"),
            "model": MODELS["openai"],
            "system": rubric.system_prompt(),
            "user": USER_TEMPLATE,
            "schema": rubric.reply_schema(),
            "requests": REQUESTS_PER_MINUTE,
        }
        seconds = peer("lm-deluge", "with_lm_deluge_to_decide", work, home).seconds
        scores = json.loads((home / "scores.json").read_text())
        return seconds, simulator.spent(*PRICE), len(simulator.billed), scores


def ours(seed):
    with service() as simulator, scratch() as root:
        dl21_study(root, {"gpt": judge_on(simulator, rubric="four-level")})
        done = measured([*OURS, "select", "--yes", "--json", "--seed", seed], cwd=root)
        winner = json.loads(done.printed)["winner"]
        return done.seconds, simulator.spent(*PRICE), len(simulator.billed), winner


if __name__ == "__main__":
    if not (DATA / "dl21").is_dir():
        print(f"Skipped, for want of {DATA}/dl21: see CONTRIBUTING.md.")
        raise SystemExit
    seconds, dollars, calls, scores = theirs()
    rows = [
        ["lm-deluge, pytrec_eval", f"{calls:,}", f"{seconds:.0f} s", f"${dollars:.2f}", "", "", ""]
    ]
    for seed in range(SEEDS):
        own_seconds, own_dollars, own_calls, winner = ours(seed)
        assert max(scores.values()) - scores[winner] <= 0.01
        own = [f"{own_calls:,}", f"{own_seconds:.0f} s", f"${own_dollars:.2f}"]
        ratios = seconds / own_seconds, dollars / own_dollars
        saved = (f"{ratio:.1f}x" for ratio in ratios)
        rows.append([f"select --seed {seed}", *own, *saved, verdict(min(ratios) >= TARGET)])
    table(["Tool", "Calls", "Time", "Cost", "Time saved", "Money saved", f"{TARGET}x"], rows)
