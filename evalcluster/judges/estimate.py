"""Estimates the tokens and the cost of calls before any is made, without a tokenizer."""

import json

import polars as pl

from evalcluster.judges import models, windows
from evalcluster.judges.judge import Judge
from evalcluster.judges.prices import Usage
from evalcluster.judges.rubrics import user_prompt

_REASONED_REPLY_TOKENS = 60  # a typical reply with reasoning and a grade
_GRADE_ONLY_REPLY_TOKENS = 7
_THINKING_TOKENS = 200  # what a model that thinks typically adds
_FRAMING_TOKENS = 8  # the role markers around the system message and the user's message
_HIDDEN_TOKENS = 200  # an allowance for text that a provider adds to explain the reply's schema

# Fitted to OpenAI's o200k tokenizer.
_TOKENS_PER_CHARACTER = 0.203
_TOKENS_PER_EXTRA_BYTE = 0.32  # for each byte of a character after its first


def tokens(text: pl.Expr) -> pl.Expr:
    """Returns the estimated number of tokens in `text`.

    A number takes a token for every three digits, and other scripts than Latin cost by the byte.
    """
    characters = text.str.len_chars()
    digit_groups = text.str.count_matches("[0-9]{1,3}")
    extra_bytes = text.str.len_bytes() - characters
    return _TOKENS_PER_CHARACTER * characters + digit_groups + _TOKENS_PER_EXTRA_BYTE * extra_bytes


# The columns that measure a document. They are the same for every judge.
SIZES = {
    "characters": pl.col("text").str.len_chars(),
    "title_tokens": tokens(pl.col("title")).cast(pl.Float32),
    "text_tokens": tokens(pl.col("text")).cast(pl.Float32),
}


def fixed_prompt(judge: Judge) -> str:
    """Returns the text that every call sends besides its query and document."""
    schema = json.dumps(judge.reply_schema, separators=(",", ":"))
    return judge.system_prompt + user_prompt("", "", "") + schema


def reply_tokens(judge: Judge) -> int:
    """Returns the expected number of output tokens in one call."""
    expected = _REASONED_REPLY_TOKENS if judge.settings.reasoning else _GRADE_ONLY_REPLY_TOKENS
    if judge.decoding.thinks:
        expected += _THINKING_TOKENS
    return min(round(expected * models.token_ratio(judge.pin.snapshot)), judge.max_tokens)


def estimate_calls(sizes: pl.DataFrame, judge: Judge) -> pl.DataFrame:
    """Returns each pair's `calls` and `input_tokens`, from its `SIZES` and `query_tokens`."""
    if not judge.is_llm:
        one_call_each = sizes.with_columns(calls=pl.lit(1, pl.Int64), input_tokens=0.0)
        return one_call_each.select("calls", "input_tokens")
    characters = pl.col("characters")
    calls = pl.col("calls")
    with_calls = sizes.lazy().with_columns(calls=windows.count(characters, judge.window))

    # Every window's call repeats the instructions, the query and the title.
    fixed_tokens = pl.select(tokens(pl.lit(fixed_prompt(judge)))).item() + _FRAMING_TOKENS
    per_call = fixed_tokens + pl.col("query_tokens").cast(pl.Float64) + pl.col("title_tokens")
    # The text in which two windows overlap is sent twice.
    repeated_characters = (calls - 1) * windows.overlap(judge.window)
    text_factor = 1 + repeated_characters / characters.clip(lower_bound=1)
    total = per_call * calls + pl.col("text_tokens") * text_factor
    ratio = models.token_ratio(judge.pin.snapshot)
    return with_calls.select(calls, input_tokens=total * ratio).collect()


def expected_usage(pairs: pl.DataFrame, judge: Judge) -> Usage:
    """Returns the tokens expected for `pairs`, which have the columns of `estimate_calls`."""
    output_tokens = int(pairs["calls"].sum()) * reply_tokens(judge) if judge.is_llm else 0
    return Usage(round(pairs["input_tokens"].sum()), output_tokens)


def worst_cost(judge: Judge, prompt_bytes: int) -> float:
    """Returns the most that one call can cost, in US dollars.

    No token is shorter than a byte, and no reply is longer than max_tokens.
    """
    if judge.price is None:
        return 0
    return judge.price.worst_cost(prompt_bytes + _HIDDEN_TOKENS, judge.max_tokens)
