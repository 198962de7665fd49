"""Writes GitHub's Markdown, in which users' text stays text."""

import re
from collections.abc import Sequence

from evalcluster.display.text import escape_controls

_MARKUP = re.compile(
    r"""[\\`*\[\]<>|~&$]
    | (?<![^\W_])_ | _(?![^\W_])          # emphasis cannot begin or end inside a word
    | :(?=//) | (?<=www)\.                # bare addresses
    | ^[-+=\#] | \#(?=\s*$)               # lists and headings
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NUMBERED = re.compile(r"^(\d+)([.)])(?=\s|$)")
# GitHub finds mentions, e-mail addresses, issue numbers and emoji after backslashes are gone.
_LINKED = re.compile(
    r"(?<![a-z0-9])@(?=\w) | @(?=[\w-]*\.\w) | (?:\#|\bGH-)(?=\d) | :(?=[\w+-]+:)",
    re.VERBOSE | re.IGNORECASE,
)
_WORD_JOINER = "&#8288;"


def escaped(text: str) -> str:
    """Returns one line that reads as `text` does, in a paragraph, a list item or a cell."""
    line = escape_controls(text).replace("\n", r"\n").strip()
    line = _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line))
    return _LINKED.sub(rf"\g<0>{_WORD_JOINER}", line)


def table(header: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Returns a table with its cells escaped. The first `left` columns are aligned left."""
    rule = ["---" if column < left else "---:" for column in range(len(header))]
    head, *body = ([escaped(cell) for cell in row] for row in (header, *rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body))
