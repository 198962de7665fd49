"""Finds out whether an attribute of the systems makes a difference to their scores."""

from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from evalcluster.errors import SetupError, examples
from evalcluster.scoring.analysis import Analysis
from evalcluster.scoring.bounds import resampled, row_difference, rows, score_of
from evalcluster.scoring.groups import (
    HOW_TO_ADD,
    NONE,
    as_number,
    as_text,
    attribute_values,
    group_by_value,
)
from evalcluster.scoring.leaderboard import group_numbers
from evalcluster.stats import bootstrap
from evalcluster.workflows.by_attribute.result import ByAttribute, Level

SystemGroups = dict[str, list[str]]  # the systems that have each value of an attribute


def by_attribute(
    analysis: Analysis, attributes: Sequence[str], where: Mapping[str, Any], seed: int
) -> ByAttribute:
    """Compares the values of each attribute, among the systems that match `where`.

    With no `attributes`, it takes each one that varies among those systems.
    """
    pool = analysis.pool
    conditions = {key: as_text(value) for key, value in where.items()}
    systems = [pool.systems[system] for system in bootstrap.best_first(*analysis.bounds)]
    for key, value in conditions.items():
        systems = _matching(systems, attribute_values(analysis.attributes, key), key, value)

    known = sorted({key for name in systems for key in analysis.attributes.get(name, {})})
    groups_of = {key: _groups(analysis, systems, key) for key in (*known, *attributes)}
    varying = [key for key, groups in groups_of.items() if len(groups.keys() - {NONE}) > 1]
    for key in attributes:
        if key not in varying:
            raise SetupError(
                f"{key} does not take two values among {examples(systems)}, so there is nothing to "
                f"compare. {HOW_TO_ADD}"
            )
    if not varying:
        raise SetupError(f"No attribute takes two values among {examples(systems)}. {HOW_TO_ADD}")

    has_enough_queries = bootstrap.has_enough_queries(len(pool.queries))
    all_levels: list[Level] = []
    matters = {}
    notes = []
    all_settled = True
    for key in dict.fromkeys(attributes or varying):
        groups = dict(groups_of[key])
        if lacking := groups.pop(NONE, None):
            notes.append(f"Left out for want of {key}: {examples(lacking, 8)}.")
        levels, settled = _levels(analysis, key, groups, seed)
        all_levels += levels
        all_settled = all_settled and settled
        if any(level.group > 1 for level in levels):
            matters[key] = "yes"
        else:
            matters[key] = "tied" if settled and has_enough_queries else "unclear"
        confounders = [
            other for other in varying if other != key and _is_confounded(groups, groups_of[other])
        ]
        if confounders:
            notes.append(
                f"Systems that differ in {key} also differ in {examples(confounders, 8)}, which "
                "may be the cause. --where holds an attribute fixed."
            )
    if not has_enough_queries:
        notes.append(f"With under {bootstrap.FEWEST_QUERIES} queries, nothing is concluded.")
    result = ByAttribute(
        metric=str(analysis.metric),
        queries=len(pool.queries),
        seed=seed,
        where=conditions,
        matters=matters,
        settled=all_settled,
        levels=all_levels,
        notes=notes,
    )
    return analysis.with_context(result, settled=all_settled)


def _matching(systems: list[str], values: Mapping[str, Any], key: str, wanted: str) -> list[str]:
    """Returns the systems whose value is `wanted`, as text or as a number (so 1 matches 1.0)."""
    texts = {name: as_text(values[name]) for name in systems if name in values}
    wanted_number = as_number(wanted)
    matching = [
        name
        for name, text in texts.items()
        if text == wanted or (wanted_number is not None and as_number(text) == wanted_number)
    ]
    if not matching:
        choices = examples(sorted(set(texts.values())), 8)
        remedy = f"Choose from {choices}." if texts else "Leave out another --where."
        raise SetupError(f"No system is left with {key} = {wanted}. {remedy}")
    return matching


def _groups(analysis: Analysis, systems: list[str], key: str) -> SystemGroups:
    groups = group_by_value(systems, attribute_values(analysis.attributes, key))
    return {
        value: [systems[position] for position in positions] for value, positions in groups.items()
    }


def _levels(
    analysis: Analysis, key: str, groups: SystemGroups, seed: int
) -> tuple[list[Level], bool]:
    """Returns a level for each value, and whether no missing grade could change which are best.

    Each value counts as one system, whose score on a query is the mean of its members' scores.
    """
    members = [sorted(map(analysis.pool.systems.index, names)) for names in groups.values()]
    low, high = (
        np.stack([scores[systems].mean(axis=0) for systems in members])
        for scores in analysis.bounds
    )
    means = (low, high)
    resampled_means = resampled(means, seed)
    comparison = bootstrap.compare_resampled(*means, *resampled_means)
    leader = int(bootstrap.best_first(*means)[0])
    group_of = group_numbers(comparison)
    levels = []
    for level, (value, names) in enumerate(groups.items()):
        difference = swap_probability = None
        if level != leader:
            difference = score_of(
                row_difference(means, level, leader), row_difference(resampled_means, level, leader)
            )
            swap_probability = float(comparison.swaps[leader, level])
        levels.append(
            Level(
                attribute=key,
                value=value,
                systems=names,
                score=score_of(rows(means, level), rows(resampled_means, level)),
                difference=difference,
                swap_probability=swap_probability,
                group=group_of[level],
            )
        )
    return levels, comparison.settled


def _is_confounded(groups: SystemGroups, other_groups: SystemGroups) -> bool:
    """Returns whether the groups of one attribute hold the values of another in unequal shares."""
    other_value = {name: value for value, names in other_groups.items() for name in names}
    shares = []
    for names in groups.values():
        counts = Counter(other_value[name] for name in names)
        shares.append({value: Fraction(count, len(names)) for value, count in counts.items()})
    return any(share != shares[0] for share in shares)
