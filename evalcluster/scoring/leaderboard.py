"""Makes a leaderboard from each system's scores on each query."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalcluster.errors import examples
from evalcluster.inputs.notes import sentences
from evalcluster.pool import Pool
from evalcluster.pool.top_results import TopResults
from evalcluster.results.base import Interval
from evalcluster.scoring.results import Leaderboard, SystemResult
from evalcluster.stats import bootstrap
from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Bounds

# For every other attribute, `prefer` favours the lowest value.
HIGHER_IS_BETTER = ("throughput_qps",)


def leaderboard(
    pool: Pool | TopResults,
    bounds: Mapping[Metric, Bounds],
    seed: int,
    *,
    definitions: Sequence[str] = (),
    attributes: Mapping[str, dict[str, Any]] | None = None,
    prefer: Sequence[str] = (),
    per_query: bool = False,
) -> Leaderboard:
    """Ranks the pool's systems on the first metric, with intervals and ties from a bootstrap.

    `bounds` has the least and the most of each metric's scores, as systems × queries.
    """
    attributes = attributes or {}
    resampled = bootstrap.resampled(list(bounds.values()), seed)
    deciding = next(iter(bounds.values()))
    comparison = bootstrap.compare_resampled(*deciding, *resampled[0])
    order = bootstrap.best_first(*deciding)
    leader = order[0]

    # By metric, with a value for each system.
    lows = {str(metric): low.mean(axis=1).tolist() for metric, (low, _) in bounds.items()}
    highs = {str(metric): high.mean(axis=1).tolist() for metric, (_, high) in bounds.items()}
    intervals = {
        str(metric): bootstrap.intervals(*draws).tolist()
        for metric, draws in zip(bounds, resampled, strict=True)
    }
    group_of = group_numbers(comparison)

    def system_result(system: int) -> SystemResult:
        scores: dict[str, float | None] = {}
        ranges: dict[str, Interval] = {}
        for metric in lows:
            low, high = lows[metric][system], highs[metric][system]
            if high - low > bootstrap.EQUAL_WITHIN:
                scores[metric] = None
                ranges[metric] = (low, high)
            else:
                scores[metric] = low
        return SystemResult(
            name=pool.systems[system],
            scores=scores,
            ranges=ranges,
            intervals={metric: tuple(rows[system]) for metric, rows in intervals.items()},
            rank_interval=(int(comparison.ranks[system, 0]), int(comparison.ranks[system, 1])),
            group=group_of[system],
            swap_probability=None if system == leader else float(comparison.swaps[leader, system]),
            attributes=attributes.get(pool.systems[system], {}),
            per_query=_scores_by_query(pool.queries, bounds, system) if per_query else None,
        )

    systems = [system_result(system) for system in order]
    best = [system.name for system in systems if system.group == 1]
    recommended, prefer_notes = recommend(best if comparison.settled else [], attributes, prefer)
    notes = sentences(pool.notes)
    if not comparison.has_enough_queries and len(systems) > 1:
        notes.append(bootstrap.TOO_FEW)
    return Leaderboard(
        systems=systems,
        best=best,
        recommended=recommended,
        settled=comparison.settled,
        metrics=list(lows),
        definitions=list(definitions),
        queries=len(pool.queries),
        seed=seed,
        notes=notes + prefer_notes,
    )


def group_numbers(comparison: bootstrap.SystemComparison) -> dict[int, int]:
    """Returns each system's group, counted from 1."""
    return {system: number for number, group in enumerate(comparison.groups, 1) for system in group}


def _scores_by_query(
    queries: list[str], bounds: Mapping[Metric, Bounds], system: int
) -> dict[str, dict[str, float]]:
    return {
        str(metric): dict(zip(queries, low[system].tolist(), strict=True))
        for metric, (low, _) in bounds.items()
    }


def recommend(
    tied: Sequence[str], attributes: Mapping[str, Mapping[str, Any]], prefer: Sequence[str]
) -> tuple[str | None, list[str]]:
    """Returns the tied system that `prefer` picks, and notes on any attributes that are unknown.

    That is the one with the lowest value of each preferred attribute in turn, and then the first.
    """
    if not tied or not prefer:
        return None, []

    def preference(system: str, key: str) -> tuple[int, Any]:
        """Returns a sort key: numbers come first, then words, and unknown values last."""
        value = attributes.get(system, {}).get(key)
        if value is None:
            return 2, ""
        if isinstance(value, str):
            return 1, value
        return 0, -value if key in HIGHER_IS_BETTER else value

    chosen = min(tied, key=lambda system: [preference(system, key) for key in prefer])
    notes = []
    for key in prefer:
        lacking = [system for system in tied if key not in attributes.get(system, {})]
        if lacking and len(tied) > 1:
            notes.append(
                f"{key} is not known for {examples(lacking)}, which prefer therefore puts last."
            )
    return chosen, notes


def metric_definitions(
    metrics: Sequence[Metric], relevant_from: float, *, pooled: bool
) -> list[str]:
    """Returns what a reader must know to compare these metrics' scores with anyone else's.

    `pooled` says that the grades cover only the pool, and not every relevant document.
    """
    definitions = []
    for metric in metrics:
        if metric.measure.value_kind == "gain":
            definitions.append(f"{metric} has {_kind_of_gain(metric)} gain.")
    if any(metric.measure.value_kind == "relevant" and metric.rel is None for metric in metrics):
        definitions.append(f"Grades from {relevant_from:g} are relevant.")
    if pooled:
        for metric in metrics:
            if metric.name == "R":
                definitions.append(
                    f"{metric} is pooled recall: of the relevant documents in this pool."
                )
            elif metric.measure.uses_pool:
                definitions.append(f"{metric} is relative to this pool.")
    return definitions


def _kind_of_gain(metric: Metric) -> str:
    if metric.gains:
        return "the stated"
    return "exponential" if metric.exponential else "linear"
