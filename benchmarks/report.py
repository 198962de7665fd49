"""The report of a study of the paper's size: time to write, size, and time until it answers."""

import sys
import time

from benchmarks.common import OURS, best_of, measured, scratch, table
from benchmarks.production import PRODUCTION, fill_store, write_study
from tests.support.browser import chromium, opened

SYSTEMS, CANDIDATES = PRODUCTION[0], 1_450  # which pool a little over 766,000 pairs


def until_usable(browser, file):
    """From opening it until another two systems are painted side by side."""
    began = time.perf_counter()
    with opened(browser, file) as page:
        page.select_option("#second", index=SYSTEMS - 1)
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        assert page.locator(".side li").count() == 20
        return time.perf_counter() - began, page.locator("#query option").count()


if __name__ == "__main__":
    with scratch() as root, chromium() as browser:
        print(
            f"{fill_store(write_study(root, candidates=CANDIDATES)):,} judgments", file=sys.stderr
        )
        measured([*OURS, "run"], cwd=root)  # as the job that bought them ends
        compared = best_of(2, [*OURS, "compare"], cwd=root).seconds
        rows, file = [], root / "evalcluster-report.html"
        for options in ([], ["--no-text"]):
            written = best_of(2, [*OURS, "report", *options], cwd=root).seconds
            usable, queries = min(until_usable(browser, file) for _ in range(3))
            rows.append(
                [
                    " ".join(["report", *options]),
                    f"{written:.1f} s",
                    f"{written / compared:.1f}x",
                    f"{file.stat().st_size / 1e6:.1f} MB",
                    f"{usable:.2f} s",
                    str(queries),
                ]
            )
    table(["Command", "Written in", "Of compare's time", "Size", "Usable in", "Queries"], rows)
