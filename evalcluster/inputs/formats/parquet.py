"""Reads Parquet files. To read another format of tables, start from a copy of this module."""

import io
from itertools import chain
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from evalcluster.errors import SetupError
from evalcluster.inputs import files
from evalcluster.inputs.cells import Frames, from_batches
from evalcluster.inputs.columns import Shape
from evalcluster.inputs.roles import require_columns
from evalcluster.inputs.sources import Source

_ROWS_AT_ONCE = 20_000


def read(source: Source, shape: Shape) -> Frames:
    """Yields the file's rows. `from_batches` finds each role's column, and checks its cells."""
    return from_batches(_batches(source, shape), source, shape)


def _batches(source: Source, shape: Shape) -> Frames:
    """Yields the rows under the file's own column names. Columns with no role are not read."""
    with files.open_file(source.location) as file:
        try:
            # Parquet compresses its own pages, but the file may be compressed too: run.parquet.gz
            has_outer_compression = not source.location.lower().endswith(source.ending)
            data = files.decompress(file, source.location) if has_outer_compression else file
            table = pq.ParquetFile(data)
            names = table.schema_arrow.names
            file_size = data.seek(0, io.SEEK_END)
            files.check_compression_ratio(source.location, _size_when_read(table), file_size)
            role_columns = require_columns(names, shape, source, source.shown)
            wanted = None if shape.has_tags else list(dict.fromkeys(chain(*role_columns.values())))
            for batch in table.iter_batches(_ROWS_AT_ONCE, columns=wanted):
                yield pl.DataFrame(batch)
        except (pa.ArrowException, pl.exceptions.PolarsError, UnicodeError) as error:
            raise SetupError(f"{source.shown}: not valid Parquet ({error}).") from None


def _size_when_read(table: Any) -> int:
    """Returns about how many bytes the rows take in memory.

    A file can hold any number of equal rows in a few bytes, so 8 bytes are added for each row.
    """
    metadata = table.metadata
    groups = (metadata.row_group(number) for number in range(metadata.num_row_groups))
    return int(sum(group.total_byte_size for group in groups) + 8 * metadata.num_rows)
