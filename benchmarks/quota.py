"""How much of a quota is used, and how many calls get a 429. No limit is set in the study."""

import random
import sys

from benchmarks.common import run, run_peer, s3_server, scratch, study_of, table
from tests.simulator import Simulator
from tests.simulator.limits import Limits
from tests.support.studies import judge_on

PAIRS = 4_000
# The provider and its limits for a minute, by the limit that the job should reach.
CASES = {
    "requests": ("openai", {"requests": 12_000, "tokens": 50_000_000}),
    "tokens": ("openai", {"requests": 60_000, "tokens": 4_800_000}),
    "input tokens": ("anthropic", {"requests": 60_000, "input_tokens": 3_000_000}),
    "output tokens": ("anthropic", {"requests": 60_000, "output_tokens": 600_000}),
}


def share_used(simulator, kind, limit):
    """Returns the share of the limit that the job's second half used, without its last calls."""
    calls = simulator.billed[PAIRS // 2 : -PAIRS // 50]
    taken = {
        "requests": len(calls),
        "tokens": sum(max(call.max_tokens, len(call.prompt) / 4) for call in calls),
        "input_tokens": sum(call.input_tokens for call in calls),
        "output_tokens": sum(call.output_tokens for call in calls),
    }
    return taken[kind] / (calls[-1].at - calls[0].at) / (limit / 60)


def measure(root, s3, case, tool):
    """Returns the row for one case. `tool` is a peer's name, or our number of Ray workers."""
    provider, limits = CASES[case]
    with Simulator() as simulator:
        rng = random.Random(0)
        simulator.limits = Limits(**limits)
        simulator.latency = lambda call: rng.lognormvariate(-0.7, 0.4)  # about half a second
        folder = study_of(PAIRS, root, judge_on(simulator, provider), store=s3.new_store())
        if tool.isdecimal():
            run(folder, "--ray", "local", "--workers", tool)
        else:
            run_peer(tool, folder, simulator, **limits)
        kind = case.replace(" ", "_")
        calls = simulator.calls
        refused = sum(call.status == 429 for call in calls) / len(calls)
        return [
            case,
            f"evalcluster, {tool} on Ray" if tool.isdecimal() else tool,
            f"{share_used(simulator, kind, limits[kind]):.1%}",
            f"{refused:.2%}",
            f"{calls[-1].at - calls[0].at:.0f} s",
            f"{len(simulator.billed):,}",
        ]


def main(tools):
    with scratch() as root, s3_server() as s3:
        rows = [
            measure(root, s3, case, tool)
            for case, (provider, _) in CASES.items()
            for tool in tools
            if tool.isdecimal() or provider == "openai"
        ]
    table(["Limit", "Tool", "Quota used", "429s", "First to last call", "Graded"], rows, left=2)


if __name__ == "__main__":
    main(sys.argv[1:] or ["1", "8", "lm-deluge", "curator"])
