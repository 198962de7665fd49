"""Long documents, cut into windows that overlap by a tenth."""

import polars as pl

DEFAULT_CHARACTERS = 16_000
DEFAULT_TOKENS = 512  # for cross-encoders, which cut by their own tokens


def _step(window: int) -> int:
    return window - window // 10


def spans(length: int, window: int) -> list[slice]:
    starts = range(0, max(1, length - window // 10), _step(window))
    return [slice(start, min(start + window, length)) for start in starts]


def count(characters: pl.Expr, window: int) -> pl.Expr:
    """How many spans a text has."""
    beyond = characters.cast(pl.Int64) - window // 10
    return ((beyond + _step(window) - 1) // _step(window)).clip(lower_bound=1)
