"""The queries that a reader can open, each with every system's ranking of it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from evalcluster.grading.pair_texts import WORDS, with_texts_and_reasoning
from evalcluster.stats.rankings import Ints
from evalcluster.workflows.report.findings.ranking import ScoredStudy

LONGEST_TEXT = 1000  # characters
_DEEPEST = 20
_MOST_PAIRS, _MOST_RESULTS = 25_000, 250_000  # more would not fit in a page, even with no text
_RIVALS = 3


@dataclass(frozen=True)
class Example:
    name: str
    query: str | None
    documents: list[tuple[str, float | None, str | None, str | None, str | None]]
    """Each one's name, grade, title, text and reasoning."""
    rankings: list[list[int]]  # for each system, best first: places in `documents`
    scores: list[list[float]]  # for each system: its score, or the least and the most


def depth_shown(found: ScoredStudy) -> int:
    return min(found.metric.cutoff or found.judge_grades.workspace.settings.pool_depth, _DEEPEST)


def examples(found: ScoredStudy, text: bool) -> list[Example]:
    """The most telling first."""
    pool, order = found.pool, found.order
    pairs = found.pair_status.with_row_index("pair").with_columns(
        place=pl.col("query_id").cast(pl.Enum(pool.queries)).to_physical().cast(pl.Int64)
    )
    ranks = pool.ranks.filter(pl.col("rank") <= depth_shown(found))
    ranks = ranks.with_columns(place=pairs["place"].gather(ranks["pair"]))
    chosen = _that_fit(_telling(found), ranks)
    ranks = ranks.filter(pl.col("place").is_in(chosen))
    pairs = pairs[ranks["pair"].unique().sort()]
    pairs = _with_text(found, pairs) if text else _without_text(pairs)
    pairs = pairs.with_columns(index=pl.int_range(pl.len()).over("place"))
    lists = (
        ranks.join(pairs.select("pair", "index"), on="pair")
        .group_by("place", "system")
        .agg(pl.col("index").sort_by("rank"))
    )
    ranked = {(place, system): indices for place, system, indices in lists.iter_rows()}
    by_query = pairs.partition_by("place", as_dict=True)
    scores = np.stack(found.bounds, axis=2)[order][:, chosen].round(6).swapaxes(0, 1).tolist()
    return [
        Example(
            name=own["query_id"][0],
            query=own["query"][0],
            documents=own.select("doc_id", "grade", *WORDS[1:]).rows(),
            rankings=[ranked.get((place, system), []) for system in order],
            scores=[list(dict.fromkeys(ends)) for ends in spans],
        )
        for place, spans in zip(chosen, scores, strict=True)
        for own in [by_query[place,]]
    ]


def _telling(found: ScoredStudy) -> Ints:
    """In turn: where the leader wins most over each near rival, where it loses most to it, and
    where all systems lie furthest apart. Only differences that the grades make certain count."""
    low, high = found.bounds
    leader, *rivals = found.order[: _RIVALS + 1]
    gaps = [low.max(axis=0) - high.min(axis=0)]
    for rival in rivals:
        gaps += [low[leader] - high[rival], low[rival] - high[leader]]
    turns = np.argsort(np.argsort(-np.round(gaps, 10), axis=1, kind="stable"), axis=1)
    return np.argsort(turns.min(axis=0), kind="stable")


def _that_fit(places: Ints, ranks: pl.DataFrame) -> list[int]:
    sizes = ranks.group_by("place").agg(results=pl.len(), pairs=pl.col("pair").n_unique())
    ordered = pl.DataFrame({"place": places}).join(sizes, on="place", maintain_order="left")
    fits = (pl.col("pairs").cum_sum() <= _MOST_PAIRS) & (
        pl.col("results").cum_sum() <= _MOST_RESULTS
    )
    return ordered.filter(fits | (pl.int_range(pl.len()) == 0))["place"].to_list()


def _without_text(pairs: pl.DataFrame) -> pl.DataFrame:
    """Ids go too: they are often titles, addresses or the query itself."""
    return pairs.with_columns(
        query_id=pl.format("Query {}", pl.col("place") + 1),
        doc_id=pl.format("Document {}", pl.col("doc_id").rank("dense")),
        **dict.fromkeys(WORDS, pl.lit(None, pl.String)),
    )


def _with_text(found: ScoredStudy, pairs: pl.DataFrame) -> pl.DataFrame:
    words = pl.col(WORDS)
    return with_texts_and_reasoning(found.judge_grades, pairs).with_columns(
        pl.when(words.str.len_chars() > LONGEST_TEXT)
        .then(words.str.head(LONGEST_TEXT) + " […]")
        .otherwise(words)
    )
