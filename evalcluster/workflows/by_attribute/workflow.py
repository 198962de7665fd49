"""Does an attribute of the systems matter?"""

from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from evalcluster.errors import SetupError, examples
from evalcluster.pool import Pool
from evalcluster.scoring.bounds import minus, resampled, rows, score_of
from evalcluster.scoring.groups import HOW_TO_ADD, NONE, attribute_values, grouped, number, spelled
from evalcluster.stats import bootstrap
from evalcluster.stats.bootstrap import best_first
from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Bounds
from evalcluster.workflows.by_attribute.result import ByAttribute, Level

Attributes = Mapping[str, Mapping[str, Any]]


def by_attribute(
    pool: Pool,
    attributes: Attributes,
    metric: Metric,
    bounds: Bounds,
    seed: int,
    keys: Sequence[str] = (),
    where: Mapping[str, Any] | None = None,
) -> ByAttribute:
    """Among the systems that match `where`; with no `keys`, by each attribute that varies."""
    wanted = {key: spelled(value) for key, value in (where or {}).items()}
    among = [pool.systems[system] for system in best_first(*bounds)]
    for key, value in wanted.items():
        among = _matching(among, attribute_values(attributes, key), key, value)
    known = sorted({key for name in among for key in attributes.get(name, {})})
    every = {key: grouped(among, attribute_values(attributes, key)) for key in (*known, *keys)}
    varying = [key for key, groups in every.items() if len(groups.keys() - {NONE}) > 1]
    for key in keys:
        if key not in varying:
            raise SetupError(
                f"{key} does not take two values among {examples(among)}, so there is nothing to "
                f"compare. {HOW_TO_ADD}"
            )
    if not varying:
        raise SetupError(f"No attribute takes two values among {examples(among)}. {HOW_TO_ADD}")

    levels: list[Level] = []
    matters, notes, settled = {}, [], True
    for key in dict.fromkeys(keys or varying):
        groups = {value: [among[place] for place in places] for value, places in every[key].items()}
        if lacking := groups.pop(NONE, None):
            notes.append(f"Left out for want of {key}: {examples(lacking, 8)}.")
        own, is_settled = _levels(pool, bounds, seed, key, groups)
        levels, settled = levels + own, settled and is_settled
        is_known = is_settled and len(pool.queries) >= bootstrap.FEWEST_QUERIES
        is_split = any(level.group > 1 for level in own)
        matters[key] = "yes" if is_split else "tied" if is_known else "unclear"
        if uneven := [other for other in varying if other != key and _is_uneven(every, key, other)]:
            notes.append(
                f"Systems that differ in {key} also differ in {examples(uneven, 8)}, which may be "
                "the cause. --where holds an attribute fixed."
            )
    if len(pool.queries) < bootstrap.FEWEST_QUERIES:
        notes.append(f"With under {bootstrap.FEWEST_QUERIES} queries, nothing is concluded.")
    return ByAttribute(
        metric=str(metric),
        queries=len(pool.queries),
        seed=seed,
        where=wanted,
        matters=matters,
        settled=settled,
        levels=levels,
        notes=notes,
    )


def _matching(among: list[str], values: Mapping[str, Any], key: str, wanted: str) -> list[str]:
    given = {name: spelled(values[name]) for name in among if name in values}
    amount = number(wanted)
    found = [
        name
        for name, text in given.items()
        if text == wanted or (amount is not None and number(text) == amount)
    ]
    if not found:
        others = examples(sorted(set(given.values())), 8)
        remedy = f"Choose from {others}." if given else "Leave out another --where."
        raise SetupError(f"No system is left with {key} = {wanted}. {remedy}")
    return found


def _levels(
    pool: Pool, bounds: Bounds, seed: int, key: str, groups: dict[str, list[str]]
) -> tuple[list[Level], bool]:
    """Each value counts as one system, whose score on a query is the mean of its own."""
    members = [sorted(map(pool.systems.index, names)) for names in groups.values()]
    low, high = (np.stack([side[own].mean(axis=0) for own in members]) for side in bounds)
    means, leader = (low, high), int(best_first(low, high)[0])
    drawn = resampled(means, seed)
    standings = bootstrap.standings(*means, *drawn)
    group = {level: place for place, own in enumerate(standings.groups, 1) for level in own}
    levels = []
    for level, (value, names) in enumerate(groups.items()):
        gaps = (minus(rows(own, level), rows(own, leader)) for own in (means, drawn))
        levels.append(
            Level(
                attribute=key,
                value=value,
                systems=names,
                score=score_of(rows(means, level), rows(drawn, level)),
                difference=None if level == leader else score_of(*gaps),
                swap_probability=None if level == leader else float(standings.swaps[leader, level]),
                group=group[level],
            )
        )
    return levels, standings.settled


def _is_uneven(every: Mapping[str, dict[str, list[int]]], key: str, other: str) -> bool:
    """Whether the values of `key` hold those of `other` in different shares."""
    value = {place: label for label, places in every[other].items() for place in places}
    shares = [
        {k: Fraction(n, len(places)) for k, n in Counter(map(value.get, places)).items()}
        for label, places in every[key].items()
        if label != NONE
    ]
    return any(share != shares[0] for share in shares)
