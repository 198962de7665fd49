"""Counts of tokens, and what they cost."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from evalcluster.settings import PriceSettings

BATCH_PRICE_FACTOR = 0.5  # the share of the online price that a call in a batch costs


class Usage(NamedTuple):
    """The tokens that one or more calls used."""

    input: int = 0  # all input tokens, including those read from or written to the cache
    output: int = 0
    cache_read: int = 0
    cache_written: int = 0

    def plus(self, other: "Usage") -> "Usage":
        return Usage(*(left + right for left, right in zip(self, other, strict=True)))


@dataclass(frozen=True)
class Price:
    """A model's price for each kind of token, in US dollars for a million."""

    input: float
    output: float
    cache_read: float
    cache_written: float

    def cost(self, usage: Usage) -> float:
        """Returns the cost of `usage` in US dollars."""
        uncached = usage.input - usage.cache_read - usage.cache_written
        return (
            uncached * self.input
            + usage.cache_read * self.cache_read
            + usage.cache_written * self.cache_written
            + usage.output * self.output
        ) / 1e6

    def worst_cost(self, input_tokens: int, output_tokens: int) -> float:
        """Returns the cost in US dollars if every input token is billed at the highest rate."""
        highest_rate = max(self.input, self.cache_read, self.cache_written)
        return (input_tokens * highest_rate + output_tokens * self.output) / 1e6


FREE = Price(0, 0, 0, 0)


def stated_price(price: PriceSettings) -> Price:
    """Returns the price that a study states. Cached tokens cost as input, unless it says so."""
    cache_read = price.input if price.cached_input is None else price.cached_input
    return Price(price.input, price.output, cache_read=cache_read, cache_written=price.input)


@cache
def listed_price(model: str) -> Price | None:
    """Returns the price of one of OpenAI's or Anthropic's models, or None if it is not listed.

    The list is the one that ships in genai-prices. It is never updated over the network.
    """
    import genai_prices

    vendor = "anthropic" if model.startswith("claude") else "openai"  # genai-prices' own ids
    try:
        listing = genai_prices.calc_price(genai_prices.Usage(), model, provider_id=vendor)
    except LookupError:
        return None

    def rate(token_kind: str) -> float | None:
        value = getattr(listing.model_price, f"{token_kind}_mtok", None)
        # Of a tiered price the base applies: higher tiers begin above any window that is allowed.
        return None if value is None else float(getattr(value, "base", value))

    input_rate = rate("input")
    output_rate = rate("output")
    if input_rate is None or output_rate is None:
        return None
    return Price(
        input_rate,
        output_rate,
        cache_read=rate("cache_read") or input_rate,
        cache_written=rate("cache_write") or input_rate,
    )
