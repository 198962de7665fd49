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

# Run in a process of its own, so that the peak memory is that of reading alone.
STREAM = """
import sys, time
from evalcluster.inputs.corpus import read_documents
from evalcluster.inputs.sources import Source
wanted = {str(n) for n in range(0, int(sys.argv[2]), 30)}
kept = read_documents([Source(sys.argv[1])], wanted).height
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) // 1024
print(f"kept {kept:,} in {time.process_time():.1f} s of CPU and {peak} MB")
"""
rng = np.random.default_rng(0)


def cpu_seconds(function, *arguments):
    """Returns the least processor time of three calls."""
    timings = []
    for _ in range(3):
        began = time.process_time()
        function(*arguments)
        timings.append(time.process_time() - began)
    return min(timings)


def write_tables(frame, stem):
    """Writes the frame in each tabular format, and returns the paths."""
    frame.write_csv(f"{stem}.csv")
    frame.write_csv(f"{stem}.tsv", separator="\t")
    frame.write_ndjson(f"{stem}.jsonl")
    frame.write_parquet(f"{stem}.parquet")
    return [f"{stem}.{extension}" for extension in ("csv", "tsv", "jsonl", "parquet")]


def passages(count, start=0):
    """Returns `count` different passages of fifty numbers each, with ids from `start` up."""
    words = rng.integers(10**4, 10**6, (2000, 50)).astype(str)
    texts = pl.Series([", ".join(row) for row in words])
    ids = pl.int_range(start, start + count, eager=True).cast(pl.String)
    return pl.DataFrame({"_id": ids, "text": ids + " " + texts[rng.integers(0, 2000, count)]})


def line_by_line(path, wanted):
    """Returns the wanted records as a plain script would read them, for comparison."""
    with path.open() as file:
        return [record for record in map(json.loads, file) if record["_id"] in wanted]


def seconds_to_read_run(path):
    return cpu_seconds(read_systems, {"s": Source(str(path))}, lambda _: 100)


def time_runs(root):
    """Prints the time to read one run in each format."""
    n = np.arange(600_000)
    run = pl.DataFrame({"qid": n // 100, "Q0": "Q0", "docid": rng.integers(0, 9e6, len(n))})
    run = run.with_columns(rank=n % 100 + 1, score=100 - n % 100 - rng.random(len(n)), x=1)
    run.write_csv(root / "s.run", separator=" ", include_header=False)
    by_query = run.group_by("qid").agg(pl.col("docid").cast(pl.String), "score").rows()
    nested = {query: dict(zip(ids, scores, strict=True)) for query, ids, scores in by_query}
    (root / "s.json").write_text(json.dumps(nested))
    print(f"A run of {len(n):,} results")
    for path in (str(root / "s.run"), str(root / "s.json"), *write_tables(run, root / "s")):
        print(f"  {path.split('.')[-1]:8}{seconds_to_read_run(path):.2f} s")


def time_corpus(root, corpus):
    """Prints the time to read one passage in thirty from each format."""
    wanted = {str(n) for n in range(0, corpus.height, 30)}
    print(f"A corpus of {corpus.height:,} passages, of which {len(wanted):,} are wanted")
    for path in write_tables(corpus, root / "c"):
        seconds = cpu_seconds(read_documents, [Source(path)], wanted)
        print(f"  {path.split('.')[-1]:8}{seconds:.2f} s")
    print(f"  json.loads on each line {cpu_seconds(line_by_line, root / 'c.jsonl', wanted):.2f} s")


def time_log(root, corpus):
    """Prints the time to read a RAG log made of the corpus's first passages."""
    log = corpus.head(60_000).group_by(query=pl.int_range(60_000) // 100).agg(contexts="text")
    log = log.with_columns(query="why " + pl.col("query").cast(pl.String))
    log.write_ndjson(root / "l.jsonl")
    seconds = seconds_to_read_run(root / "l.jsonl")
    print(f"A RAG log of 600 queries with 100 passages each: {seconds:.2f} s")


def time_streaming(root, count):
    """Prints the time and the memory to stream a corpus of `count` passages."""
    with (root / "large.jsonl").open("wb") as file:
        for start in range(0, count, 300_000):
            passages(min(300_000, count - start), start).write_ndjson(file)
    summary = measured([sys.executable, "-c", STREAM, root / "large.jsonl", count]).printed
    print(f"{count:,} passages in JSON Lines: {summary}", end="")


if __name__ == "__main__":
    with scratch() as root:
        time_runs(root)
        corpus = passages(300_000)
        time_corpus(root, corpus)
        time_log(root, corpus)
        time_streaming(root, int(sys.argv[1]) if sys.argv[1:] else 900_000)
