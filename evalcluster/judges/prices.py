"""What tokens cost."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from evalcluster.settings import PriceSettings

BATCH_SHARE = 0.5


class Usage(NamedTuple):
    input: int = 0  # all of them, the cached ones too
    output: int = 0
    cache_read: int = 0
    cache_written: int = 0

    def plus(self, other: "Usage") -> "Usage":
        return Usage(*(a + b for a, b in zip(self, other, strict=True)))


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_written: float

    def cost(self, usage: Usage) -> float:
        plain = usage.input - usage.cache_read - usage.cache_written
        return (
            plain * self.input
            + usage.cache_read * self.cache_read
            + usage.cache_written * self.cache_written
            + usage.output * self.output
        ) / 1e6

    def worst(self, input_tokens: int, output_tokens: int) -> float:
        dearest = max(self.input, self.cache_read, self.cache_written)
        return (input_tokens * dearest + output_tokens * self.output) / 1e6


FREE = Price(0, 0, 0, 0)


def stated_price(price: PriceSettings) -> Price:
    cached = price.input if price.cached_input is None else price.cached_input
    return Price(price.input, price.output, cached, price.input)


@cache
def listed_price(model: str) -> Price | None:
    """From the table that ships in genai-prices, which is never fetched anew."""
    import genai_prices

    vendor = "anthropic" if model.startswith("claude") else "openai"
    try:
        listed = genai_prices.calc_price(genai_prices.Usage(), model, provider_id=vendor)
    except LookupError:
        return None

    def rate(name: str) -> float | None:
        value = getattr(listed.model_price, f"{name}_mtok", None)
        # The dearer tiers begin above any window that a judge may have.
        return None if value is None else float(getattr(value, "base", value))

    plain, output = rate("input"), rate("output")
    if plain is None or output is None:
        return None
    return Price(plain, output, rate("cache_read") or plain, rate("cache_write") or plain)
