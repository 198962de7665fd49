"""Time and memory at production scale and at ten times that, with the store on S3."""

import json
import shutil

from benchmarks.common import OURS, measured, s3_server, scratch, table, verdict
from benchmarks.production import PRODUCTION, SCORE, TEN_TIMES, fill_store, write_study
from tests.simulator.instant import instant_server
from tests.support.studies import MODELS, judge_on

RUN = [*OURS, "run", "--json"]
MAX_GROWTH = 12  # of a command's time, from production scale to ten times that
MAX_GIGABYTES = (1.5, 6)  # at those two sizes


def measure_commands(root, size):
    """Yields each command's name and measurement, on a study of that size.

    The runs that judge stop at a budget of a few thousand calls, so judging is not what is timed.
    """
    with instant_server(MODELS["openai"]) as server, s3_server() as s3:
        file = write_study(root, size, judge=judge_on(server), budget_usd=2, store=s3.new_store())
        yield "score", measured([*OURS, *SCORE, "qrels", "runs/*"], cwd=root)
        first = measured(RUN, statuses=(3,), cwd=root)
        assert json.loads(first.printed)["calls"] > 1_000
        yield "run, into an empty store", first
        fill_store(file)
        yield "run, with nothing to judge", measured(RUN, cwd=root)
        yield "compare", measured([*OURS, "compare"], cwd=root)
        shutil.copy(root / "spare.run", root / "runs")
        yield "plan, with a new system", measured([*OURS, "plan"], cwd=root)
        yield "run, with a new system", measured(RUN, statuses=(3,), cwd=root)


def row(name, small, large):
    """Returns the table's row for one command's measurements at the two sizes."""
    growth = large.seconds / small.seconds
    fits = small.gigabytes < MAX_GIGABYTES[0] and large.gigabytes < MAX_GIGABYTES[1]
    return [
        name,
        f"{small.seconds:.1f} s",
        f"{large.seconds:.1f} s",
        f"{growth:.1f}x",
        f"{small.gigabytes:.2f} GB",
        f"{large.gigabytes:.2f} GB",
        verdict(growth <= MAX_GROWTH and fits),
    ]


if __name__ == "__main__":
    with scratch() as root:
        small = dict(measure_commands(root, PRODUCTION))
    with scratch() as root:
        large = dict(measure_commands(root, TEN_TIMES))
    rows = [row(name, small[name], large[name]) for name in small]
    targets = "{}x; {} and {} GB".format(MAX_GROWTH, *MAX_GIGABYTES)
    table(["Command", "Time", "Ten times", "Growth", "Memory", "Ten times", targets], rows)
