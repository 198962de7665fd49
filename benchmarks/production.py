"""A generated study at production scale, or some times that, with its judgments in a store."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import polars as pl
import tomli_w

from evalcluster.store.parts import encode
from evalcluster.store.schema import JUDGMENTS
from evalcluster.store.store import area
from evalcluster.workspace.config import StudyConfig
from evalcluster.workspace.pool_source import PoolNeed
from evalcluster.workspace.workspace import Workspace
from tests.support.studies import MODELS


class Size(NamedTuple):
    """The size of a generated study."""

    systems: int
    queries: int
    documents: int


METRICS = ["nDCG@10", "P@10", "R@100", "AP@100", "RR@100"]
SCORE = ["score", "--json", *(word for metric in METRICS for word in ("-m", metric))]
PRODUCTION = Size(systems=62, queries=600, documents=300_000)
TEN_TIMES = Size(systems=62, queries=6_000, documents=9_000_000)
# The documents that a query's results come from. At production scale, a million pairs are pooled.
CANDIDATES = 2_000


def write_runs(root, size=PRODUCTION, candidates=CANDIDATES):
    """Writes runs of depth 100 that overlap as real ones do, and labels for their candidates.

    Returns the labels' path, then the runs'. One more system, a fifth of whose results no other
    retrieves, goes to spare.run.
    """
    systems, queries, documents = size
    rng = np.random.default_rng(0)
    ids = np.stack([rng.choice(documents, candidates + 20, replace=False) for _ in range(queries)])
    relevance = rng.standard_normal(ids.shape, np.float32)

    def write(path, ids, **columns):
        query = np.repeat(np.arange(queries), ids.shape[1])
        frame = pl.DataFrame({"q": query, "i": 0, "d": ids.ravel(), **columns})
        frame = frame.with_columns(d=pl.format("doc-{}", "d"))
        frame.write_csv(path, separator=" ", include_header=False, float_precision=6)

    (root / "runs").mkdir(parents=True)
    grades = np.digitize(relevance[:, :candidates], [1, 2]).ravel()
    write(root / "qrels", ids[:, :candidates], grade=grades)
    for system in range(systems + 1):
        is_spare = system == systems
        scores = relevance + (2 + system / systems) * rng.standard_normal(ids.shape, np.float32)
        # The last 20 documents are in the spare system's results, and in no other's.
        scores[:, candidates:] += 100 if is_spare else -100
        top = np.argpartition(-scores, 100)[:, :100]
        top = np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1)), 1)
        top_ids = np.take_along_axis(ids, top, 1)
        top_scores = np.take_along_axis(scores, top, 1)
        path = root / ("spare.run" if is_spare else f"runs/s{system}.run")
        ranks = np.tile(np.arange(1, 101), queries)
        write(path, top_ids, rank=ranks, score=top_scores.ravel(), tag="tag")
    return [root / "qrels", *sorted(root.glob("runs/*"))]


def prose(count, words, seed):
    """Returns `count` different texts of made-up words and a few numbers, five letters a word."""
    rng = np.random.default_rng(seed)
    letters = rng.integers(97, 123, (20_000, 8), np.uint8)
    vocabulary = [bytes(row[: rng.integers(2, 9)]).decode() for row in letters]
    vocabulary[::50] = map(str, range(1600, 2000))
    phrases = pl.Series([" ".join(row) for row in np.array(vocabulary).reshape(-1, 4)] * 4)
    columns = [phrases.gather(rng.integers(20_000, size=count)) for _ in range(words // 4)]
    return pl.select(pl.concat_str(columns, separator=" ")).to_series()


def write_study(root, size=PRODUCTION, candidates=CANDIDATES, judge=None, **settings):
    """Writes a study with its runs, corpus and queries, and returns the study file's path.

    Any of the corpus's passages may be retrieved.
    """
    systems, queries, documents = size
    write_runs(root, size, candidates)
    with (root / "corpus.jsonl").open("wb") as file:
        for start in range(0, documents, 300_000):
            count = min(300_000, documents - start)
            ids = pl.format("doc-{}", pl.int_range(start, start + count))
            pl.select(id=ids, text=prose(count, 60, start)).write_ndjson(file)
    kinds = [f"kind-{number % 4}" for number in range(queries)]
    query_table = pl.DataFrame({"id": range(queries), "text": prose(queries, 8, 1), "kind": kinds})
    query_table.write_csv(root / "queries.tsv", separator="\t")
    attributes = ({"latency_ms": 900 - 11 * n, "family": f"f{n % 6}"} for n in range(systems))
    study = {
        "name": "production",
        "queries": "queries.tsv",
        "corpus": "corpus.jsonl",
        "runs": "runs/*",
        "metrics": METRICS,
        "systems": {f"s{n}": {"attributes": values} for n, values in enumerate(attributes)},
        "judge": "gpt",
        "judges": {"gpt": judge or {"provider": "openai", "model": MODELS["openai"]}},
    }
    (root / "evalcluster.toml").write_text(tomli_w.dumps(study | settings))
    return root / "evalcluster.toml"


def fill_store(file, rows_per_part=3_500):
    """Stores the labels as the study's judgments, and returns how many there are.

    The default part is as large as a worker's at 1,000 calls a second.
    """
    workspace = Workspace(StudyConfig.load(file), keep_texts=True)
    workspace.pool_source.save_to_store()
    judge = workspace.judge(None)
    pairs = workspace.pool(PoolNeed.TEXTS).pairs
    workspace.records.save_pin(judge.pin_key, judge.pin.to_json())
    workspace.store.define(judge.checkpoint.name, judge.checkpoint.definition)
    schema = dict.fromkeys(("query_id", "iteration", "doc_id"), pl.String) | {"grade": pl.Int8}
    grades = pl.read_csv(file.parent / "qrels", separator=" ", has_header=False, schema=schema)
    rows = pairs.join(grades, on=["query_id", "doc_id"], maintain_order="left").with_row_index()
    folder = area("judgments", judge.checkpoint.name)
    reasons = prose(100_000, 44, 2)
    rows = rows.with_columns(
        id=pl.col("index").cast(pl.String).str.zfill(24),
        reasoning=reasons.gather(rows["index"] % len(reasons)),
        cost_usd=0.00104,
        job=pl.lit("job"),
        judged_at=datetime.now(UTC),
    )
    rows = pl.concat([pl.DataFrame(JUDGMENTS.empty_table()), rows], how="diagonal_relaxed")

    def write(part):
        workspace.store.folder.write(*encode(folder, part.to_arrow().cast(JUDGMENTS)))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, rows.select(JUDGMENTS.names).iter_slices(rows_per_part)))
    return rows.height
