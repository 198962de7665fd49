"""Hybrids: runs made of other systems' runs, as ranx fuses them."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs.labels import PAIR
from evalcluster.inputs.ranking import Run, ranked

_SCORE = pl.col("score")
_ABOVE_LEAST = _SCORE - _SCORE.min()
# For each query, a score becomes the first of these over the second.
_NORMALISED = {
    "min-max": (_ABOVE_LEAST, _ABOVE_LEAST.max()),
    "z-score": (_SCORE - _SCORE.mean(), _SCORE.std(ddof=0)),
    "max": (_SCORE, _SCORE.max()),
    "sum": (_ABOVE_LEAST, _ABOVE_LEAST.sum()),
}


def fuse(
    parts: Mapping[str, Run], weights: Mapping[str, Sequence[float]], normalise: str | None, k: int
) -> Iterator[tuple[str, Run]]:
    """A hybrid for each set of `weights`: of normalised scores or, with none, of 1 / (k + rank).

    A document that one of the parts did not retrieve gains nothing from it.
    """
    values = [
        _values(name, run, normalise, k).rename({"value": str(number)})
        for number, (name, run) in enumerate(parts.items())
    ]
    table = values[0]
    for other in values[1:]:
        table = table.join(other, on=PAIR, how="full", coalesce=True)
    for name, shares in weights.items():
        terms = (pl.col(str(n)).fill_null(0) * share for n, share in enumerate(shares))
        yield name, ranked(name, table.with_columns(score=sum(terms, pl.lit(0.0))))


def _values(name: str, run: Run, normalise: str | None, k: int) -> pl.DataFrame:
    results = run.results
    if normalise is None:
        return results.select(*PAIR, value=1 / (pl.col("rank").cast(pl.Float64) + k))
    if not results["score"].is_finite().fill_null(False).all():
        raise SetupError(
            f"{name} has no finite scores to weigh, only an order. Give it scores, or fuse it with "
            'method = "rrf".'
        )
    if normalise == "max":
        unfit = results.filter(((_SCORE.max() <= 0) & (_SCORE.min() < 0)).over("query_id"))
        for query in unfit["query_id"].head(1):
            raise SetupError(
                f'normalise = "max" needs a best score above 0, and {name} has none for query '
                f'{query}: distances count as negative. Use "min-max".'
            )
    above, below = _NORMALISED[normalise]
    return results.select(*PAIR, value=(above / below.clip(1e-9)).over("query_id"))
