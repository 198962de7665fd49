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


def fixed_prompt(judge: Judge) -> str:
    """What every call carries besides its pair."""
    schema = json.dumps(judge.reply_schema, separators=(",", ":"))
    return judge.system_prompt + user_prompt("", "", "") + schema


def reply_tokens(judge: Judge) -> int:
    answer = _REPLY_TOKENS if judge.settings.reasoning else _GRADE_TOKENS
    expected = answer + _THINKING_TOKENS * judge.decoding.thinks
    return min(round(expected * models.token_ratio(judge.pin.snapshot)), judge.max_tokens)


def sizes(texts: pl.DataFrame, judge: Judge) -> pl.DataFrame:
    """For each hash: `windows`, and the `tokens` of its title and text over all of them."""
    if not judge.is_served:
        return texts.select("hash", windows=pl.lit(1, pl.Int64), tokens=0.0)
    length = pl.col("text").str.len_chars()
    count = windows.count(length, judge.window)
    overlap = 1 + (count - 1) * (judge.window // 10) / length.clip(lower_bound=1)
    total = tokens(pl.col("text")) * overlap + tokens(pl.col("title")) * count
    return texts.select("hash", windows=count, tokens=total)


def with_estimates(
    pairs: pl.DataFrame, queries: pl.DataFrame, documents: pl.DataFrame, judge: Judge
) -> pl.DataFrame:
    """Adds each pair's `calls` and `input_tokens`."""
    fixed = pl.select(tokens(pl.lit(fixed_prompt(judge)))).item() + _FRAMING_TOKENS
    per_query = sizes(queries, judge).select(query_hash="hash", query_tokens="tokens")
    wanted = documents.join(pairs, left_on="hash", right_on="doc_hash", how="semi")
    per_document = sizes(wanted, judge).rename({"hash": "doc_hash", "windows": "calls"})
    total = (pl.col("query_tokens") + fixed) * pl.col("calls") + pl.col("tokens")
    ratio = models.token_ratio(judge.pin.snapshot) if judge.is_served else 0
    return (
        pairs.join(per_query, on="query_hash", maintain_order="left")
        .join(per_document, on="doc_hash", maintain_order="left")
        .with_columns(input_tokens=total * ratio)
        .drop("query_tokens", "tokens")
    )


def expected_usage(pairs: pl.DataFrame, judge: Judge) -> Usage:
    output = int(pairs["calls"].sum()) * reply_tokens(judge) * judge.is_served
    return Usage(round(pairs["input_tokens"].sum()), output)


def worst_cost(judge: Judge, prompt_bytes: int) -> float:
    """No token is shorter than a byte, and no reply longer than max_tokens."""
    return judge.price.worst(prompt_bytes + _HIDDEN_TOKENS, judge.max_tokens) if judge.price else 0
