"""The `labels` judge: grades looked up by id in a file, on every command."""

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.inputs.formats.sheet import is_sheet
from evalcluster.inputs.labels import grades_by_id
from evalcluster.inputs.sources import Source
from evalcluster.judges.judge import Judge
from evalcluster.matching import distinct


def look_up(judge: Judge, source: Source, labels: pl.DataFrame, pairs: pl.DataFrame) -> pl.Series:
    """The grade of each pair; null where the file has none and `missing` is not set."""
    top = judge.rubric.top_grade
    for line, _, _, grade in labels.filter(pl.col("grade") > top).head(1).iter_rows():
        raise SetupError(
            f"{source.at(line)}: grade {grade:g} is off the scale of 0 to {top}. Set "
            f'judges.{judge.name}.rubric to one that fits, such as "four-level" for 0 to 3.'
        )
    ours, theirs = distinct(pairs["query_id"]), distinct(labels["query_id"])
    if not ours.is_in(theirs.implode()).any():
        raise SetupError(
            f"{source.shown} shares no query with the pool: it has {examples(theirs)} and the "
            f"pool has {examples(ours)}. Do they spell query ids alike?"
        )
    grades = grades_by_id(labels, pairs)
    if judge.settings.missing is None or is_sheet(source):  # a blank cell is never a grade
        return grades
    return grades.fill_null(judge.settings.missing)
