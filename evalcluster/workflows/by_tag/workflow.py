"""Finds out whether some kinds of query are harder, and whether the winner changes among them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evalcluster.errors import SetupError, counted, examples, suggest
from evalcluster.pool import Pool
from evalcluster.scoring.analysis import Analysis
from evalcluster.scoring.analysis_results import Score
from evalcluster.scoring.bounds import map_bounds, minus, resampled, rows, score_of
from evalcluster.scoring.groups import MOST_VALUES, OTHERS, group_by_value
from evalcluster.scoring.leaderboard import leaderboard
from evalcluster.scoring.results import Leaderboard
from evalcluster.stats.bootstrap import (
    EQUAL_WITHIN,
    FEWEST_QUERIES,
    best_first,
    has_enough_queries,
    surely_above,
)
from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Bounds
from evalcluster.workflows.by_tag.result import ByTag, Slice

SMALL_UNDER = 30  # a slice with fewer queries is marked as small

QueryGroups = dict[str, list[int]]  # the positions of the queries that have each value of a tag


def by_tag(analysis: Analysis, tags: Sequence[str], seed: int) -> ByTag:
    """Returns the slices of these tags, or of every useful tag if none is named."""
    pool = analysis.pool
    if not pool.tags:
        raise SetupError(
            "The queries have no tags. Give the queries file a header and a further column, such "
            "as id, text and kind."
        )
    for tag in tags:
        if tag not in pool.tags:
            raise SetupError(f"The queries have no tag {tag}. {suggest(tag, pool.tags)}")
    result = slice_by_tags(pool, analysis.metric, analysis.bounds, seed, tags)
    return analysis.with_context(result, settled=all(slice_.settled for slice_ in result.slices))


def slice_by_tags(
    pool: Pool, metric: Metric, bounds: Bounds, seed: int, tags: Sequence[str] = ()
) -> ByTag:
    """Returns a slice for each value of each tag. The report uses this too.

    With no `tags`, it takes every tag that divides the queries into a few kinds.
    """
    groups_by_tag = {
        tag: group_by_value(pool.queries, pool.tags[tag], FEWEST_QUERIES)
        for tag in tags or sorted(pool.tags)
    }
    notes = []
    useless = [tag for tag, groups in groups_by_tag.items() if _is_useless(groups)]
    if useless and not tags:
        groups_by_tag = {tag: groups for tag, groups in groups_by_tag.items() if tag not in useless}
        notes.append(
            f"Tags with one value, or with a value for nearly every query, are left out "
            f"unless named: {examples(useless, 8)}."
        )

    order = best_first(*bounds)
    leader = pool.systems[order[0]]
    lows, highs = (scores.mean(axis=1)[order] for scores in bounds)
    is_leader_certain = bool((highs[1:] <= lows[0] + EQUAL_WITHIN).all())
    certain_leader = leader if is_leader_certain else None
    slices = [
        _slice(pool, metric, bounds, seed, certain_leader, tag, value, queries)
        for tag, groups in groups_by_tag.items()
        for value, queries in groups.items()
    ]

    if any(OTHERS in groups for groups in groups_by_tag.values()):
        notes.append(f"{OTHERS} holds all but a tag's {MOST_VALUES - 1} commonest values.")
    if small := [f"{slice_.tag} = {slice_.value}" for slice_ in slices if slice_.small]:
        notes.append(
            f"{counted(len(small), 'slice is', 'slices are')} small, with under {SMALL_UNDER} "
            f"queries ({examples(small)}): intervals there run narrow, and under "
            f"{FEWEST_QUERIES} nothing is concluded."
        )
    if len(slices) > 2:
        notes.append(
            f"With {len(slices)} slices, one may stand out by chance. Confirm it on new queries."
        )
    return ByTag(
        metric=str(metric),
        queries=len(pool.queries),
        seed=seed,
        leader=leader,
        slices=slices,
        notes=notes,
    )


def _is_useless(groups: QueryGroups) -> bool:
    """Returns whether a tag has only one value, or is free text that differs for most queries."""
    if len(groups) == 1:
        return True
    sizes = [len(queries) for value, queries in groups.items() if value != OTHERS]
    return max(sizes) == 1 or (OTHERS in groups and float(np.median(sizes)) <= 2)


def _slice(
    pool: Pool,
    metric: Metric,
    bounds: Bounds,
    seed: int,
    leader: str | None,
    tag: str,
    value: str,
    queries: list[int],
) -> Slice:
    """Returns the slice of the queries at these positions. `leader` is None if it is in doubt."""
    # A query's scores rest on its own pairs, so this is the leaderboard of a study of these alone.
    slice_pool = replace(pool, queries=[pool.queries[query] for query in queries])
    slice_bounds = map_bounds(bounds, lambda scores: scores[:, queries])
    board = leaderboard(slice_pool, {metric: slice_bounds}, seed)

    query_means = map_bounds(bounds, lambda scores: scores.mean(axis=0))  # over the systems
    inside = rows(query_means, queries)
    outside = rows(query_means, np.delete(np.arange(len(pool.queries)), queries))
    inside_resampled = _resampled_mean(inside, seed)
    against_rest, difficulty = _compare_with_rest(inside, inside_resampled, outside, seed)
    return Slice(
        tag=tag,
        value=value,
        queries=len(queries),
        small=len(queries) < SMALL_UNDER,
        score=score_of(inside, inside_resampled),
        against_rest=against_rest,
        difficulty=difficulty,
        winner=_how_leader_fares(board, leader),
        best=board.best,
        settled=board.settled,
        systems=board.systems,
    )


def _compare_with_rest(
    inside: Bounds, inside_resampled: Bounds, outside: Bounds, seed: int
) -> tuple[Score | None, str]:
    """Returns a slice's mean minus that of the other queries, and whether it is harder."""
    outside_low, outside_high = outside
    if not len(outside_low):
        return None, "unclear"
    gap = minus(inside, (outside_low.mean(keepdims=True), outside_high.mean(keepdims=True)))
    if not has_enough_queries(min(len(inside[0]), len(outside_low))):
        return score_of(gap), "unclear"
    # These are other queries, so their samples must be independent of the slice's.
    outside_resampled = _resampled_mean(outside, seed + 1)
    difference = score_of(gap, minus(inside_resampled, outside_resampled))
    if surely_above(outside_resampled[0], inside_resampled[1]):
        return difference, "harder"
    if surely_above(inside_resampled[0], outside_resampled[1]):
        return difference, "easier"
    return difference, "unclear"


def _resampled_mean(query_scores: Bounds, seed: int) -> Bounds:
    return rows(resampled(map_bounds(query_scores, np.atleast_2d), seed), 0)


def _how_leader_fares(board: Leaderboard, leader: str | None) -> str:
    if leader is None or not has_enough_queries(board.queries):
        return "unclear"
    if leader not in board.best:
        return "changes"
    if not board.settled:
        return "unclear"
    return "holds" if board.best[0] == leader else "tied"
