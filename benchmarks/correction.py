"""The error and the intervals of `migrate` and `calibrate`, on published label sets."""

from benchmarks.common import scratch, table
from tests.support.collections import correction_figures

SEEDS = 1_000
# The collection, the label set to correct, the one to correct it to, and the queries sampled.
CASES = [
    ("dl21", "gpt-4.pool10", "gpt-4o.pool10", 10),
    ("dl19", "gpt-4o.umbrela", "human", 20),
    ("dl21", "gpt-4o.umbrela", "human", 20),
    ("dl21", "gpt-4o.umbrela", "human", 10),
    ("dl21", "claude-3-opus.pool10", "human", 20),
    ("dl19", "llama3.2.umbrela", "gpt-4.graded", 10),
]

if __name__ == "__main__":
    rows = []
    for case in CASES:
        with scratch() as folder:
            figures = correction_figures(folder, *case, SEEDS)
        errors = [f"{figures[name]:.4f}" for name in ("uncorrected", "error")]
        covered = [f"{figures[name]:.1%}" for name in ("coverage", "differences")]
        rows.append([*map(str, case), *errors, *covered, f"{figures['width']:.2f}"])
    header = ["Data", "From", "To", "Queries", "Uncorrected", "Corrected"]
    table([*header, "Scores covered", "Differences covered", "Width"], rows, left=3)
