"""Finds the header of a CSV or TSV file, which may stand below a title, or be absent."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from evalcluster.errors import SetupError
from evalcluster.inputs import columns, roles
from evalcluster.inputs.columns import Shape
from evalcluster.inputs.formats.csv_rows import split_line
from evalcluster.inputs.sources import Source

Head = list[tuple[int, str]]  # a file's first lines that are not blank, with their numbers

MAX_COLUMNS = 2000
_MAX_LINES_SEARCHED = 1000  # for lines that are not blank


@dataclass(frozen=True)
class Header:
    """The names of a file's columns, and how its cells are separated."""

    names: list[str]
    separator: str
    line: int = 0  # the last line that is not data; 0 if the names are not from the file
    padded: bool = False  # whether a space follows each separator


def first_lines(start: str) -> Head:
    """Returns the lines at the start of a file that could hold its header."""
    matches = islice(re.finditer(r"([^\n]*)\n?", start), _MAX_LINES_SEARCHED)
    lines = ((number, match[1]) for number, match in enumerate(matches, 1) if match[1].strip())
    return list(islice(lines, columns.HEADER_WITHIN))


def _guess_separator(line: str, source: Source) -> str:
    if "\t" in line or source.ending != "csv":
        return "\t"
    return max(",;", key=lambda separator: len(split_line(line, separator)))


def find_header(head: Head, source: Source, shape: Shape) -> Header | None:
    """Returns a file's header, or None if the file seems to start with data.

    The first line that names all the required roles is the header. Failing that, the line that
    comes closest is returned, so that an error can say what it lacks.
    """
    first_number, first_line = head[0]
    separator = _guess_separator(first_line, source)
    if names := source.settings.get("header"):
        return Header(list(names), separator)

    is_csv = source.ending == "csv"
    partial_matches: list[tuple[int, Header]] = []  # each with the number of roles that it names
    for line, header in _possible_headers(head, separator, source, shape):
        role_columns = roles.find_columns(header.names, shape, source.settings)
        role_count = sum(map(bool, role_columns.values()))
        if role_count > 1 and not roles.missing_role(role_columns, shape):
            return header
        is_comment = line.startswith("#") and not is_csv and not source.settings
        if role_count and not is_comment and not _looks_like_data(header.names):
            partial_matches.append((role_count, header))
    if partial_matches:
        # Of equally good lines, `max` takes the first.
        role_count, header = max(partial_matches, key=lambda match: (match[0], len(match[1].names)))
        is_first = header.line == first_number and not _starts_with_id_and_text(head, source, shape)
        if role_count > 1 or is_first or is_csv:
            return header
    if not source.settings.keys().isdisjoint(shape.roles):  # settings name columns of a header
        return Header(split_line(first_line, separator), separator, first_number)
    return None


def _possible_headers(
    head: Head, default_separator: str, source: Source, shape: Shape
) -> Iterator[tuple[str, Header]]:
    """Yields each line that may name a column, split at each separator that it may have."""
    lines_with_tabs = sum("\t" in line for _, line in head)
    is_mostly_tabs = source.ending != "csv" and 2 * lines_with_tabs > len(head)
    for number, line in head:
        separators = ["\t"] if is_mostly_tabs or "\t" in line else [",", ";"]
        for separator in separators:
            names = split_line(line, separator)[:MAX_COLUMNS]
            if not source.settings and not roles.has_known_name(names, shape):
                continue
            if len(names) == 1:
                yield line, Header(names, default_separator, number)
            else:
                padded = line.count(separator + " ") >= len(names) - 1
                yield line, Header(names, separator, number, padded)


def _looks_like_data(cells: list[str]) -> bool:
    """Returns whether a line starts with an id that has a digit, or holds a number."""
    starts_with_id = re.fullmatch(r"\S*\d\S*", cells[0]) is not None
    return starts_with_id or any(re.fullmatch(r"[-\d.,]+", cell) for cell in cells)


def _starts_with_id_and_text(head: Head, source: Source, shape: Shape) -> bool:
    """Returns whether the first line is data like the others, though its text is a column's name.

    The query "input" with the id "a" is one such line.
    """
    rows = [line.split("\t") for _, line in head]
    if 2 not in shape.default_headers or source.settings or len(rows) < 2 or len(rows[0]) != 2:
        return False
    first_id, first_text = rows[0]
    ids = [row[0] for row in rows]
    if roles.has_known_name([first_id], shape) or len(set(ids)) < len(ids):
        return False
    if any(re.search(r"[\d\s]", key) for key in ids):
        return False
    if roles.normalise_name(first_text) in (*columns.CERTAIN_QUERY, "text"):
        # Hardly anyone searches for these words, so the ids must be alike to the very length.
        return len({len(key) for key in ids}) == 1
    return True


def default_header(head: Head, source: Source, shape: Shape) -> Header:
    """Returns the names that the columns of a file with no header are taken to have.

    Refuses a file whose first line has no digit while all the others start with numbered ids.
    That line is probably a header with unknown names, and must not be read as data.
    """
    first_number, first_line = head[0]
    separator = _guess_separator(first_line, source)
    first_row, *later_rows = (split_line(line.rstrip(separator), separator) for _, line in head)
    narrowest = shape.default_headers[min(shape.default_headers)]
    names = list(shape.default_headers.get(len(first_row), narrowest))
    starts_with_words = len(first_row) > 1 and not re.search(r"\d", "".join(first_row))
    has_numbered_ids = len(later_rows) > 1 and all(re.search(r"\d", row[0]) for row in later_rows)
    if starts_with_words and has_numbered_ids:
        wanted = [alternatives[0] for alternatives in shape.required]
        if shape is columns.QUERIES:
            wanted.insert(0, "query_id")
        remedy = source.how_to_set(" and ".join(f'{role} = "COLUMN"' for role in wanted))
        raise SetupError(
            f"{source.at(first_number)}: this looks like a header, with names that are not "
            f"known. Rename them to {', '.join(names)}, or {remedy}. "
            f"If it is data, set header = {names} there."
        )
    return Header(names, separator)
