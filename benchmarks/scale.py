"""Time and memory at production scale and at ten times that, with the store in a folder."""

import json
import shutil

from benchmarks.common import OURS, measured, scratch, table
from benchmarks.production import PRODUCTION, TEN_TIMES, fill_store, write_study
from tests.simulator.instant import instant_server
from tests.studies import MODELS, judge_on

RUN = [*OURS, "run", "--json"]


def commands(root, size):
    """Both runs stop at a budget of a few thousand calls, so that judging is not what is timed."""
    with instant_server(MODELS["openai"]) as server:
        file = write_study(root, size, judge=judge_on(server), budget_usd=2)
        first = measured(RUN, (3,), cwd=root)
        assert json.loads(first.printed)["calls"] > 1_000
        yield "run, into an empty store", first
        fill_store(file)
        measured(RUN, cwd=root)
        yield "compare", measured([*OURS, "compare"], cwd=root)
        shutil.copy(root / "spare.run", root / "runs")
        yield "plan, with a new system", measured([*OURS, "plan"], cwd=root)
        yield "run, with a new system", measured(RUN, (3,), cwd=root)


if __name__ == "__main__":
    found = []
    for size in (PRODUCTION, TEN_TIMES):
        with scratch() as root:
            found.append(dict(commands(root, size)))
    rows = []
    for name in found[0]:
        small, large = both = [own[name] for own in found]
        times, sizes = (
            (f"{one.seconds:.1f} s" for one in both),
            (f"{one.gigabytes:.2f} GB" for one in both),
        )
        rows.append([name, *times, f"{large.seconds / small.seconds:.1f}x", *sizes])
    table(["Command", "Time", "Ten times", "Growth", "Memory", "Ten times"], rows)
