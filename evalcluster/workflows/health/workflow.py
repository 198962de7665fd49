"""How far a study's answer leans on who is in its pool, and on how many queries it has."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evalcluster.errors import counted
from evalcluster.grading.judge_grades import grades_of
from evalcluster.pool import Pool
from evalcluster.scoring.analysis import Analysis
from evalcluster.scoring.bounds import is_exact, minus, resampled, rows, score_of
from evalcluster.scoring.groups import attribute_values, spelled
from evalcluster.stats import bootstrap
from evalcluster.stats.bootstrap import best_first, middles
from evalcluster.stats.leave_out import LeaveOut
from evalcluster.stats.power import more_queries
from evalcluster.workflows.health.result import Contribution, Health, Tie

FAMILY = "family"


def health(
    question: Analysis,
    seed: int,
    family: str | None = None,
) -> Health:
    """Systems that share a value of the attribute `family` are also left out together."""
    judge_grades, pool, metric, bounds = (
        question.judge_grades,
        question.pool,
        question.metric,
        question.bounds,
    )
    judge, attributes = judge_grades.judge, judge_grades.workspace.attributes
    if family is None and any(FAMILY in own for own in attributes.values()):
        family = FAMILY
    families = _families(pool, attribute_values(attributes, family)) if family else {}
    rankings, grades = pool.rankings(), grades_of(question.pair_status)
    relevant = grades >= (judge.relevant_from if metric.rel is None else metric.rel)
    ungraded = np.isnan(grades)
    leave_out = LeaveOut(rankings, grades, metric, *judge_grades.scale)

    drawn = resampled(bounds, seed)
    standings = bootstrap.standings(*bounds, *drawn)
    order, middle = best_first(*bounds).tolist(), middles(*bounds)
    ahead = middle[:, None] > middle
    surely_ahead = ahead & standings.beats

    def contribution(name: str, members: list[int]) -> Contribution:
        pairs, unique, without = leave_out.without(members)
        members = [system for system in order if system in members]
        others = np.array([system for system in order if system not in members], int)
        moved = middles(*without)
        among = np.ix_(others, others)
        swapped = (ahead & (moved[:, None] < moved))[among]
        overtaken = len(others) > 0 and moved[others].max() > moved[others[0]]
        return Contribution(
            name=name,
            systems=[pool.systems[system] for system in members],
            pairs=pairs,
            unique=len(unique),
            unique_relevant=int(relevant[unique].sum()),
            unique_ungraded=int(ungraded[unique].sum()),
            score=score_of(rows(bounds, members[0])),
            score_left_out=score_of(rows(without, members[0])),
            rank=1 + int((middle > middle[members[0]]).sum()),
            rank_left_out=1 + int((moved > moved[members[0]]).sum()),
            swaps=int(swapped.sum()),
            untied_swaps=int((swapped & surely_ahead[among]).sum()),
            new_leader=pool.systems[others[moved[others].argmax()]] if overtaken else None,
        )

    def tie(system: int) -> Tie:
        gap = minus(rows(bounds, order[0]), rows(bounds, system))
        return Tie(
            leader=pool.systems[order[0]],
            system=pool.systems[system],
            difference=score_of(gap, minus(rows(drawn, order[0]), rows(drawn, system))),
            swap_probability=float(standings.swaps[order[0], system]),
            more_queries=more_queries(gap[0]) if is_exact(gap) else None,
        )

    barren = rankings.per_query(relevant.astype(np.float64)) == 0
    waiting = rankings.per_query(ungraded.astype(np.float64)) > 0
    notes = []
    if len(pool.queries) < bootstrap.FEWEST_QUERIES:
        notes.append(bootstrap.TOO_FEW)
    if ungraded.any():
        notes.append(
            f"With {counted(int(ungraded.sum()), 'pair')} ungraded, ranks and swaps go by the "
            "middle of each range, and may change."
        )
    return Health(
        metric=str(metric),
        queries=len(pool.queries),
        seed=seed,
        pairs=len(grades),
        relevant=int(relevant.sum()),
        ungraded=int(ungraded.sum()),
        systems=[contribution(pool.systems[system], [system]) for system in order],
        family=family,
        families=sorted((contribution(*one) for one in families.items()), key=lambda c: c.rank),
        nothing_relevant=[pool.queries[query] for query in np.flatnonzero(barren & ~waiting)],
        nothing_relevant_yet=[pool.queries[query] for query in np.flatnonzero(barren & waiting)],
        ties=[tie(system) for system in order[1:] if system in standings.groups[0]],
        settled=standings.settled,
        notes=notes,
    )


def _families(pool: Pool, values: Mapping[str, Any]) -> dict[str, list[int]]:
    families: dict[str, list[int]] = {}
    for system, name in enumerate(pool.systems):
        if name in values:
            families.setdefault(spelled(values[name]), []).append(system)
    return families
