"""From run files to a chosen system, under one quota and realistic latency: time and dollars."""

import json
import random
from typing import NamedTuple

from benchmarks.common import OURS, measured, run_peer_script, scratch, table, verdict
from evalcluster.judges.rubrics import BUILT_IN_RUBRICS, USER_TEMPLATE
from tests.simulator import Simulator
from tests.simulator.limits import Limits
from tests.support.collections import dl21_grades, dl21_pool, dl21_study
from tests.support.studies import DATA, MODELS, judge_on

REQUESTS_PER_MINUTE = 1_000
SEEDS = 3
PRICE = (2, 8)  # dollars for a million input tokens, and for a million output tokens
TARGET = 5  # how many times quicker and cheaper than the peers `select` should be


class Cost(NamedTuple):
    """What one decision took."""

    seconds: float
    dollars: float
    calls: int

    def cells(self):
        return [f"{self.calls:,}", f"{self.seconds:.0f} s", f"${self.dollars:.2f}"]


def simulated_provider():
    """Returns a simulator that answers with GPT-4o's published grades.

    Its median latency is 1.3 s, and one call in twenty takes over 2.5 s.
    """
    simulator = Simulator()
    grades = dl21_grades("qrels/gpt-4o.umbrela")
    rng = random.Random(0)
    simulator.grade = lambda query, document, _: grades.get((query, document), 0)
    simulator.latency = lambda _: 1.3 * rng.lognormvariate(0, 0.4)
    simulator.limits = Limits(requests=REQUESTS_PER_MINUTE)
    return simulator


def decide_with_peers():
    """Judges the whole pool with lm-deluge. Returns the cost, and each system's nDCG@10."""
    rubric = BUILT_IN_RUBRICS["four-level"]
    with simulated_provider() as simulator, scratch() as home:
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
        seconds = run_peer_script("lm-deluge", "with_lm_deluge_to_decide", work, home).seconds
        scores = json.loads((home / "scores.json").read_text())
        return Cost(seconds, simulator.spent(*PRICE), len(simulator.billed)), scores


def decide_with_select(seed):
    """Runs `select` on an empty store. Returns the cost and the winner."""
    with simulated_provider() as simulator, scratch() as root:
        dl21_study(root, {"gpt": judge_on(simulator, rubric="four-level")})
        job = measured([*OURS, "select", "--yes", "--json", "--seed", seed], cwd=root)
        winner = json.loads(job.printed)["winner"]
        return Cost(job.seconds, simulator.spent(*PRICE), len(simulator.billed)), winner


if __name__ == "__main__":
    if not (DATA / "dl21").is_dir():
        print(f"Skipped, for want of {DATA}/dl21: see CONTRIBUTING.md.")
        raise SystemExit
    theirs, scores = decide_with_peers()
    rows = [["lm-deluge, pytrec_eval", *theirs.cells(), "", "", ""]]
    for seed in range(SEEDS):
        ours, winner = decide_with_select(seed)
        assert max(scores.values()) - scores[winner] <= 0.01  # `select`'s default tolerance
        ratios = theirs.seconds / ours.seconds, theirs.dollars / ours.dollars
        saved = (f"{ratio:.1f}x" for ratio in ratios)
        is_met = min(ratios) >= TARGET
        rows.append([f"select --seed {seed}", *ours.cells(), *saved, verdict(is_met)])
    table(["Tool", "Calls", "Time", "Cost", "Time saved", "Money saved", f"{TARGET}x"], rows)
