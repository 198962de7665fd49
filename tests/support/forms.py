"""Writes records in the formats that teams have them in, and reads them back."""

import bz2
import csv
import gzip
import io
import json
import lzma

import polars as pl
import pyarrow as pa

from evalcluster.inputs.runs import read_systems
from evalcluster.inputs.sources import Source

PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}
# What editors and other systems do to a text file, none of which should change how it is read.
WAYS_TO_SAVE = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \t\n"),
    "no last newline": str.rstrip,
}
MTEB_PREDICTIONS = {
    "mteb_model_meta": {},
    "en": {"dev": {"q": {"x": 1}}, "test": {"q": {"a": 2, "b": 1}}},
}


def delimited(records, separator=",", **dialect):
    """Returns records as CSV with a header."""
    file = io.StringIO()
    writer = csv.DictWriter(file, list(records[0]), delimiter=separator, **dialect)
    writer.writeheader()
    writer.writerows(records)
    return file.getvalue()


def write(path, content):
    """Writes text and bytes as they are, and anything else in the format of the name's ending."""
    *_, kind, packing = ["", *path.name.split(".")]
    kind = kind if packing in PACKERS else packing
    if isinstance(content, str | bytes):
        data = content
    elif kind == "parquet":
        pl.DataFrame(content).write_parquet(file := io.BytesIO())
        data = file.getvalue()
    elif kind == "json":
        data = json.dumps(content)
    elif kind == "jsonl":
        data = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in content)
    elif kind in ("csv", "tsv"):
        data = delimited(content, "\t" if kind == "tsv" else ",")
    else:
        raise ValueError(f"Add a way to write records as .{kind} to this function.")
    data = data if isinstance(data, bytes) else data.encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(PACKERS.get(packing, bytes)(data))
    return path


def source(path, content, **settings):
    """Writes a file, and returns it as a study with these `[files]` settings would name it."""
    return Source(str(write(path, content)), path.name, settings)


def ranked_results(path, content, by_id=True, **settings):
    """Writes a run, and returns each result's id or text as it is read, best first."""
    files = {"s": source(path, content, **settings)}
    (run,) = read_systems(files, lambda _: None, by_id=by_id).values()
    texts = {} if run.documents is None else dict(run.documents.select("id", "text").rows())
    return [texts.get(doc_id, doc_id) for doc_id in run.results["doc_id"]]
