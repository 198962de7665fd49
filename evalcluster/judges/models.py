"""What differs between models, as data: decoding, tokenizers and shutdown dates.

In each table the first row whose pattern matches the model's name applies. A pattern also matches
the model's dated snapshots and its fine-tunes.
"""

import re
from dataclasses import dataclass
from datetime import date
from functools import cache

_CURRENT_GPT = "gpt-6-luna"
_CURRENT_CLAUDE = "claude-haiku-5-5"
# The model that `init` proposes for each provider.
CURRENT_MODELS = {"openai": _CURRENT_GPT, "anthropic": _CURRENT_CLAUDE}


@dataclass(frozen=True)
class Decoding:
    """How a model is asked to generate. A setting at None is left out of the request."""

    temperature: float | None = None
    effort: str | None = None  # the reasoning effort; "none" turns thinking off

    @property
    def thinks(self) -> bool:
        """Whether the model is expected to spend hidden tokens on thinking before it replies."""
        if self.effort is None:
            return self.temperature is None  # models that reject a temperature think by default
        return self.effort != "none"


GREEDY = Decoding(temperature=0.0)
GREEDY_WITHOUT_THINKING = Decoding(temperature=0.0, effort="none")

_DATE_SUFFIX = r"(-\d{4}-\d\d-\d\d|-\d{8})"

# The nearest that each model comes to temperature 0 without thinking.
# A model's decoding is part of its checkpoint, so never change the row that a model matches.
_DECODINGS = (
    (r"(chat)?gpt-(3\.5|35|4).*", GREEDY),
    (r"gpt-5(-mini|-nano)?", Decoding(effort="minimal")),
    (r"gpt-5\.[1-6](-mini|-nano|-luna|-terra|-sol)?", GREEDY_WITHOUT_THINKING),
    (r"gpt-6-luna|gpt-6-sol|gpt-6\.1-terra", GREEDY_WITHOUT_THINKING),
    (r"gpt-oss.*", Decoding(temperature=0.0, effort="low")),
    (r"(gpt-\d|o\d).*", Decoding(effort="low")),
    (r"claude-3.*|claude-(haiku|sonnet|opus)-4([-.][0-6])?", GREEDY),
    (r"claude-(opus-4[-.][78]|sonnet-5|opus-5|haiku-5[-.]5)", Decoding(effort="none")),
    (r"claude-.*", Decoding(effort="low")),
)

# Roughly how many tokens a model counts for each token that OpenAI's tokenizer counts.
_TOKEN_RATIOS = (
    (r"claude-3.*|claude-(haiku|sonnet|opus)-4([-.][0-6])?", 1.15),
    (r"claude-.*", 1.5),
)

# The shutdown dates that the models' makers have announced.
_SHUTDOWN_DATES = (
    (r"gpt-4\.1-nano|o4-mini|o3-mini|o1|gpt-4(-turbo)?|gpt-3\.5-turbo", date(2026, 10, 23)),
    (r"claude-sonnet-4-5", date(2026, 11, 30)),
    (r"gpt-5(-mini|-nano)?|o3", date(2026, 12, 11)),
    (r"gpt-4\.1(-mini)?|gpt-4o(-mini)?", date(2027, 1, 14)),
    (r"claude-opus-4-5", date(2027, 1, 22)),
    (r"gpt-5\.1|gpt-5\.4-nano", date(2027, 4, 1)),
)


def without_vendor(model: str) -> str:
    """Returns the name without the "openai/" or similar that gateways put before the same model."""
    return re.sub(r"^(openai|azure|anthropic)/", "", model)


def is_snapshot(model: str) -> bool:
    """Returns whether the name always means the same model, unlike an alias.

    That holds for a dated name, and for Claude's names from 4.6 on, which have no date.
    """
    pattern = rf".*{_DATE_SUFFIX}|claude-[a-z]+-(4-[6-9]|[5-9](-\d)?)"
    return re.fullmatch(pattern, model) is not None


def _matches(pattern: str, model: str) -> bool:
    """Returns whether `model` is one that `pattern` names, or a snapshot or fine-tune of one."""
    with_variants = f"(ft:)?({pattern}){_DATE_SUFFIX}?(:.*)?"
    return re.fullmatch(with_variants, without_vendor(model)) is not None


def known_decoding(model: str) -> Decoding | None:
    """Returns the model's default decoding, or None if the model is not listed."""
    return next((decoding for pattern, decoding in _DECODINGS if _matches(pattern, model)), None)


def token_ratio(model: str) -> float:
    """Returns the factor that turns a count of OpenAI's tokens into one of this model's."""
    return next((ratio for pattern, ratio in _TOKEN_RATIOS if _matches(pattern, model)), 1.0)


@cache
def charges_for_cache_writes(model: str) -> bool:
    """Returns whether OpenAI charges extra for writing this model's prompts to its cache."""
    return _matches(r"gpt-(5\.[6-9]|[6-9]).*", model)


def shutdown_date(model: str) -> date | None:
    """Returns the day on which the model's maker shuts it down, if that is announced."""
    return next((day for pattern, day in _SHUTDOWN_DATES if _matches(pattern, model)), None)


def retirement_note(model: str, day: date | None) -> str | None:
    """Returns a note that `model` retires on `day`, with what to do, or None if there is no day."""
    if day is None:
        return None
    verb = "retired" if day <= date.today() else "retires"
    successor = _CURRENT_CLAUDE if "claude" in model else _CURRENT_GPT
    return (
        f"{model} {verb} on {day}. Its judgments stay readable, and `evalcluster migrate` moves a "
        f"study to a current model like {successor}."
    )
