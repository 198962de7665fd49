"""The formats that inputs come in: one module for each, and the table that says which to use.

To add a format, write a module here with a function `read(source, shape)`, as parquet.py does,
and add its ending to `FORMATS`.
"""

from typing import NamedTuple


class FileFormat(NamedTuple):
    """How files with some ending are read."""

    # The module of this package that has `read`. It is named and not imported, because commands
    # that read no table use this list too, and should not wait for Polars to load.
    reader: str
    unit: str = "line"  # what a message counts to say where a fault is: "run.csv, line 7"
    # Whether files with this ending count as data when a folder is given as a corpus or as runs.
    is_table: bool = True


# Text is told apart by its content more than by its name, so one reader serves all of it.
TEXT = FileFormat("text")

# By ending. A file with any other ending is read as `TEXT`.
FORMATS = {
    "csv": TEXT,
    "tsv": TEXT,
    "jsonl": TEXT,
    "ndjson": TEXT,
    "json": FileFormat("text", unit="entry"),
    "xml": FileFormat("text", unit="entry", is_table=False),
    "parquet": FileFormat("parquet", unit="row"),
    "pq": FileFormat("parquet", unit="row"),
    "lz4": FileFormat("ranx", is_table=False),
}

TABLE_ENDINGS = tuple(ending for ending, format in FORMATS.items() if format.is_table)
