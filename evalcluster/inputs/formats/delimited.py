"""CSV and TSV, as programs and spreadsheets write them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs import columns
from evalcluster.inputs.cells import named
from evalcluster.inputs.columns import Shape
from evalcluster.inputs.files import MAX_LINE_BYTES, Blocks, unmistakable
from evalcluster.inputs.sources import Source, refuse

Head = list[tuple[int, str]]
_MAX_COLUMNS = 2000
_QUOTED = r'"(?:[^"]|"")*"'


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    line: int = 0  # the last one that is not data
    padded: bool = False  # a space follows each separator


def head_of(block: str) -> Head:
    """The first lines that are not blank, with their numbers."""
    found = islice(re.compile(r"([^\n]*)\n?").finditer(block, 0, 1 << 20), 1000)
    lines = enumerate((line[1] for line in found), 1)
    return list(islice(((n, line) for n, line in lines if line.strip()), columns.HEADER_WITHIN))


def _cells(line: str, separator: str) -> list[str]:
    reader = csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(reader)]


def _separator(line: str, source: Source) -> str:
    if "\t" in line or source.ending != "csv":
        return "\t"
    return max(",;", key=lambda separator: len(_cells(line, separator)))


def find_header(head: Head, source: Source, shape: Shape) -> Header | None:
    """None where the file starts with data. A header whose names are unknown is an error."""
    separator = _separator(head[0][1], source)
    if given := source.settings.get("header"):
        return Header(list(given), separator)
    candidates, is_csv = [], source.ending == "csv"
    has_tabs = not is_csv and 2 * sum("\t" in line for _, line in head) > len(head)
    for number, line in head:
        for mark in "\t" if has_tabs or "\t" in line else ",;":
            names = _cells(line, mark)[:_MAX_COLUMNS]
            if not (source.settings or columns.may_name(names, shape)):
                continue
            padded = len(names) > 1 and line.count(mark + " ") >= len(names) - 1
            header = Header(names, mark if len(names) > 1 else separator, number, padded)
            places = columns.place(names, shape, source.settings)
            found = sum(map(bool, places.values()))
            if found > 1 and not columns.lacking(places, shape):
                return header
            if line.startswith("#") and not is_csv and not source.settings:
                continue
            is_words = not any(re.fullmatch(r"\S*\d\S*", name) for name in names[:1])
            if found and is_words and not any(re.fullmatch(r"[-\d.,]+", name) for name in names):
                candidates.append((found, len(names), -number, header))
    if candidates:
        found, _, _, header = max(candidates, key=lambda candidate: candidate[:3])
        is_first = header.line == head[0][0] and not _is_id_and_text(head, source, shape)
        if found > 1 or is_first or is_csv:
            return header
    if source.settings.keys() & shape.roles.keys():
        return Header(_cells(head[0][1], separator), separator, head[0][0])
    return None


def _is_id_and_text(head: Head, source: Source, shape: Shape) -> bool:
    """Whether the first line is like the others, though its text is some column's name."""
    rows = [line.split("\t") for _, line in head]
    if 2 not in shape.bare or source.settings or len(rows) < 2 or len(rows[0]) != 2:
        return False
    ids = [row[0] for row in rows]
    if columns.may_name(ids[:1], shape) or len({*ids}) < len(ids):
        return False
    is_telling = columns.plain(rows[0][1]) in (*columns.QUERY[:-1], "text")
    are_words = not any(re.search(r"[\d\s]", key) for key in ids)
    return are_words and (not is_telling or len({*map(len, ids)}) == 1)


def bare_header(head: Head, source: Source, shape: Shape) -> Header:
    """What the columns of a file with no header are taken to be."""
    separator = _separator(head[0][1], source)
    first, *others = (_cells(line.rstrip(separator), separator) or [""] for _, line in head)
    names = shape.bare.get(len(first), shape.bare[min(shape.bare)])
    numbered = [bool(re.search(r"\d", cells[0])) for cells in others]
    is_words = len(first) > 1 and not re.search(r"\d", "".join(first))
    if is_words and len(others) > 1 and all(numbered):
        roles = " and ".join(f'{roles[0]} = "COLUMN"' for roles in shape.needs)
        roles = f'query_id = "COLUMN" and {roles}' if shape is columns.QUERIES else roles
        raise SetupError(
            f"{source.at(head[0][0])}: this looks like a header, with names that are not "
            f"known. Rename them to {', '.join(names)}, or {source.how_to_set(roles)}. "
            f"If it is data, set header = {list(names)} there."
        )
    return Header(list(names), separator)


def read(source: Source, blocks: Blocks, header: Header, shape: Shape) -> Iterator[pl.DataFrame]:
    names = list(header.names)
    while header.separator == "\t" and len(names) > 1 and not names[-1]:
        names.pop()
    places = columns.require(names, shape, source, source.at(max(header.line, 1)))
    # Tabs belong to the text only where it is the last column.
    open_ended = [names[-1]] in (places.get("text"), places.get("query"))
    labels = [
        name if name not in names[:n] else f"{name} ({n + 1})" for n, name in enumerate(names)
    ]

    _, block = next(blocks)
    *above, block = block.split(b"\n", header.line)
    all_quoted = bool(above) and above[-1].startswith(b'"')
    blocks = chain([(header.line + 1, block)], blocks)
    table = _Table(source, names, header.separator, header.padded, open_ended)
    is_quoted = header.separator != "\t" or source.settings.get("quoted")
    if is_quoted is None:
        is_quoted = all_quoted or table.is_quoted(block.decode())
    for cells in table.quoted(blocks) if is_quoted else table.plain(blocks):
        cells = cells.filter(pl.any_horizontal(pl.exclude("line").str.contains(r"\S")))
        lines = cells.drop_in_place("line")
        cells.columns = labels
        unnamed = [label for label, name in zip(labels, names, strict=True) if not name]
        yield named(cells.drop(unnamed), lines, places, shape)


@dataclass(frozen=True)
class _Table:
    """Splits lines into frames of line and one column for each name, numbered from 0."""

    source: Source
    names: list[str]
    separator: str
    padded: bool
    open_ended: bool

    @property
    def keys(self) -> list[str]:
        return [str(number) for number in range(len(self.names))]

    def is_quoted(self, block: str) -> bool:
        """Whether a TSV has cells that hold tabs or line ends, in quotes."""
        spanning = r'(?m)(?:^|\t)"(?:[^"\t\n]|"")*[\t\n](?:[^"]|"")*"(?:\t|$)'
        if '"' not in block or not pl.Series([block]).str.contains(spanning).item():
            return False
        rows = self._split(1, block.encode())
        # Where both readings fit, a line is a row, unless that would split a quoted cell.
        opens = [pl.col(key).str.contains(r'^"(?:[^"]|"")*$') for key in self.keys[:-1]]
        is_split = any(rows.select(test.any()).item() for test in opens)
        is_split = is_split and self._regular_length(block) == len(block)
        return is_split or bool(rows.select(self._misfit.any()).item())

    def plain(self, blocks: Blocks) -> Iterator[pl.DataFrame]:
        """TSV in which a line is a row, whatever quotes it holds."""
        for first, block in blocks:
            rows = self._split(first, block)
            refuse(rows, self._misfit, self.source, lambda r: self._wrong(r["row"].count("\t") + 1))
            if b'"' in block:
                rows = rows.with_columns(map(self._unquoted, self.keys))
            yield rows.drop("row")

    def _split(self, first: int, block: bytes) -> pl.DataFrame:
        row, width = pl.col("row"), len(self.names)
        block, blank = unmistakable(block)
        lines = pl.read_lines(block, name="row")[blank:].with_row_index("line", first)
        is_comment = row.str.starts_with("#") & ~row.str.contains("\t", literal=True)
        cells = row.str.splitn("\t", width).struct.rename_fields(self.keys).struct.unnest()
        rows = lines.filter(row.str.contains(r"\S") & ~is_comment).with_columns(cells)
        return rows.with_columns(pl.col(self.keys[-1]).str.strip_chars_end("\t"))  # empty columns

    @property
    def _misfit(self) -> pl.Expr:
        last = pl.col(self.keys[-1])
        return last.is_null() | (last.str.contains("\t", literal=True) & (not self.open_ended))

    def _unquoted(self, key: str) -> pl.Expr:
        # Spreadsheets wrap a cell and double the quotes in it. Any other quote is the user's own.
        cell, ids = pl.col(key), (*columns.QUERY_ID, *columns.DOC_ID, "id")
        inner = cell.str.strip_prefix('"').str.strip_suffix('"')
        all_quoted = pl.col(str(columns.position(self.names, ids) or 0)).str.starts_with('"')
        wrapped = cell.str.contains(f"^{_QUOTED}$") & (all_quoted | inner.str.contains('["\t,;]'))
        return pl.when(wrapped).then(inner.str.replace_all('""', '"')).otherwise(cell).alias(key)

    def quoted(self, blocks: Blocks) -> Iterator[pl.DataFrame]:
        """CSV proper. Polars takes the rows that keep its rules, up to the first that does not."""
        rest = ""
        for first, data in blocks:
            line, block = first - rest.count("\n"), rest + data.decode()
            if end := self._regular_length(block):
                yield self._regular(line, block[:end])
            rows, line, rest = self._irregular(line + block.count("\n", 0, end), block[end:])
            yield rows
            if len(rest) > MAX_LINE_BYTES:
                break
        if rest:
            raise SetupError(
                f"{self.source.at(line)}: a quote opens here and does not close within the "
                'file, or the limit of 32 MB. Close it, and write a quote in a text as "".'
            )

    def _regular_length(self, block: str) -> int:
        if self.padded or not 1 < len(self.names) < 200:
            return 0
        cell = rf'(?:{_QUOTED}|[^"{self.separator}\n]*)'
        rows = rf"^(?:{cell}(?:{self.separator}{cell}){{{len(self.names) - 1}}}\n)*"
        return int(pl.Series([block]).str.extract(rows, 0).str.len_chars().item())

    def _regular(self, first: int, block: str) -> pl.DataFrame:
        rows = pl.read_csv(
            f"{self.separator.join(self.keys)}\n{block}".encode(),
            separator=self.separator,
            infer_schema=False,
        )
        line = pl.int_range(first, first + rows.height)
        if rows.height != block.count("\n"):
            inner = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
            line += inner.cum_sum() - inner
        return rows.with_columns(line=line)

    def _irregular(self, line: int, block: str) -> tuple[pl.DataFrame, int, str]:
        """Also gives back a last row whose quote is still open, and its line."""
        mark, width = self.separator, len(self.names)
        in_quotes = rf' *+"((?:[^"]++|"")*+)(?:" *+(?=[{mark}\n])|(\Z))'
        cell = re.compile(rf"{in_quotes}|{' *+' * self.padded}([^{mark}\n]*+)")
        rows, start = [], 0
        while start < len(block):
            cells: list[str] = []
            end, is_open = start, False
            while not is_open and (not cells or block[end - 1] != "\n"):
                found = cell.match(block, end)
                assert found  # the last branch matches anything
                cells.append(found[3] if found[1] is None else found[1].replace('""', '"'))
                end, is_open = found.end() + 1, found[2] is not None
                if len(cells) > 10 * _MAX_COLUMNS:
                    raise SetupError(f"{self.source.at(line)}: {self._wrong(len(cells))}")
            if is_open:
                break
            if "".join(cells).strip():
                if len(cells) < width or "".join(cells[width:]).strip():
                    raise SetupError(f"{self.source.at(line)}: {self._wrong(len(cells))}")
                rows.append([*cells[:width], line])
            line, start = line + block.count("\n", start, end), end
        schema = {**dict.fromkeys(self.keys, pl.String), "line": pl.UInt32}
        return pl.DataFrame(rows, schema, orient="row"), line, block[start:]

    def _wrong(self, found: int) -> str:
        marks = {"\t": "tabs", ",": "commas", ";": "semicolons"}[self.separator]
        remedy = f"Put quotes around a cell that holds {marks} or line ends"
        if self.separator == "\t":
            remedy = (
                "Save the file as tab-separated, or end the name of a CSV in .csv. If cells in "
                f"quotes span lines, {self.source.how_to_set('quoted = true')}"
            )
        return (
            f"expected {len(self.names)} fields separated by {marks} "
            f"({' '.join(self.names)[:200]}), found {found}. {remedy}."
        )
