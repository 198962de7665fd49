"""The report of a study of the paper's size: time to write, size, and time until it is usable."""

import sys
import time

from benchmarks.common import OURS, best_of, measured, scratch, table
from benchmarks.production import PRODUCTION, fill_store, write_study
from tests.support.browser import chromium, opened

SYSTEMS = PRODUCTION.systems
CANDIDATES = 1_450  # for each query; the systems then pool a little over 766,000 pairs


def until_usable(browser, file):
    """Returns the seconds to open the report and show two other systems, and its query count."""
    began = time.perf_counter()
    with opened(browser, file) as page:
        page.select_option("#second", index=SYSTEMS - 1)
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        assert page.locator(".side li").count() == 20
        return time.perf_counter() - began, page.locator("#query option").count()


if __name__ == "__main__":
    with scratch() as root, chromium() as browser:
        judgments = fill_store(write_study(root, candidates=CANDIDATES))
        print(f"{judgments:,} judgments", file=sys.stderr)
        measured([*OURS, "run"], cwd=root)  # leaves the store as a finished job would
        compare_seconds = best_of(2, [*OURS, "compare"], cwd=root).seconds
        file = root / "evalcluster-report.html"
        rows = []
        for options in ([], ["--no-text"]):
            write_seconds = best_of(2, [*OURS, "report", *options], cwd=root).seconds
            usable_seconds, queries = min(until_usable(browser, file) for _ in range(3))
            rows.append(
                [
                    " ".join(["report", *options]),
                    f"{write_seconds:.1f} s",
                    f"{write_seconds / compare_seconds:.1f}x",
                    f"{file.stat().st_size / 1e6:.1f} MB",
                    f"{usable_seconds:.2f} s",
                    str(queries),
                ]
            )
    table(["Command", "Written in", "Of compare's time", "Size", "Usable in", "Queries"], rows)
