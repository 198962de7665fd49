"""Splits a row of CSV into its cells, for headers, tables and grading sheets alike.

Python's `csv` module will not do for tables. It drops the quotes from `"a 5" nail`, which would
change the text that is judged, and it cannot tell that a row goes on in the next block.
"""

import re
import sys
from collections.abc import Iterator

_MAX_HEAD_LINE_CHARACTERS = 100_000


class RowSplitter:
    """Splits rows at a separator. A cell in quotes may hold separators, line ends and `""`."""

    def __init__(self, separator: str, *, padded: bool = False, like_excel: bool = False) -> None:
        """If the file is `padded`, the spaces at the start of each cell are dropped.

        A quoted cell may have spaces around it. If other text follows, as in `"a 5" nail`, the
        quotes are the text's own, and are kept. `like_excel` makes a cell quoted whenever it
        starts with a quote, and joins on whatever follows the closing one.
        """
        up_to_end = rf"[^{separator}\n]*+"
        padding = " *+" if padded else ""
        if like_excel:
            before_quote = padding
            after_quote = f"({up_to_end})"
        else:
            before_quote = " *+"
            after_quote = rf" *+(?=[{separator}\n])()"
        quoted = rf'{before_quote}"((?:[^"]++|"")*+)(?:"{after_quote}|\Z)'
        # A cell and the mark that ends it. This matches anywhere, so no text is ever skipped.
        self._cell = re.compile(rf"(?:{quoted}|{padding}({up_to_end}))([{separator}\n]?)")
        self._separator = separator

    def split(self, text: str, start: int, most_cells: int = sys.maxsize) -> tuple[list[str], int]:
        """Returns the cells of the row at `start`, and where the next row starts.

        `text` ends in a line end. If it ends within quotes, the next row starts past its end. A
        row with more than `most_cells` is cut short after one more.
        """
        cells = []
        for match in self._cell.finditer(text, start):
            quoted, after_quote, unquoted, end_mark = match.groups()
            if quoted is None:
                cells.append(unquoted)
            else:
                cells.append(quoted.replace('""', '"') + (after_quote or ""))
            if end_mark != self._separator or len(cells) > most_cells:
                break
        return cells, match.end() if end_mark else len(text) + 1


def stripped_rows(
    text: str, separator: str, *, padded: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Yields the number of each row's last line, and its cells with no spaces around them."""
    splitter = RowSplitter(separator, padded=padded, like_excel=True)
    if not text.endswith("\n"):
        text += "\n"
    line = start = 0
    while start < len(text):
        cells, end = splitter.split(text, start)
        line += text.count("\n", start, end)
        yield line, [cell.strip() for cell in cells]
        start = end


def split_line(line: str, separator: str) -> list[str]:
    """Returns the cells of one of a file's first lines, which is cut short if it is very long."""
    _, cells = next(stripped_rows(line[:_MAX_HEAD_LINE_CHARACTERS], separator, padded=True))
    return cells
