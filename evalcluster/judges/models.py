"""What differs between models, as data."""

import re
from dataclasses import dataclass
from datetime import date
from functools import cache

CURRENT = {"openai": "gpt-6-luna", "anthropic": "claude-haiku-5-5"}


@dataclass(frozen=True)
class Decoding:
    """None leaves a setting out of the request."""

    temperature: float | None = None
    effort: str | None = None  # "none" turns thinking off

    @property
    def thinks(self) -> bool:
        return self.effort != "none" and (self.effort is not None or self.temperature is None)


GREEDY = Decoding(temperature=0.0)
_DATE = r"(-\d{4}-\d\d-\d\d|-\d{8})"

# The nearest that each model comes to temperature 0 without thinking. The first match counts.
# A row decides checkpoints, so a model keeps the row that it has.
_DECODINGS = (
    (r"(chat)?gpt-(3\.5|35|4).*", GREEDY),
    (r"gpt-5(-mini|-nano)?", Decoding(effort="minimal")),
    (r"gpt-5\.[1-6](-mini|-nano|-luna|-terra|-sol)?", Decoding(0.0, "none")),
    (r"gpt-6-luna|gpt-6-sol|gpt-6\.1-terra", Decoding(0.0, "none")),
    (r"gpt-oss.*", Decoding(0.0, "low")),
    (r"(gpt-\d|o\d).*", Decoding(effort="low")),
    (r"claude-3.*|claude-(haiku|sonnet|opus)-4([-.][0-6])?", GREEDY),
    (r"claude-(opus-4[-.][78]|sonnet-5|opus-5|haiku-5[-.]5)", Decoding(effort="none")),
    (r"claude-.*", Decoding(effort="low")),
)

# Tokens for one of OpenAI's, roughly.
_TOKEN_RATIOS = (
    (r"claude-3.*|claude-(haiku|sonnet|opus)-4([-.][0-6])?", 1.15),
    (r"claude-.*", 1.5),
)

_SHUTDOWNS = (
    (r"gpt-4\.1-nano|o4-mini|o3-mini|o1|gpt-4(-turbo)?|gpt-3\.5-turbo", date(2026, 10, 23)),
    (r"claude-sonnet-4-5", date(2026, 11, 30)),
    (r"gpt-5(-mini|-nano)?|o3", date(2026, 12, 11)),
    (r"gpt-4\.1(-mini)?|gpt-4o(-mini)?", date(2027, 1, 14)),
    (r"claude-opus-4-5", date(2027, 1, 22)),
    (r"gpt-5\.1|gpt-5\.4-nano", date(2027, 4, 1)),
)


def without_vendor(model: str) -> str:
    """Gateways put the vendor before a name; the snapshot is the same."""
    return re.sub(r"^(openai|azure|anthropic)/", "", model)


def is_snapshot(model: str) -> bool:
    """A dated name; or Claude's from 4.6, which are fixed without a date."""
    return re.fullmatch(rf".*{_DATE}|claude-[a-z]+-(4-[6-9]|[5-9](-\d)?)", model) is not None


def _matches(pattern: str, model: str) -> bool:
    return re.fullmatch(f"(ft:)?({pattern}){_DATE}?(:.*)?", without_vendor(model)) is not None


def known_decoding(model: str) -> Decoding | None:
    return next((decoding for name, decoding in _DECODINGS if _matches(name, model)), None)


def token_ratio(model: str) -> float:
    return next((ratio for name, ratio in _TOKEN_RATIOS if _matches(name, model)), 1.0)


@cache
def charges_for_cache_writes(model: str) -> bool:
    return _matches(r"gpt-(5\.[6-9]|[6-9]).*", model)


def shutdown(model: str) -> date | None:
    """When the model's maker shuts it down, if that is announced."""
    return next((day for name, day in _SHUTDOWNS if _matches(name, model)), None)


def retirement(model: str, day: date | None) -> str | None:
    if day is None:
        return None
    successor = CURRENT["anthropic" if "claude" in model else "openai"]
    return (
        f"{model} {'retired' if day <= date.today() else 'retires'} on {day}. Its judgments stay "
        f"readable, and `evalcluster migrate` moves a study to a current model like {successor}."
    )
