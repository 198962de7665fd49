"""Chooses the queries that a reader can open, each with every system's ranking of it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from evalcluster.grading.pair_texts import READABLE_COLUMNS, with_texts_and_reasoning
from evalcluster.stats.rankings import Ints
from evalcluster.workflows.report.findings.scored_study import ScoredStudy

LONGEST_TEXT = 1000  # characters
_DEEPEST_RANK = 20
# More pairs or results than these would not fit in a page, even with no text.
_MOST_PAIRS = 25_000
_MOST_RESULTS = 250_000
_RIVALS = 3  # the systems after the leader whose wins and losses against it come first


class ExampleDocument(NamedTuple):
    """A document of an example. The page's script reads the fields by position."""

    name: str
    grade: float | None
    title: str | None
    text: str | None
    reasoning: str | None


@dataclass(frozen=True)
class ExampleQuery:
    """One query. The lists by system are in the leaderboard's order."""

    name: str
    query: str | None
    documents: list[ExampleDocument]
    rankings: list[list[int]]  # for each system: positions in `documents`, best first
    scores: list[list[float]]  # for each system: its score, or the least and the most


def depth_shown(study: ScoredStudy) -> int:
    """Returns how many of each system's results an example has."""
    return min(study.metric.cutoff or study.grades.workspace.settings.pool_depth, _DEEPEST_RANK)


def example_queries(study: ScoredStudy, *, text: bool) -> list[ExampleQuery]:
    """Returns as many queries as a page can hold, those that tell the systems apart first."""
    pool = study.pool
    order = study.order
    # `query_number` is a position in `pool.queries`, and `pair` one in `pool.pairs`.
    query_number = pl.col("query_id").cast(pl.Enum(pool.queries)).to_physical().cast(pl.Int64)
    pairs = study.pair_status.with_row_index("pair").with_columns(query_number=query_number)
    results = pool.ranks.filter(pl.col("rank") <= depth_shown(study))
    results = results.with_columns(query_number=pairs["query_number"].gather(results["pair"]))
    chosen = _first_that_fit(_by_interest(study), results)
    results = results.filter(pl.col("query_number").is_in(chosen))

    pairs = pairs[results["pair"].unique().sort()]
    pairs = _with_text(study, pairs) if text else _anonymised(pairs)
    pairs = pairs.with_columns(position=pl.int_range(pl.len()).over("query_number"))
    lists = (
        results.join(pairs.select("pair", "position"), on="pair")
        .group_by("query_number", "system")
        .agg(pl.col("position").sort_by("rank"))
    )
    ranking_of = {(query, system): positions for query, system, positions in lists.iter_rows()}
    pairs_of = pairs.partition_by("query_number", as_dict=True)
    # As chosen queries × systems × the two bounds.
    bounds = np.stack(study.bounds, axis=2)[order][:, chosen].round(6).swapaxes(0, 1).tolist()

    examples = []
    for query, query_bounds in zip(chosen, bounds, strict=True):
        rows = pairs_of[query,]
        documents = rows.select("doc_id", "grade", "title", "text", "reasoning").rows()
        examples.append(
            ExampleQuery(
                name=rows["query_id"][0],
                query=rows["query"][0],
                documents=[ExampleDocument(*document) for document in documents],
                rankings=[ranking_of.get((query, system), []) for system in order],
                scores=[[low] if low == high else [low, high] for low, high in query_bounds],
            )
        )
    return examples


def _by_interest(study: ScoredStudy) -> Ints:
    """Returns the queries' positions, taking the top of several orderings in turn.

    Those are: where all systems lie furthest apart, and where the leader wins most, or loses most,
    against each near rival. Only differences that the grades make certain count.
    """
    low, high = study.bounds
    leader, *rivals = study.order[: _RIVALS + 1]
    gaps = [low.max(axis=0) - high.min(axis=0)]
    for rival in rivals:
        gaps += [low[leader] - high[rival], low[rival] - high[leader]]
    orderings = np.argsort(-np.round(gaps, 10), axis=1, kind="stable")
    rank_in_each = np.argsort(orderings, axis=1)
    return np.argsort(rank_in_each.min(axis=0), kind="stable")


def _first_that_fit(queries: Ints, results: pl.DataFrame) -> list[int]:
    """Returns the leading queries whose results fit in a page, and always at least one."""
    sizes = results.group_by("query_number").agg(results=pl.len(), pairs=pl.col("pair").n_unique())
    ordered = pl.DataFrame({"query_number": queries})
    ordered = ordered.join(sizes, on="query_number", maintain_order="left")
    pairs_fit = pl.col("pairs").cum_sum() <= _MOST_PAIRS
    results_fit = pl.col("results").cum_sum() <= _MOST_RESULTS
    is_first = pl.int_range(pl.len()) == 0
    return ordered.filter((pairs_fit & results_fit) | is_first)["query_number"].to_list()


def _anonymised(pairs: pl.DataFrame) -> pl.DataFrame:
    """Returns the pairs with no texts and numbers for ids, which are often titles or addresses."""
    return pairs.with_columns(
        query_id=pl.format("Query {}", pl.col("query_number") + 1),
        doc_id=pl.format("Document {}", pl.col("doc_id").rank("dense")),
        **dict.fromkeys(READABLE_COLUMNS, pl.lit(None, pl.String)),
    )


def _with_text(study: ScoredStudy, pairs: pl.DataFrame) -> pl.DataFrame:
    """Returns the pairs with their texts and reasoning, each cut to `LONGEST_TEXT`."""
    texts = pl.col(READABLE_COLUMNS)
    return with_texts_and_reasoning(study.grades, pairs).with_columns(
        pl.when(texts.str.len_chars() > LONGEST_TEXT)
        .then(texts.str.head(LONGEST_TEXT) + " […]")
        .otherwise(texts)
    )
