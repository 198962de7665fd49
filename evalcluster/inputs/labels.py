"""Grades from a file."""

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs import trec
from evalcluster.inputs.files import at
from evalcluster.inputs.sheet import is_sheet, read_sheet

PAIR = ["query_id", "doc_id"]
MAX_GRADE = 1000  # so that exponential gain stays a finite number


def read_labels(location: str) -> pl.DataFrame:
    """Columns line, query_id, doc_id and grade, one row for a pair. A blank grade is null."""
    labels = read_sheet(location) if is_sheet(location) else trec.read(location, trec.QRELS)
    for line, _, _, grade in labels.filter(pl.col("grade").abs() > MAX_GRADE).head(1).iter_rows():
        raise SetupError(f"{at(location, line)}: grade {grade:g} is past the limit of {MAX_GRADE}.")
    distinct = trec.first_of_each_pair(labels)
    if distinct.height < labels.height:
        clashes = labels.join(distinct, on=PAIR, suffix="_first", maintain_order="left").filter(
            pl.col("grade") != pl.col("grade_first")
        )
        for line, query, doc, grade, first_line, first in clashes.head(1).iter_rows():
            raise SetupError(
                f"{at(location, line)}: query {query} and document {doc} have grade {grade:g} "
                f"here and {first:g} on line {first_line}. Keep one."
            )
    return distinct
