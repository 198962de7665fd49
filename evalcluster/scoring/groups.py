"""Queries by the values of a tag, and systems by those of an attribute."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evalcluster.errors import SetupError, suggest

MOST_VALUES = 20
MOST_NUMBERS = 12  # a sweep from 0 to 1 in tenths fits
NONE, OTHERS = "(none)", "(others)"
HOW_TO_ADD = "Under [systems.NAME], write such as attributes = { dimensions = 256 }."


def spelled(value: Any) -> str:
    """As in a study file."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def number(text: str) -> float | None:
    try:
        return value if math.isfinite(value := float(text)) else None
    except ValueError:
        return None


def grouped(
    names: Sequence[str], values: Mapping[str, Any], fewest: int = 1
) -> dict[str, list[int]]:
    """Positions in `names` by value, in order of value.

    Numbers are cut into quarters if they are many, or if most have under `fewest` names. The rarest
    of many words go together.
    """
    given = {
        place: spelled(values[name])
        for place, name in enumerate(names)
        if values.get(name) not in (None, "")
    }
    counts = Counter(given.values())
    numbers = {text: value for text in counts if (value := number(text)) is not None}
    if len(numbers) < len(counts):
        labels = {text: text for text in sorted(counts)}
        if len(counts) > MOST_VALUES:
            common = sorted(labels, key=lambda text: -counts[text])[: MOST_VALUES - 1]
            labels = {text: text for text in sorted(common)}
    else:
        rising = sorted(numbers, key=lambda text: (numbers[text], text))
        labels = {text: text for text in rising}
        sizes = [counts[text] for text in rising]
        if len(sizes) > MOST_NUMBERS or (len(sizes) > 4 and np.median(sizes) < fewest):
            labels = _quarters(rising, sizes)
    groups: dict[str, list[int]] = {label: [] for label in (*labels.values(), OTHERS, NONE)}
    for place in range(len(names)):
        groups[labels.get(given[place], OTHERS) if place in given else NONE].append(place)
    return {label: places for label, places in groups.items() if places}


def _quarters(rising: list[str], counts: list[int]) -> dict[str, str]:
    quarter = 4 * (np.cumsum(counts) - np.divide(counts, 2)) // sum(counts)
    labels: dict[str, str] = {}
    for each in np.unique(quarter):
        texts = [rising[place] for place in np.flatnonzero(quarter == each)]
        ends = dict.fromkeys((texts[0], texts[-1]))
        labels |= dict.fromkeys(texts, " to ".join(f"{float(end):.6g}" for end in ends))
    return labels


def attribute_values(attributes: Mapping[str, Mapping[str, Any]], key: str) -> dict[str, Any]:
    """By system, for those that have the attribute."""
    values = {system: own[key] for system, own in attributes.items() if key in own}
    if not values:
        known = sorted({key for own in attributes.values() for key in own})
        remedy = suggest(key, known) if known else HOW_TO_ADD
        raise SetupError(f"No system has the attribute {key}. {remedy}")
    return values
