"""The errors that users see. Each says what is wrong, where, and what to do next."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice


class SetupError(Exception):
    """Bad input or set-up: exit status 2."""


class StoreError(SetupError):
    """A folder or bucket could not be read or written."""


def examples(items: Iterable[object], most: int = 3) -> str:
    """The first few of `items`, for a message."""
    first = [str(item)[:80] for item in islice(items, most + 1)]
    return ", ".join(first[:most] + ["..."] * (len(first) > most))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def suggest(word: str, known: Iterable[str]) -> str:
    """The remedy for a misspelt word."""
    by_lower = {name.lower(): name for name in known}
    close = get_close_matches(word.lower(), by_lower, n=1)
    if close:
        return f"Did you mean {by_lower[close[0]]}?"
    return f"Choose from {', '.join(by_lower.values())}."
