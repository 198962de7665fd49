"""The errors that users see, and helpers for wording them.

Each message says what is wrong, where, and what to do next.
"""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice

_EXAMPLE_CHARS = 80


class SetupError(Exception):
    """Bad input or set-up. The command line prints the message, and exits with status 2."""


class StoreError(SetupError):
    """A folder or bucket could not be read or written."""


def examples(items: Iterable[object], most: int = 3) -> str:
    """Returns the first few items for a message, with an ellipsis for the rest: "a, b, c, ..."."""
    texts = [str(item)[:_EXAMPLE_CHARS] for item in islice(items, most + 1)]
    if len(texts) > most:
        texts[most] = "..."
    return ", ".join(texts)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Returns a count with its noun: "1 pair", "1,200 pairs". Pass `plural` if it is irregular."""
    if count == 1:
        return f"{count:,} {noun}"
    return f"{count:,} {plural or noun + 's'}"


def suggest(word: str, known: Iterable[str]) -> str:
    """Returns advice for a misspelt word: the closest known word, or else a list of them all."""
    by_lower_case = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_lower_case, n=1)
    if matches:
        return f"Did you mean {by_lower_case[matches[0]]}?"
    return f"Choose from {', '.join(by_lower_case.values())}."
