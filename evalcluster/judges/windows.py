"""Splits a long document into windows that overlap by a tenth, so that none of it is cut off."""

import polars as pl

DEFAULT_CHARACTERS = 16_000  # the window of a language model
DEFAULT_TOKENS = 512  # the window of a cross-encoder, which counts in its own tokens


def overlap(window: int) -> int:
    """Returns the length that two neighbouring windows share."""
    return window // 10


def spans(length: int, window: int) -> list[slice]:
    """Returns the slice of each window of a text. Even an empty text has one."""
    shared = overlap(window)
    starts = range(0, max(1, length - shared), window - shared)
    return [slice(start, min(start + window, length)) for start in starts]


def count(characters: pl.Expr, window: int) -> pl.Expr:
    """Returns how many windows `spans` gives, for a column of text lengths."""
    step = window - overlap(window)
    to_cover = characters.cast(pl.Int64) - overlap(window)
    return ((to_cover + step - 1) // step).clip(lower_bound=1)
