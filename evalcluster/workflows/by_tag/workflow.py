"""Are some kinds of query harder, and does the winner change among them?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evalcluster.errors import SetupError, counted, examples, suggest
from evalcluster.pool import Pool
from evalcluster.scoring.bounds import both, minus, resampled, rows, score_of
from evalcluster.scoring.groups import MOST_VALUES, OTHERS, grouped
from evalcluster.scoring.leaderboard import leaderboard
from evalcluster.scoring.results import Leaderboard
from evalcluster.stats.bootstrap import EQUAL_WITHIN, FEWEST_QUERIES, best_first, surely_above
from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Bounds
from evalcluster.workflows.by_tag.result import ByTag, Slice

SMALL_UNDER = 30


def by_tag(
    pool: Pool, metric: Metric, bounds: Bounds, seed: int, tags: Sequence[str] = ()
) -> ByTag:
    """With no `tags`, every tag that divides the queries into a few kinds."""
    for tag in tags:
        if tag not in pool.tags:
            raise SetupError(f"The queries have no tag {tag}. {_remedy(tag, pool)}")
    groups = {
        tag: grouped(pool.queries, pool.tags[tag], FEWEST_QUERIES)
        for tag in tags or sorted(pool.tags)
    }
    notes = []
    if not tags:
        useless = [tag for tag, own in groups.items() if len(own) == 1 or _is_free_text(own)]
        groups = {tag: own for tag, own in groups.items() if tag not in useless}
        if useless:
            notes.append(
                f"Tags with one value, or with a value for nearly every query, are left out "
                f"unless named: {examples(useless, 8)}."
            )
    order = best_first(*bounds)
    floor, ceiling = (side.mean(axis=1)[order] for side in bounds)
    is_sure = bool((ceiling[1:] <= floor[0] + EQUAL_WITHIN).all())
    leader = pool.systems[order[0]]
    slices = [
        _slice(pool, metric, bounds, seed, leader if is_sure else None, tag, value, places)
        for tag, own in groups.items()
        for value, places in own.items()
    ]
    if any(OTHERS in own for own in groups.values()):
        notes.append(f"{OTHERS} holds all but a tag's {MOST_VALUES - 1} commonest values.")
    if small := [f"{each.tag} = {each.value}" for each in slices if each.small]:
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


def require_tags(pool: Pool) -> None:
    if not pool.tags:
        raise SetupError(f"The queries have no tags. {_remedy('', pool)}")


def _remedy(tag: str, pool: Pool) -> str:
    if pool.tags:
        return suggest(tag, pool.tags)
    return "Give the queries file a header and a further column, such as id, text and kind."


def _is_free_text(groups: dict[str, list[int]]) -> bool:
    sizes = [len(places) for value, places in groups.items() if value != OTHERS]
    return max(sizes) == 1 or (OTHERS in groups and float(np.median(sizes)) <= 2)


def _slice(
    pool: Pool,
    metric: Metric,
    bounds: Bounds,
    seed: int,
    leader: str | None,
    tag: str,
    value: str,
    places: list[int],
) -> Slice:
    # A query's scores rest on its own pairs, so this is the leaderboard of a study of these alone.
    own = both(bounds, lambda scores: scores[:, places])
    named = replace(pool, queries=[pool.queries[place] for place in places])
    board = leaderboard(named, {metric: own}, [], seed)

    means = both(bounds, lambda scores: scores.mean(axis=0))
    here, rest = rows(means, places), rows(means, np.delete(np.arange(len(means[0])), places))
    drawn = _resampled(here, seed)
    against_rest, difficulty = None, "unclear"
    if len(rest[0]):
        gap = minus(here, (rest[0].mean(keepdims=True), rest[1].mean(keepdims=True)))
        against_rest = score_of(gap)
    if min(len(places), len(rest[0])) >= FEWEST_QUERIES:
        others = _resampled(rest, seed + 1)  # other queries, so the draws must be independent
        against_rest = score_of(gap, minus(drawn, others))
        if surely_above(others[0], drawn[1]):
            difficulty = "harder"
        elif surely_above(drawn[0], others[1]):
            difficulty = "easier"
    return Slice(
        tag=tag,
        value=value,
        queries=len(places),
        small=len(places) < SMALL_UNDER,
        score=score_of(here, drawn),
        against_rest=against_rest,
        difficulty=difficulty,
        winner=_winner(board, leader),
        best=board.best,
        settled=board.settled,
        systems=board.systems,
    )


def _resampled(means: Bounds, seed: int) -> Bounds:
    return rows(resampled(both(means, np.atleast_2d), seed), 0)


def _winner(board: Leaderboard, leader: str | None) -> str:
    if leader is None or board.queries < FEWEST_QUERIES:
        return "unclear"
    if leader not in board.best:
        return "changes"
    if not board.settled:
        return "unclear"
    return "holds" if board.best[0] == leader else "tied"
