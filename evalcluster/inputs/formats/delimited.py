"""Reads the rows of CSV and TSV files, as programs and spreadsheets write them.

A file is read in one of two ways. In plain TSV a line is a row, and a quote is part of the text.
In CSV, and in TSV from a spreadsheet, a cell in quotes may hold separators and line ends.
"""

from dataclasses import dataclass
from itertools import chain

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs import columns
from evalcluster.inputs.cells import Frames, select_roles
from evalcluster.inputs.columns import Shape
from evalcluster.inputs.files import MAX_LINE_BYTES, Blocks, pad_for_polars
from evalcluster.inputs.formats.csv_rows import RowSplitter
from evalcluster.inputs.formats.headers import MAX_COLUMNS, Header
from evalcluster.inputs.roles import column_index, require_columns
from evalcluster.inputs.sources import Source, refuse_rows

_QUOTED_CELL = r'"(?:[^"]|"")*"'
_MAX_CELLS = 10 * MAX_COLUMNS  # in a row, counting empty ones at its end
_MAX_STRICT_COLUMNS = 199  # for more, the pattern of a strict row would grow too large
_SEPARATOR_NAMES = {"\t": "tabs", ",": "commas", ";": "semicolons"}


def read(source: Source, blocks: Blocks, header: Header, shape: Shape) -> Frames:
    """Yields the rows below the header, as strings, with a column for each role."""
    names = list(header.names)
    while header.separator == "\t" and len(names) > 1 and not names[-1]:
        names.pop()
    role_columns = require_columns(names, shape, source, source.at(max(header.line, 1)))
    ends_with_text = [names[-1]] in (role_columns.get("text"), role_columns.get("query"))
    parser = _TableParser(source, names, header.separator, header.padded, ends_with_text)

    _, first_block = next(blocks)
    *header_lines, first_block = first_block.split(b"\n", header.line)
    blocks = chain([(header.line + 1, first_block)], blocks)
    if header.separator != "\t":
        is_quoted = True
    elif source.settings.get("quoted") is not None:
        is_quoted = source.settings["quoted"]
    elif header_lines and header_lines[-1].startswith(b'"'):
        is_quoted = True
    else:
        is_quoted = parser.needs_quoting(first_block.decode())

    unique_names = [
        f"{name} ({index + 1})" if name in names[:index] else name
        for index, name in enumerate(names)
    ]
    unnamed = [unique for unique, name in zip(unique_names, names, strict=True) if not name]
    for cells in parser.read_quoted(blocks) if is_quoted else parser.read_plain(blocks):
        cells = cells.filter(pl.any_horizontal(pl.exclude("line").str.contains(r"\S")))
        lines = cells.drop_in_place("line")
        cells.columns = unique_names
        yield select_roles(cells.drop(unnamed), lines, role_columns, shape)


@dataclass(frozen=True)
class _TableParser:
    """Splits blocks into frames with `line` and a column for each name, called "0", "1", ..."""

    source: Source
    names: list[str]
    separator: str
    padded: bool
    ends_with_text: bool  # if so, further tabs in a plain line are part of its last cell

    @property
    def _keys(self) -> list[str]:
        return [str(index) for index in range(len(self.names))]

    def needs_quoting(self, block: str) -> bool:
        """Returns whether a TSV file has cells in quotes that hold tabs or line ends."""
        spanning_cell = r'(?m)(?:^|\t)"(?:[^"\t\n]|"")*[\t\n](?:[^"]|"")*"(?:\t|$)'
        if '"' not in block or not pl.Series([block]).str.contains(spanning_cell).item():
            return False
        rows = self._split_at_tabs(1, block.encode())
        # Where both readings fit, a line is a row, unless that would split a quoted cell.
        unclosed = [pl.col(key).str.contains(r'^"(?:[^"]|"")*$') for key in self._keys[:-1]]
        splits_a_cell = any(rows.select(test.any()).item() for test in unclosed)
        if splits_a_cell and self._strict_length(block) == len(block):
            return True
        return bool(rows.select(self._has_wrong_width.any()).item())

    def read_plain(self, blocks: Blocks) -> Frames:
        """Reads TSV in which a line is a row, whatever quotes it holds."""
        for first_line, block in blocks:
            rows = self._split_at_tabs(first_line, block)
            refuse_rows(
                rows,
                self._has_wrong_width,
                self.source,
                lambda row: self._describe_width(row["row"].count("\t") + 1),
            )
            if b'"' in block:
                rows = rows.with_columns(map(self._unquoted, self._keys))
            yield rows.drop("row")

    def _split_at_tabs(self, first_line: int, block: bytes) -> pl.DataFrame:
        """Returns each line that is neither blank nor a comment, as `row` and as cells."""
        block, padding = pad_for_polars(block)
        lines = pl.read_lines(block, name="row")[padding:].with_row_index("line", first_line)
        row = pl.col("row")
        is_comment = row.str.starts_with("#") & ~row.str.contains("\t", literal=True)
        cells = row.str.splitn("\t", len(self.names)).struct.rename_fields(self._keys)
        rows = lines.filter(row.str.contains(r"\S") & ~is_comment)
        rows = rows.with_columns(cells.struct.unnest())
        # Spreadsheets add empty columns at the end.
        return rows.with_columns(pl.col(self._keys[-1]).str.strip_chars_end("\t"))

    @property
    def _has_wrong_width(self) -> pl.Expr:
        last = pl.col(self._keys[-1])
        if self.ends_with_text:
            return last.is_null()
        return last.is_null() | last.str.contains("\t", literal=True)

    def _unquoted(self, key: str) -> pl.Expr:
        """Returns a column of plain TSV without the quotes that a spreadsheet put around cells.

        A spreadsheet quotes every cell, ids included, or else only those that hold a quote or a
        separator. Any other quote is the user's own, as in the query `"exact phrase"`.
        """
        cell = pl.col(key)
        inner = cell.str.strip_prefix('"').str.strip_suffix('"')
        id_index = column_index(self.names, (*columns.QUERY_ID, *columns.DOC_ID, "id")) or 0
        is_id_quoted = pl.col(self._keys[id_index]).str.starts_with('"')
        was_quoted = cell.str.contains(f"^{_QUOTED_CELL}$") & (
            is_id_quoted | inner.str.contains('["\t,;]')
        )
        return pl.when(was_quoted).then(inner.str.replace_all('""', '"')).otherwise(cell).alias(key)

    def read_quoted(self, blocks: Blocks) -> Frames:
        """Reads CSV. In each block, Polars takes the rows up to the first that is not strict CSV.

        Polars is much faster than `RowSplitter`, but would misread such a row without a word.
        """
        unfinished = ""  # a row with a quote that the last block left open
        for first_line, data in blocks:
            line = first_line - unfinished.count("\n")
            block = unfinished + data.decode()
            end = self._strict_length(block)
            if end:
                yield self._read_strict(line, block[:end])
            line += block.count("\n", 0, end)
            rows, line, unfinished = self._read_loose(line, block[end:])
            yield rows
            if len(unfinished) > MAX_LINE_BYTES:
                break
        if unfinished:
            raise SetupError(
                f"{self.source.at(line)}: a quote opens here and does not close within the "
                'file, or the limit of 32 MB. Close it, and write a quote in a text as "".'
            )

    def _strict_length(self, block: str) -> int:
        """Returns the length of the first rows that have the right width and no stray quote."""
        if self.padded or not 1 < len(self.names) <= _MAX_STRICT_COLUMNS:
            return 0
        cell = rf'(?:{_QUOTED_CELL}|[^"{self.separator}\n]*)'
        rows = rf"^(?:{cell}(?:{self.separator}{cell}){{{len(self.names) - 1}}}\n)*"
        return int(pl.Series([block]).str.extract(rows, 0).str.len_chars().item())

    def _read_strict(self, first_line: int, block: str) -> pl.DataFrame:
        rows = pl.read_csv(
            f"{self.separator.join(self._keys)}\n{block}".encode(),
            separator=self.separator,
            infer_schema=False,
        )
        line = pl.int_range(first_line, first_line + rows.height)
        if rows.height != block.count("\n"):
            ends_in_cells = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
            line += ends_in_cells.cum_sum() - ends_in_cells
        return rows.with_columns(line=line)

    def _read_loose(self, line: int, block: str) -> tuple[pl.DataFrame, int, str]:
        """Returns the whole rows, and the line and text of a last row whose quote is still open."""
        splitter = RowSplitter(self.separator, padded=self.padded)
        width = len(self.names)
        rows = []
        start = 0
        while start < len(block):
            cells, end = splitter.split(block, start, _MAX_CELLS)
            if len(cells) > _MAX_CELLS:
                raise SetupError(f"{self.source.at(line)}: {self._describe_width(len(cells))}")
            if end > len(block):
                break
            if "".join(cells).strip():
                if len(cells) < width or "".join(cells[width:]).strip():
                    raise SetupError(f"{self.source.at(line)}: {self._describe_width(len(cells))}")
                rows.append([*cells[:width], line])
            line += block.count("\n", start, end)
            start = end
        schema = {**dict.fromkeys(self._keys, pl.String), "line": pl.UInt32}
        return pl.DataFrame(rows, schema, orient="row"), line, block[start:]

    def _describe_width(self, width: int) -> str:
        """Returns the message for a row with the wrong number of cells."""
        separators = _SEPARATOR_NAMES[self.separator]
        if self.separator == "\t":
            remedy = (
                "Save the file as tab-separated, or end the name of a CSV in .csv. If cells in "
                f"quotes span lines, {self.source.how_to_set('quoted = true')}"
            )
        else:
            remedy = f"Put quotes around a cell that holds {separators} or line ends"
        return (
            f"expected {len(self.names)} fields separated by {separators} "
            f"({' '.join(self.names)[:200]}), found {width}. {remedy}."
        )
