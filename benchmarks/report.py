"""The report of a study of the paper's size: time to write, size, and time until it answers."""

import sys
import time
from datetime import UTC, datetime

import numpy as np
import polars as pl
import tomli_w

from benchmarks.common import scratch, table, timed
from benchmarks.speed import METRICS, OURS, generate
from evalcluster.store.parts import encode
from evalcluster.store.schema import JUDGMENTS
from evalcluster.store.store import area
from evalcluster.workflows.workspace import Workspace
from tests.browser import chromium, opened
from tests.studies import MODELS

SYSTEMS, QUERIES, CANDIDATES = 62, 600, 1_450  # which pool a little over 766,000 pairs
ROWS_PER_PART = 2_000


def prose(count, words, seed):
    random = np.random.default_rng(seed)
    vocabulary = pl.Series([random.bytes(3).hex()[: random.integers(2, 7)] for _ in range(20_000)])
    columns = {str(n): vocabulary.gather(random.integers(20_000, size=count)) for n in range(words)}
    return pl.DataFrame(columns).select(pl.concat_str(pl.all(), separator=" ")).to_series()


def judged_study(root):
    """Its store is filled directly, as a model judge's workers would leave it."""
    generate(root, SYSTEMS, QUERIES, CANDIDATES)
    ids = [f"doc-{number}" for number in range(300_000)]
    pl.DataFrame({"id": ids, "text": prose(len(ids), 100, 0)}).write_ndjson(root / "corpus.jsonl")
    kinds = [f"kind-{number % 4}" for number in range(QUERIES)]
    queries = pl.DataFrame({"id": range(QUERIES), "text": prose(QUERIES, 8, 1), "kind": kinds})
    queries.write_csv(root / "queries.tsv", separator="\t")
    settings = {
        "queries": "queries.tsv",
        "corpus": "corpus.jsonl",
        "runs": "runs/*",
        "metrics": METRICS,
        "systems": {f"s{n}": {"attributes": {"latency_ms": 900 - 11 * n}} for n in range(SYSTEMS)},
        "judges": {"gpt": {"provider": "openai", "model": MODELS["openai"]}},
    }
    (root / "evalcluster.toml").write_text(tomli_w.dumps(settings))
    study = Workspace(root / "evalcluster.toml")
    study.remember()
    names = ["query_id", "iteration", "doc_id", "grade"]
    grades = pl.read_csv(
        root / "qrels", separator=" ", has_header=False, new_columns=names, infer_schema=False
    )
    rows = study.texts.pool.pairs.join(grades, on=["query_id", "doc_id"], maintain_order="left")
    rows = rows.with_columns(
        id=pl.int_range(pl.len()).cast(pl.String).str.zfill(24),
        reasoning=prose(rows.height, 45, 2),
        cost_usd=0.00104,
        job=pl.lit("job"),
        judged_at=datetime.now(UTC),
    )
    rows = pl.concat([pl.DataFrame(JUDGMENTS.empty_table()), rows], how="diagonal_relaxed")
    folder = area("judgments", study.judge(None).checkpoint.name)
    for part in rows.select(JUDGMENTS.names).iter_slices(ROWS_PER_PART):
        study.store.folder.write(*encode(folder, part.to_arrow().cast(JUDGMENTS)))
    return rows.height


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
        print(f"{judged_study(root):,} judgments", file=sys.stderr)
        compared = min(timed([*OURS, "compare"], cwd=root)[0] for _ in range(3))
        rows, file = [], root / "evalcluster-report.html"
        for options in ([], ["--no-text"]):
            written = min(timed([*OURS, "report", *options], cwd=root)[0] for _ in range(3))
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
