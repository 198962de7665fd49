"""Two systems head to head."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.grading.pair_texts import WORDS, with_texts_and_reasoning
from evalcluster.pool import IDS, Pool
from evalcluster.scoring.analysis import Analysis
from evalcluster.scoring.bounds import is_exact, minus, resampled, rows, score_of
from evalcluster.stats import bootstrap
from evalcluster.stats.bootstrap import best_first
from evalcluster.stats.power import more_queries
from evalcluster.stats.rankings import Bounds
from evalcluster.workflows.versus.result import DifferingQuery, HeadToHead, Retrieved


def versus(
    question: Analysis,
    first: str,
    second: str,
    seed: int,
    queries: int | Sequence[str] = 5,
    documents: int = 10,
) -> HeadToHead:
    """Lays out the `queries` that differ most, or those named, with the top `documents` of each."""
    pool, metric, bounds = question.pool, question.metric, question.bounds
    pool.require([first, second])
    if first == second:
        raise SetupError(f"Name two different systems; both are {first}.")
    if documents < 1 or (isinstance(queries, int) and queries < 0):
        raise SetupError("--queries takes a number from 0 up, and --documents one from 1 up.")
    names = first, second
    both = rows(bounds, [pool.systems.index(name) for name in names])
    drawn = resampled(both, seed)
    standings = bootstrap.standings(*both, *drawn)
    order = best_first(*both)
    best = [names[side] for side in order if side in standings.groups[0]]

    gap = minus(rows(both, 0), rows(both, 1))
    wins = int((gap[0] > bootstrap.EQUAL_WITHIN).sum())
    losses = int((gap[1] < -bootstrap.EQUAL_WITHIN).sum())
    ties = int((np.abs(gap).max(axis=0) <= bootstrap.EQUAL_WITHIN).sum())
    chosen = _chosen(pool, gap, queries)
    cutoff = min(documents, metric.cutoff or documents)
    listed = _documents(question, names, [pool.queries[q] for q in chosen], cutoff)
    differing = []
    for query in chosen:
        own = listed.filter(pl.col("query_id") == pool.queries[query])
        scores = both[0][:, query], both[1][:, query]
        differing.append(
            DifferingQuery(
                query_id=pool.queries[query],
                query=next(iter(own["query"]), None),
                first_score=score_of(rows(scores, 0)),
                second_score=score_of(rows(scores, 1)),
                difference=score_of(rows(gap, query)),
                documents=[Retrieved(**row) for row in own.drop("query_id", "query").to_dicts()],
            )
        )
    few = len(pool.queries) < bootstrap.FEWEST_QUERIES
    return HeadToHead(
        metric=str(metric),
        queries=len(pool.queries),
        seed=seed,
        first=first,
        second=second,
        first_score=score_of(rows(both, 0), rows(drawn, 0)),
        second_score=score_of(rows(both, 1), rows(drawn, 1)),
        difference=score_of(gap, minus(rows(drawn, 0), rows(drawn, 1))),
        swap_probability=float(standings.swaps[order[0], order[1]]),
        best=best,
        settled=standings.settled,
        more_queries=more_queries(gap[0]) if len(best) > 1 and is_exact(gap) else None,
        wins=wins,
        ties=ties,
        losses=losses,
        undecided=len(pool.queries) - wins - ties - losses,
        differing=differing,
        notes=[bootstrap.TOO_FEW] * few,
    )


def _chosen(pool: Pool, gap: Bounds, queries: int | Sequence[str]) -> list[int]:
    if isinstance(queries, int):
        # By the difference that is certain, so that a wide range does not pass for a large one.
        certain = np.round(np.maximum(gap[0], -gap[1]), 10)
        largest = np.argsort(-certain, kind="stable")[:queries]
        return [int(query) for query in largest if certain[query] > 0]
    if unknown := [query for query in queries if query not in pool.queries]:
        raise SetupError(
            f"The study has no query {examples(unknown)}. Its ids are {examples(pool.queries)}"
        )
    return [pool.queries.index(query) for query in dict.fromkeys(queries)]


def _documents(
    question: Analysis,
    names: tuple[str, str],
    query_ids: list[str],
    cutoff: int,
) -> pl.DataFrame:
    """The fields of `Retrieved`, with each one's `query_id` and `query`."""
    pool, pair_status = question.pool, question.pair_status
    pairs = pair_status.with_row_index("pair").filter(pl.col("query_id").is_in(query_ids))
    sides = [
        pool.ranks.filter(pl.col("system") == pool.systems.index(name))
        .join(pairs.select("pair"), on="pair", maintain_order="left")
        .with_columns(system=pl.lit(name))
        for name in names
    ]
    listed = pl.concat(
        own.filter(pl.col("rank") <= cutoff).join(
            other.select("pair", other_rank="rank"), on="pair", how="left", maintain_order="left"
        )
        for own, other in (sides, sides[::-1])
    )
    pairs = with_texts_and_reasoning(
        question.judge_grades, pairs.join(listed, on="pair", how="semi")
    )
    described = pairs.select("pair", *IDS, pl.col("grade").cast(pl.Float64), *WORDS)
    return listed.join(described, on="pair", maintain_order="left").drop("pair")
