"""Formats numbers for people, and makes users' text safe to print."""

import os
import re
from typing import IO

# Control characters can drive a terminal, and direction marks can disguise a line.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str) -> str:
    """Returns the text with each unsafe character spelled out, as Python would escape it."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def discard_output(file: IO[str]) -> None:
    """Sends further output nowhere, once its reader (such as `head`) has closed the pipe.

    The command then runs to its end, and exits with its own status.
    """
    os.dup2(os.open(os.devnull, os.O_WRONLY), file.fileno())


def dollars(amount: float | None) -> str:
    """Returns an amount in dollars, with four decimals if it is under ten cents."""
    if amount is None:
        return "an unknown amount"
    if amount >= 0.1 or amount == 0:
        return f"${amount:,.2f}"
    return f"${amount:.4f}"


def duration(seconds: float) -> str:
    """Returns a length of time in seconds, minutes or hours, whichever suits it."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def three_decimals(value: float | None) -> str:
    """Returns a figure with three decimals, or a dash if it is undefined."""
    return "-" if value is None else f"{value:.3f}"
