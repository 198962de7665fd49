"""CPU time to read each form of a run and of a corpus, and the memory that a corpus takes.

`python -m benchmarks.reading 9000000` streams a corpus of that many passages.
"""

import json
import sys
import time

import numpy as np
import polars as pl

from benchmarks.common import measured, scratch
from evalcluster.inputs.corpus import read_documents
from evalcluster.inputs.runs import read_systems
from evalcluster.inputs.sources import Source

STREAM = """
import sys, time
from evalcluster.inputs.corpus import read_documents
from evalcluster.inputs.sources import Source
wanted = {str(n) for n in range(0, int(sys.argv[2]), 30)}
kept = read_documents([Source(sys.argv[1])], wanted).height
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) // 1024
print(f"kept {kept:,} in {time.process_time():.1f} s of CPU and {peak} MB")
"""
draw = np.random.default_rng(0)


def cpu(work, *arguments):
    spans = []
    for _ in range(3):
        began = time.process_time()
        work(*arguments)
        spans.append(time.process_time() - began)
    return min(spans)


def tables(frame, stem):
    yield frame.write_csv(f"{stem}.csv") or f"{stem}.csv"
    yield frame.write_csv(f"{stem}.tsv", separator="\t") or f"{stem}.tsv"
    yield frame.write_ndjson(f"{stem}.jsonl") or f"{stem}.jsonl"
    yield frame.write_parquet(f"{stem}.parquet") or f"{stem}.parquet"


def passages(count, start=0):
    words = draw.integers(10**4, 10**6, (2000, 50)).astype(str)
    texts = pl.Series([", ".join(row) for row in words])
    ids = pl.int_range(start, start + count, eager=True).cast(pl.String)
    return pl.DataFrame({"_id": ids, "text": ids + " " + texts[draw.integers(0, 2000, count)]})


def line_by_line(path, wanted):
    with path.open() as file:
        return [record for record in map(json.loads, file) if record["_id"] in wanted]


if __name__ == "__main__":
    with scratch() as root:
        n = np.arange(600_000)
        run = pl.DataFrame({"qid": n // 100, "Q0": "Q0", "docid": draw.integers(0, 9e6, len(n))})
        run = run.with_columns(rank=n % 100 + 1, score=100 - n % 100 - draw.random(len(n)), x=1)
        run.write_csv(root / "s.run", separator=" ", include_header=False)
        lists = run.group_by("qid").agg(pl.col("docid").cast(pl.String), "score").rows()
        nested = {query: dict(zip(*both, strict=True)) for query, *both in lists}
        (root / "s.json").write_text(json.dumps(nested))
        print(f"A run of {len(n):,} results")
        for path in (str(root / "s.run"), str(root / "s.json"), *tables(run, root / "s")):
            seconds = cpu(read_systems, {"s": Source(path)}, lambda _: 100)
            print(f"  {path.split('.')[-1]:8}{seconds:.2f} s")

        corpus, wanted = passages(300_000), {str(n) for n in range(0, 300_000, 30)}
        print(f"A corpus of {corpus.height:,} passages, of which {len(wanted):,} are wanted")
        for path in tables(corpus, root / "c"):
            print(f"  {path.split('.')[-1]:8}{cpu(read_documents, [Source(path)], wanted):.2f} s")
        print(f"  json.loads on each line {cpu(line_by_line, root / 'c.jsonl', wanted):.2f} s")

        log = corpus.head(60_000).group_by(query=pl.int_range(60_000) // 100).agg(contexts="text")
        log.with_columns(query="why " + pl.col("query").cast(pl.String)).write_ndjson(
            root / "l.jsonl"
        )
        seconds = cpu(read_systems, {"s": Source(str(root / "l.jsonl"))}, lambda _: 100)
        print(f"A RAG log of 600 queries with 100 passages each: {seconds:.2f} s")

        count = int(sys.argv[1]) if sys.argv[1:] else 900_000
        with (root / "large.jsonl").open("wb") as file:
            for start in range(0, count, 300_000):
                passages(min(300_000, count - start), start).write_ndjson(file)
        said = measured([sys.executable, "-c", STREAM, root / "large.jsonl", count]).printed
        print(f"{count:,} passages in JSON Lines: {said}", end="")
