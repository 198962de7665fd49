"""Groups queries by the values of a tag, and systems by those of an attribute."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evalcluster.errors import SetupError, suggest

MOST_VALUES = 20  # with more distinct words than this, the rarest share a group
MOST_NUMBERS = 12  # with more distinct numbers, they are cut into quarters; tenths of 1 still fit
NONE = "(none)"  # the group of those that have no value
OTHERS = "(others)"  # the group of the rarest words
HOW_TO_ADD = "Under [systems.NAME], write such as attributes = { dimensions = 256 }."


def as_text(value: Any) -> str:
    """Returns a value as a study file spells it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def as_number(text: str) -> float | None:
    """Returns the finite number that a text spells, or None."""
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def group_by_value(
    names: Sequence[str], values: Mapping[str, Any], smallest_group: int = 1
) -> dict[str, list[int]]:
    """Returns the positions in `names` that have each value, in order of value.

    Numbers are cut into quarters if they are many, or if most of their groups would be smaller than
    `smallest_group`. Of many words, the rarest share one group.
    """
    text_at = {
        position: as_text(values[name])
        for position, name in enumerate(names)
        if values.get(name) not in (None, "")
    }
    counts = Counter(text_at.values())
    if all(as_number(text) is not None for text in counts):
        labels = _number_labels(counts, smallest_group)
    else:
        labels = _word_labels(counts)
    groups: dict[str, list[int]] = {label: [] for label in (*labels.values(), OTHERS, NONE)}
    for position in range(len(names)):
        label = labels.get(text_at[position], OTHERS) if position in text_at else NONE
        groups[label].append(position)
    return {label: positions for label, positions in groups.items() if positions}


def _word_labels(counts: Counter[str]) -> dict[str, str]:
    """Returns the group's label for each word that has a group of its own."""
    words = sorted(counts)
    if len(words) > MOST_VALUES:
        words = sorted(sorted(words, key=lambda word: -counts[word])[: MOST_VALUES - 1])
    return {word: word for word in words}


def _number_labels(counts: Counter[str], smallest_group: int) -> dict[str, str]:
    """Returns the group's label for each number: itself, or the range of its quarter."""
    rising = sorted(counts, key=lambda text: (float(text), text))
    sizes = [counts[text] for text in rising]
    are_many = len(sizes) > MOST_NUMBERS
    are_rare = len(sizes) > 4 and np.median(sizes) < smallest_group
    if not (are_many or are_rare):
        return {text: text for text in rising}

    # Each number goes to the quarter in which the middle of its own members falls.
    quarter_of = 4 * (np.cumsum(sizes) - np.divide(sizes, 2)) // sum(sizes)
    labels = {}
    for quarter in np.unique(quarter_of):
        texts = [rising[position] for position in np.flatnonzero(quarter_of == quarter)]
        label = f"{float(texts[0]):.6g}"
        if len(texts) > 1:
            label += f" to {float(texts[-1]):.6g}"
        labels.update(dict.fromkeys(texts, label))
    return labels


def attribute_values(attributes: Mapping[str, Mapping[str, Any]], key: str) -> dict[str, Any]:
    """Returns an attribute's value for each system that has it. Raises SetupError if none has."""
    values = {
        system: of_system[key] for system, of_system in attributes.items() if key in of_system
    }
    if not values:
        known = sorted({name for of_system in attributes.values() for name in of_system})
        remedy = suggest(key, known) if known else HOW_TO_ADD
        raise SetupError(f"No system has the attribute {key}. {remedy}")
    return values
