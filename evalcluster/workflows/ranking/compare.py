"""The leaderboard from the grades at hand."""

from collections.abc import Mapping

import polars as pl

from evalcluster.pool import Pool
from evalcluster.results import Comparison, Leaderboard, combined
from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Bounds
from evalcluster.workflows.grades.gradebook import Gradebook
from evalcluster.workflows.ranking.leaderboard import define, leaderboard


def compare(
    book: Gradebook, pool: Pool, seed: int, job: str | None = None, command: str = "run"
) -> Comparison:
    """`job` is the one that this command ran, whose grades count as judged rather than reused."""
    standing = book.standing(pool.pairs)
    return comparison(book, pool, standing, book.bounds(pool, standing), seed, job, command)


def comparison(
    book: Gradebook,
    pool: Pool,
    standing: pl.DataFrame,
    bounds: Mapping[Metric, Bounds],
    seed: int,
    job: str | None = None,
    command: str = "run",
) -> Comparison:
    board = board_of(book, pool, bounds, seed)
    coverage = book.coverage(standing, pl.col("runs") > 0, job)
    incomplete = book.unfinished(standing, board.settled, command)
    return combined(Comparison, board, **coverage, incomplete=incomplete)


def board_of(
    book: Gradebook, pool: Pool, bounds: Mapping[Metric, Bounds], seed: int
) -> Leaderboard:
    definitions = define(list(bounds), book.judge.relevant_from, pooled=True)
    attributes, prefer = book.study.attributes, book.study.settings.prefer
    return leaderboard(pool, bounds, definitions, seed, attributes, prefer=prefer)
