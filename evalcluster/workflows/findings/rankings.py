"""The queries that a reader can open, each with every system's ranking of it."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalcluster.errors import SetupError
from evalcluster.stats.rankings import Ints
from evalcluster.store.upkeep import forgotten_hashes
from evalcluster.workflows.findings.answer import Answer

LONGEST_TEXT = 1000  # characters
_DEEPEST = 20
_MOST_PAIRS, _MOST_RESULTS = 25_000, 250_000  # more would not fit in a page, even with no text
_RIVALS = 3
_WORDS = ["query", "title", "text", "reasoning"]


@dataclass(frozen=True)
class Example:
    name: str
    query: str | None
    documents: list[tuple[str, float | None, str | None, str | None, str | None]]
    """Each one's name, grade, title, text and reasoning."""
    rankings: list[list[int]]  # for each system, best first: places in `documents`
    scores: list[list[float]]  # for each system: its score, or the least and the most


def depth_shown(found: Answer) -> int:
    return min(found.metric.cutoff or found.book.study.settings.pool_depth, _DEEPEST)


def examples(found: Answer, text: bool) -> list[Example]:
    """The most telling first."""
    pool, order = found.pool, found.order
    pairs = found.standing.with_row_index("pair").with_columns(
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
            documents=own.select("doc_id", "grade", *_WORDS[1:]).rows(),
            rankings=[ranked.get((place, system), []) for system in order],
            scores=[list(dict.fromkeys(ends)) for ends in spans],
        )
        for place, spans in zip(chosen, scores, strict=True)
        for own in [by_query[place,]]
    ]


def _telling(found: Answer) -> Ints:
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
        **dict.fromkeys(_WORDS, pl.lit(None, pl.String)),
    )


def _with_text(found: Answer, pairs: pl.DataFrame) -> pl.DataFrame:
    book = found.book
    on, (queries, documents) = (
        ("id", _from_files(found, pairs)) if book.is_labels else ("hash", _from_store(found, pairs))
    )
    # A file still has what the store was told to forget.
    documents = documents.filter(~pl.col("hash").is_in(list(forgotten_hashes(book.study.store))))
    queries = queries.select(pl.col(on).alias(f"query_{on}"), query="text")
    documents = documents.select(pl.col(on).alias(f"doc_{on}"), "title", "text")
    words = pl.col(_WORDS)
    return (
        pairs.with_columns(reasoning=pl.Series(book.reasonings(pairs), dtype=pl.String))
        .join(queries, on=f"query_{on}", how="left", maintain_order="left")
        .join(documents, on=f"doc_{on}", how="left", maintain_order="left")
        .with_columns(
            pl.when(words.str.len_chars() > LONGEST_TEXT)
            .then(words.str.head(LONGEST_TEXT) + " […]")
            .otherwise(words)
        )
    )


def _from_store(found: Answer, pairs: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    stored = found.book.study.stored_texts({*pairs["query_hash"], *pairs["doc_hash"]})
    return stored, stored


def _from_files(found: Answer, pairs: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Labels need no text, so the files may lack some of it, or not be there."""
    study = found.book.study
    documents = nothing = pl.DataFrame(schema=dict.fromkeys(("id", "hash", "title", "text"), str))
    with suppress(SetupError):
        documents = study.documents(set(pairs["doc_id"]))
    return nothing if study.queries is None else study.queries, documents
