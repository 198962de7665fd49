"""Numbers and users' text, made fit for a terminal."""

import os
import re
from typing import IO

# Control characters can drive a terminal, and direction marks can disguise a line.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def silence(file: IO[str]) -> None:
    """For when the reader, such as head, has gone. The work goes on, and its status stands."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), file.fileno())


def dollars(amount: float | None) -> str:
    if amount is None:
        return "an unknown amount"
    return f"${amount:,.2f}" if amount >= 0.1 or amount == 0 else f"${amount:.4f}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def three_decimals(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
