"""Tokens and dollars before any call, with no tokenizer."""

import json

import polars as pl

from evalcluster.judges import models, windows
from evalcluster.judges.judge import Judge
from evalcluster.judges.prices import Usage
from evalcluster.judges.rubrics import user_prompt

_REPLY_TOKENS = 60
_GRADE_TOKENS = 7
_THINKING_TOKENS = 200
_FRAMING_TOKENS = 8  # the roles around two messages
_HIDDEN_TOKENS = 200  # room for what a provider adds to explain a schema


def tokens(text: pl.Expr) -> pl.Expr:
    """Fitted to OpenAI's o200k: numbers split into threes, and other scripts go by the byte."""
    characters, size = text.str.len_chars(), text.str.len_bytes()
    return 0.203 * characters + text.str.count_matches("[0-9]{1,3}") + 0.32 * (size - characters)


# Of a document, whatever the judge.
SIZES = {
    "characters": pl.col("text").str.len_chars(),
    "title_tokens": tokens(pl.col("title")).cast(pl.Float32),
    "text_tokens": tokens(pl.col("text")).cast(pl.Float32),
}


def fixed_prompt(judge: Judge) -> str:
    """What every call carries besides its pair."""
    schema = json.dumps(judge.reply_schema, separators=(",", ":"))
    return judge.system_prompt + user_prompt("", "", "") + schema


def reply_tokens(judge: Judge) -> int:
    answer = _REPLY_TOKENS if judge.settings.reasoning else _GRADE_TOKENS
    expected = answer + _THINKING_TOKENS * judge.decoding.thinks
    return min(round(expected * models.token_ratio(judge.pin.snapshot)), judge.max_tokens)


def estimates(sizes: pl.DataFrame, judge: Judge) -> pl.DataFrame:
    """Each pair's `calls` and `input_tokens`, from its `SIZES` and `query_tokens`."""
    if not judge.is_llm:
        return sizes.with_columns(calls=pl.lit(1, pl.Int64), input_tokens=0.0)[
            "calls", "input_tokens"
        ]
    fixed = pl.select(tokens(pl.lit(fixed_prompt(judge)))).item() + _FRAMING_TOKENS
    length, calls = pl.col("characters"), pl.col("calls")
    counted = sizes.lazy().with_columns(calls=windows.count(length, judge.window))
    overlap = 1 + (calls - 1) * (judge.window // 10) / length.clip(lower_bound=1)
    each_call = fixed + pl.col("query_tokens").cast(pl.Float64) + pl.col("title_tokens")
    total = each_call * calls + pl.col("text_tokens") * overlap
    ratio = models.token_ratio(judge.pin.snapshot)
    return counted.select(calls, input_tokens=total * ratio).collect()


def expected_usage(pairs: pl.DataFrame, judge: Judge) -> Usage:
    output = int(pairs["calls"].sum()) * reply_tokens(judge) * judge.is_llm
    return Usage(round(pairs["input_tokens"].sum()), output)


def worst_cost(judge: Judge, prompt_bytes: int) -> float:
    """No token is shorter than a byte, and no reply longer than max_tokens."""
    return judge.price.worst(prompt_bytes + _HIDDEN_TOKENS, judge.max_tokens) if judge.price else 0
