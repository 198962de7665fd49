"""From grades to a leaderboard."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evalcluster.errors import examples
from evalcluster.inputs.notes import sentences
from evalcluster.pool import Pool
from evalcluster.pool.top_results import TopResults
from evalcluster.results.base import Interval
from evalcluster.scoring.results import Leaderboard, SystemResult
from evalcluster.stats import bootstrap
from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Bounds, Floats

HIGHER_IS_BETTER = ("throughput_qps",)


def leaderboard(
    pool: Pool | TopResults,
    bounds: Mapping[Metric, Bounds],
    definitions: list[str],
    seed: int,
    attributes: Mapping[str, dict[str, Any]] | None = None,
    per_query: bool = False,
    prefer: Sequence[str] = (),
) -> Leaderboard:
    """`bounds` has each metric's least and most, as systems × queries. The first decides."""
    drawn = bootstrap.resampled(list(bounds.values()), seed)
    deciding = next(iter(bounds.values()))
    standings, order = bootstrap.standings(*deciding, *drawn[0]), bootstrap.best_first(*deciding)
    groups = {one: number for number, group in enumerate(standings.groups, 1) for one in group}
    leader = order[0]

    names = [str(metric) for metric in bounds]
    means = [np.stack([low.mean(axis=1), high.mean(axis=1)], 1) for low, high in bounds.values()]
    intervals = [bootstrap.intervals(*pair) for pair in drawn]
    systems = []
    for system in order:
        spans = {name: _pair(mean[system]) for name, mean in zip(names, means, strict=True)}
        ranges = {
            k: span for k, span in spans.items() if span[1] - span[0] > bootstrap.EQUAL_WITHIN
        }
        by_query = {
            str(metric): dict(zip(pool.queries, low[system].tolist(), strict=True))
            for metric, (low, _) in bounds.items()
            if per_query
        }
        systems.append(
            SystemResult(
                name=pool.systems[system],
                scores={name: None if name in ranges else spans[name][0] for name in names},
                ranges=ranges,
                intervals={n: _pair(i[system]) for n, i in zip(names, intervals, strict=True)},
                rank_interval=(int(standings.ranks[system, 0]), int(standings.ranks[system, 1])),
                group=groups[system],
                swap_probability=None
                if system == leader
                else float(standings.swaps[leader, system]),
                attributes=(attributes or {}).get(pool.systems[system], {}),
                per_query=by_query or None,
            )
        )
    notes = sentences(pool.notes)
    if len(pool.queries) < bootstrap.FEWEST_QUERIES and len(systems) > 1:
        notes.append(bootstrap.TOO_FEW)
    best = [system.name for system in systems if system.group == 1]
    recommended, unknown = recommend(best if standings.settled else [], attributes or {}, prefer)
    return Leaderboard(
        systems=systems,
        best=best,
        recommended=recommended,
        settled=standings.settled,
        metrics=names,
        definitions=definitions,
        queries=len(pool.queries),
        seed=seed,
        notes=notes + unknown,
    )


def recommend(
    tied: Sequence[str], attributes: Mapping[str, Mapping[str, Any]], prefer: Sequence[str]
) -> tuple[str | None, list[str]]:
    """The lowest by each preferred attribute in turn, then the first; and notes on the choice."""
    if not tied or not prefer:
        return None, []

    def preference(name: str, key: str) -> tuple[int, Any]:
        value = attributes.get(name, {}).get(key)
        if value is None or isinstance(value, str):
            return 1 + (value is None), value or ""
        return 0, -value if key in HIGHER_IS_BETTER else value

    notes = [
        f"{key} is not known for {examples(lacking)}, which prefer therefore puts last."
        for key in prefer
        if (lacking := [name for name in tied if key not in attributes.get(name, {})])
    ]
    chosen = min(tied, key=lambda name: [preference(name, key) for key in prefer])
    return chosen, notes if len(tied) > 1 else []


def _pair(values: Floats) -> Interval:
    return float(values[0]), float(values[1])


def define(metrics: Sequence[Metric], relevant_from: float, pooled: bool) -> list[str]:
    """What a reader must know to compare these figures with anyone else's."""
    said = []
    for metric in metrics:
        if metric.measure.worth == "gain":
            gain = "exponential" if metric.exponential else "linear"
            said.append(f"{metric} has {'the stated' if metric.gains else gain} gain.")
    if any(metric.measure.worth == "relevant" and metric.rel is None for metric in metrics):
        said.append(f"Grades from {relevant_from:g} are relevant.")
    for metric in metrics if pooled else ():
        if metric.name == "R":
            said.append(f"{metric} is pooled recall: of the relevant documents in this pool.")
        elif metric.measure.uses_pool:
            said.append(f"{metric} is relative to this pool.")
    return said
