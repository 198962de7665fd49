"""Time and memory at production scale and at ten times that, with the store on S3."""

import json
import shutil

from benchmarks.common import OURS, measured, s3_server, scratch, table, verdict
from benchmarks.production import PRODUCTION, SCORE, TEN_TIMES, fill_store, write_study
from tests.simulator.instant import instant_server
from tests.support.studies import MODELS, judge_on

RUN = [*OURS, "run", "--json"]
MOST_GROWTH, MOST_GIGABYTES = 12, (1.5, 6)


def commands(root, size):
    """Both runs stop at a budget of a few thousand calls, so that judging is not what is timed."""
    with instant_server(MODELS["openai"]) as server, s3_server() as s3:
        file = write_study(root, size, judge=judge_on(server), budget_usd=2, store=s3.new_store())
        yield "score", measured([*OURS, *SCORE, "qrels", "runs/*"], cwd=root)
        first = measured(RUN, (3,), cwd=root)
        assert json.loads(first.printed)["calls"] > 1_000
        yield "run, into an empty store", first
        fill_store(file)
        yield "run, with nothing to judge", measured(RUN, cwd=root)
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
        growth = large.seconds / small.seconds
        fits = all(one.gigabytes < most for one, most in zip(both, MOST_GIGABYTES, strict=True))
        rows.append(
            [name, *times, f"{growth:.1f}x", *sizes, verdict(growth <= MOST_GROWTH and fits)]
        )
    targets = "{}x; {} and {} GB".format(MOST_GROWTH, *MOST_GIGABYTES)
    table(["Command", "Time", "Ten times", "Growth", "Memory", "Ten times", targets], rows)
