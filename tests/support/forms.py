"""Records written in the forms that teams have them in."""

import bz2
import csv
import gzip
import io
import json
import lzma

import polars as pl
import pyarrow as pa

PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


def delimited(records, separator=",", **dialect):
    file = io.StringIO()
    writer = csv.DictWriter(file, list(records[0]), delimiter=separator, **dialect)
    writer.writeheader()
    writer.writerows(records)
    return file.getvalue()


def write(path, content):
    """Text and bytes as they are; anything else in the format that the name's ending says."""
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
    else:
        data = delimited(content, "\t" if kind == "tsv" else ",")
    data = data if isinstance(data, bytes) else data.encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(PACKERS.get(packing, bytes)(data))
    return path
