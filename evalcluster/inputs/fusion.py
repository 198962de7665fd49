"""Makes hybrids: runs fused from other systems' runs, as ranx fuses them."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs.columns import IDS
from evalcluster.inputs.ranking import Run, rank_results

_SCORE = pl.col("score")
_ABOVE_LOWEST = _SCORE - _SCORE.min()
# Each way to normalise a query's scores, as a numerator and a denominator.
_NORMALISATIONS = {
    "min-max": (_ABOVE_LOWEST, _ABOVE_LOWEST.max()),
    "z-score": (_SCORE - _SCORE.mean(), _SCORE.std(ddof=0)),
    "max": (_SCORE, _SCORE.max()),
    "sum": (_ABOVE_LOWEST, _ABOVE_LOWEST.sum()),
}
_SMALLEST_DENOMINATOR = 1e-9  # for a query whose scores are all equal


def fuse(
    parts: Mapping[str, Run], weights: Mapping[str, Sequence[float]], normalise: str | None, k: int
) -> Iterator[tuple[str, Run]]:
    """Yields a hybrid of the `parts` for each name in `weights`.

    Its scores are weighted sums of the parts' normalised scores or, if `normalise` is None, of
    1 / (k + rank). A document gains nothing from a part that did not retrieve it.
    """
    table, *others = (
        _values_to_sum(name, run, normalise, k).rename({"value": str(index)})
        for index, (name, run) in enumerate(parts.items())
    )
    for other in others:
        table = table.join(other, on=IDS, how="full", coalesce=True)
    for name, part_weights in weights.items():
        terms = (
            pl.col(str(index)).fill_null(0) * weight for index, weight in enumerate(part_weights)
        )
        yield name, rank_results(name, table.with_columns(score=sum(terms, pl.lit(0.0))))


def _values_to_sum(name: str, run: Run, normalise: str | None, k: int) -> pl.DataFrame:
    """Returns the columns query_id, doc_id and value for one part of a hybrid."""
    results = run.results
    if normalise is None:
        return results.select(*IDS, value=1 / (pl.col("rank").cast(pl.Float64) + k))
    if not results["score"].is_finite().fill_null(False).all():
        raise SetupError(
            f"{name} has no finite scores to weigh, only an order. Give it scores, or fuse it with "
            'method = "rrf".'
        )
    if normalise == "max":
        negative = results.filter(((_SCORE.max() <= 0) & (_SCORE.min() < 0)).over("query_id"))
        if negative.height:
            raise SetupError(
                f'normalise = "max" needs a best score above 0, and {name} has none for query '
                f'{negative["query_id"][0]}: distances count as negative. Use "min-max".'
            )
    numerator, denominator = _NORMALISATIONS[normalise]
    value = numerator / denominator.clip(_SMALLEST_DENOMINATOR)
    return results.select(*IDS, value=value.over("query_id"))
