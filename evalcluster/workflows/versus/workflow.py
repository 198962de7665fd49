"""Sets two systems head to head, and lays out the queries on which they differ most."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.grading.pair_texts import READABLE_COLUMNS, with_texts_and_reasoning
from evalcluster.inputs.columns import IDS
from evalcluster.pool import Pool
from evalcluster.scoring.analysis import Analysis
from evalcluster.scoring.bounds import is_exact, resampled, row_difference, rows, score_of
from evalcluster.stats import bootstrap
from evalcluster.stats.power import more_queries
from evalcluster.stats.rankings import Bounds
from evalcluster.workflows.versus.result import DifferingQuery, HeadToHead, Retrieved


def versus(
    analysis: Analysis,
    first: str,
    second: str,
    queries: int | Sequence[str],
    documents: int,
    seed: int,
) -> HeadToHead:
    """Compares two systems, and lays out both rankings of some queries, `documents` deep.

    `queries` is either how many of those that differ most, or their ids.
    """
    pool = analysis.pool
    names = (first, second)
    pool.require(names)
    if first == second:
        raise SetupError(f"Name two different systems; both are {first}.")
    if documents < 1 or (isinstance(queries, int) and queries < 0):
        raise SetupError("--queries takes a number from 0 up, and --documents one from 1 up.")

    # From here on, row 0 is the first system and row 1 the second.
    scores = rows(analysis.bounds, [pool.systems.index(name) for name in names])
    resampled_means = resampled(scores, seed)
    comparison = bootstrap.compare_resampled(*scores, *resampled_means)
    order = bootstrap.best_first(*scores)
    best = [names[row] for row in order if row in comparison.groups[0]]

    gap = row_difference(scores, 0, 1)
    wins = int((gap[0] > bootstrap.EQUAL_WITHIN).sum())
    losses = int((gap[1] < -bootstrap.EQUAL_WITHIN).sum())
    ties = int((np.abs(gap).max(axis=0) <= bootstrap.EQUAL_WITHIN).sum())

    shown = _queries_to_show(pool, gap, queries)
    depth = min(documents, analysis.metric.cutoff or documents)
    retrieved = _retrieved(analysis, names, [pool.queries[query] for query in shown], depth)
    result = HeadToHead(
        metric=str(analysis.metric),
        queries=len(pool.queries),
        seed=seed,
        first=first,
        second=second,
        first_score=score_of(rows(scores, 0), rows(resampled_means, 0)),
        second_score=score_of(rows(scores, 1), rows(resampled_means, 1)),
        difference=score_of(gap, row_difference(resampled_means, 0, 1)),
        swap_probability=float(comparison.swaps[order[0], order[1]]),
        best=best,
        settled=comparison.settled,
        more_queries=more_queries(gap[0]) if len(best) > 1 and is_exact(gap) else None,
        wins=wins,
        ties=ties,
        losses=losses,
        undecided=len(pool.queries) - wins - ties - losses,
        differing=[_differing_query(pool, scores, query, retrieved) for query in shown],
        notes=[] if comparison.has_enough_queries else [bootstrap.TOO_FEW],
    )
    return analysis.with_context(result, settled=result.settled)


def _queries_to_show(pool: Pool, gap: Bounds, queries: int | Sequence[str]) -> list[int]:
    """Returns the positions of the queries that were named, or of so many that differ most."""
    if isinstance(queries, int):
        # By the difference that is certain, so that a wide range does not pass for a large one.
        certain_gap = np.round(np.maximum(gap[0], -gap[1]), 10)
        largest = np.argsort(-certain_gap, kind="stable")[:queries]
        return [int(query) for query in largest if certain_gap[query] > 0]
    if unknown := [query for query in queries if query not in pool.queries]:
        raise SetupError(
            f"The study has no query {examples(unknown)}. Its ids are {examples(pool.queries)}"
        )
    return [pool.queries.index(query) for query in dict.fromkeys(queries)]


def _differing_query(
    pool: Pool, scores: Bounds, query: int, retrieved: pl.DataFrame
) -> DifferingQuery:
    results = retrieved.filter(pl.col("query_id") == pool.queries[query])
    query_scores = scores[0][:, query], scores[1][:, query]
    return DifferingQuery(
        query_id=pool.queries[query],
        query=results["query"][0] if results.height else None,
        first_score=score_of(rows(query_scores, 0)),
        second_score=score_of(rows(query_scores, 1)),
        difference=score_of(row_difference(query_scores, 0, 1)),
        documents=[
            Retrieved(
                system=row["system"],
                rank=row["rank"],
                doc_id=row["doc_id"],
                other_rank=row["other_rank"],
                grade=row["grade"],
                title=row["title"],
                text=row["text"],
                reasoning=row["reasoning"],
            )
            for row in results.iter_rows(named=True)
        ],
    )


def _retrieved(
    analysis: Analysis, names: tuple[str, str], query_ids: list[str], depth: int
) -> pl.DataFrame:
    """Returns both systems' top results for these queries, with grades, texts and other ranks."""
    pool = analysis.pool
    pairs = analysis.pair_status.with_row_index("pair").filter(pl.col("query_id").is_in(query_ids))

    def results_of(name: str) -> pl.DataFrame:
        results = pool.ranks.filter(pl.col("system") == pool.systems.index(name))
        results = results.join(pairs.select("pair"), on="pair", maintain_order="left")
        return results.with_columns(system=pl.lit(name))

    def top_with_other_rank(results: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
        other_ranks = others.select("pair", other_rank="rank")
        top = results.filter(pl.col("rank") <= depth)
        return top.join(other_ranks, on="pair", how="left", maintain_order="left")

    first, second = (results_of(name) for name in names)
    listed = pl.concat([top_with_other_rank(first, second), top_with_other_rank(second, first)])
    pairs = with_texts_and_reasoning(analysis.grades, pairs.join(listed, on="pair", how="semi"))
    details = pairs.select("pair", *IDS, pl.col("grade").cast(pl.Float64), *READABLE_COLUMNS)
    return listed.join(details, on="pair", maintain_order="left")
