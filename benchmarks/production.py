"""A generated study at production scale, or some times that, with its judgments in a store."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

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

METRICS = ["nDCG@10", "P@10", "R@100", "AP@100", "RR@100"]
SCORE = ["score", "--json", *(word for metric in METRICS for word in ("-m", metric))]
PRODUCTION = 62, 600, 300_000  # systems, queries and documents
TEN_TIMES = 62, 6_000, 9_000_000
CANDIDATES = 2_000  # for a query; they pool a million pairs


def write_runs(root, size=PRODUCTION, candidates=CANDIDATES):
    """Runs of depth 100 that overlap as real ones do, and labels for what they could retrieve.

    One more system, which retrieves a fifth of its results alone, goes to spare.run.
    """
    (systems, queries, documents), random = size, np.random.default_rng(0)
    ids = np.stack([random.choice(documents, candidates + 20, False) for _ in range(queries)])
    merit = random.standard_normal(ids.shape, np.float32)

    def write(path, ids, **columns):
        query = np.repeat(np.arange(queries), ids.shape[1])
        frame = pl.DataFrame({"q": query, "i": 0, "d": ids.ravel(), **columns})
        frame = frame.with_columns(d=pl.format("doc-{}", "d"))
        frame.write_csv(path, separator=" ", include_header=False, float_precision=6)

    (root / "runs").mkdir(parents=True)
    grades = np.digitize(merit[:, :candidates], [1, 2]).ravel()
    write(root / "qrels", ids[:, :candidates], grade=grades)
    for system in range(systems + 1):
        scores = merit + (2 + system / systems) * random.standard_normal(ids.shape, np.float32)
        scores[:, candidates:] += 100 if system == systems else -100
        top = np.argpartition(-scores, 100)[:, :100]
        top = np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1)), 1)
        own, kept = (np.take_along_axis(values, top, 1) for values in (ids, scores))
        path = root / ("spare.run" if system == systems else f"runs/s{system}.run")
        ranks = np.tile(np.arange(1, 101), queries)
        write(path, own, rank=ranks, score=kept.ravel(), tag="tag")
    return [root / "qrels", *sorted(root.glob("runs/*"))]


def prose(count, words, seed):
    """Different texts of made-up words and a few numbers, five letters to a word."""
    random = np.random.default_rng(seed)
    letters = random.integers(97, 123, (20_000, 8), np.uint8)
    vocabulary = [bytes(row[: random.integers(2, 9)]).decode() for row in letters]
    vocabulary[::50] = map(str, range(1600, 2000))
    phrases = pl.Series([" ".join(row) for row in np.array(vocabulary).reshape(-1, 4)] * 4)
    columns = [phrases.gather(random.integers(20_000, size=count)) for _ in range(words // 4)]
    return pl.select(pl.concat_str(columns, separator=" ")).to_series()


def write_study(root, size=PRODUCTION, candidates=CANDIDATES, judge=None, **settings):
    """Any of the corpus's passages may be retrieved."""
    systems, queries, documents = size
    write_runs(root, size, candidates)
    with (root / "corpus.jsonl").open("wb") as file:
        for start in range(0, documents, 300_000):
            count = min(300_000, documents - start)
            ids = pl.format("doc-{}", pl.int_range(start, start + count))
            pl.select(id=ids, text=prose(count, 60, start)).write_ndjson(file)
    kinds = [f"kind-{number % 4}" for number in range(queries)]
    asked = pl.DataFrame({"id": range(queries), "text": prose(queries, 8, 1), "kind": kinds})
    asked.write_csv(root / "queries.tsv", separator="\t")
    attributes = ({"latency_ms": 900 - 11 * n, "family": f"f{n % 6}"} for n in range(systems))
    study = {
        "name": "production",
        "queries": "queries.tsv",
        "corpus": "corpus.jsonl",
        "runs": "runs/*",
        "metrics": METRICS,
        "systems": {f"s{n}": {"attributes": own} for n, own in enumerate(attributes)},
        "judge": "gpt",
        "judges": {"gpt": judge or {"provider": "openai", "model": MODELS["openai"]}},
    }
    (root / "evalcluster.toml").write_text(tomli_w.dumps(study | settings))
    return root / "evalcluster.toml"


def fill_store(file, rows_per_part=3_500):
    """Writes the labels as a model judge's workers would, at 1,000 calls a second each."""
    study = Workspace(StudyConfig.load(file), keep_texts=True)
    study.pool_source.save_to_store()
    judge, pairs = study.judge(None), study.pool(PoolNeed.TEXTS).pairs
    study.records.save_pin(judge.pin_key, judge.pin.to_json())
    study.store.define(judge.checkpoint.name, judge.checkpoint.definition)
    schema = dict.fromkeys(("query_id", "iteration", "doc_id"), pl.String) | {"grade": pl.Int8}
    grades = pl.read_csv(file.parent / "qrels", separator=" ", has_header=False, schema=schema)
    rows = pairs.join(grades, on=["query_id", "doc_id"], maintain_order="left").with_row_index()
    folder, reasons = area("judgments", judge.checkpoint.name), prose(100_000, 44, 2)
    rows = rows.with_columns(
        id=pl.col("index").cast(pl.String).str.zfill(24),
        reasoning=reasons.gather(rows["index"] % len(reasons)),
        cost_usd=0.00104,
        job=pl.lit("job"),
        judged_at=datetime.now(UTC),
    )
    rows = pl.concat([pl.DataFrame(JUDGMENTS.empty_table()), rows], how="diagonal_relaxed")

    def write(part):
        study.store.folder.write(*encode(folder, part.to_arrow().cast(JUDGMENTS)))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, rows.select(JUDGMENTS.names).iter_slices(rows_per_part)))
    return rows.height
