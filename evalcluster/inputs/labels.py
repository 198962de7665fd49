"""Grades from a file."""

import polars as pl

from evalcluster.inputs.cells import filled
from evalcluster.inputs.columns import LABELS
from evalcluster.inputs.formats import beir
from evalcluster.inputs.formats.sheet import is_sheet, read_sheet
from evalcluster.inputs.hashes import is_ascii
from evalcluster.inputs.queries import identified
from evalcluster.inputs.sources import Source, refuse
from evalcluster.inputs.tables import read_whole
from evalcluster.matching import Keys, Lookup, are_distinct, gathered, keys_of

PAIR = ["query_id", "doc_id"]
MAX_GRADE = 1000  # so that exponential gain stays a finite number


def read_labels(source: Source, queries: pl.DataFrame | None = None) -> pl.DataFrame:
    """Columns line, query_id, doc_id and grade, one row for a pair. A sheet's blanks are null.

    With the study's `queries`, a file may name them by their text.
    """
    source = beir.qrels(source) or source
    labels = read_sheet(source) if is_sheet(source) else _graded(source, queries)
    refuse(
        labels,
        pl.col("grade").abs() > MAX_GRADE,
        source,
        lambda row: f"grade {row['grade']:g} is past the limit of {MAX_GRADE}.",
    )
    distinct = first_of_each_pair(labels)
    if distinct.height < labels.height:
        refuse(
            labels.join(distinct, on=PAIR, suffix="_first", maintain_order="left"),
            pl.col("grade") != pl.col("grade_first"),
            source,
            "query {query_id} and document {doc_id} have grade {grade:g} here and "
            "{grade_first:g} on line {line_first}. Keep one.".format_map,
        )
    return distinct


def _graded(source: Source, queries: pl.DataFrame | None) -> pl.DataFrame:
    rows = read_whole(source, LABELS)
    if source.ending == "csv":  # undoes `inert_cell`
        names = pl.col({"query", *PAIR} & {*rows.columns})
        rows = rows.with_columns(names.str.replace(r"^'(\s*[-=+@])", "$1"))
    # Quepid lists what nobody has rated yet.
    graded = rows.drop_nulls("grade") if rows["grade"].has_nulls() else rows
    if graded.is_empty():
        filled(rows, "grade", source)
    graded = identified(graded, queries)
    for role in PAIR:
        filled(graded, role, source)
    return graded["line", *PAIR, "grade"]


def respelled(labels: pl.DataFrame, doc_ids: pl.Series) -> pl.DataFrame:
    """Labels under the runs' own spelling of an id, where only its Unicode form differs.

    macOS takes apart the Hangul and accents of a file's name, and nobody can see that it has.
    """
    theirs = labels["doc_id"].filter(~is_ascii(labels["doc_id"])).unique()
    if theirs.is_empty():
        return labels
    ours = doc_ids.unique().sort()
    theirs = theirs.filter(~theirs.is_in(ours.implode()))
    by_form = dict(zip(ours.str.normalize("NFC"), ours, strict=True))
    found = zip(theirs, theirs.str.normalize("NFC"), strict=True)
    names = {key: by_form[form] for key, form in found if form in by_form}
    return first_of_each_pair(labels.with_columns(pl.col("doc_id").replace(names)))


def first_of_each_pair(rows: pl.DataFrame) -> pl.DataFrame:
    """`rows` itself, if it has no repeats."""
    if are_distinct(id_keys(rows)):  # usual, and far quicker to learn
        return rows
    distinct = rows.unique(PAIR, keep="first", maintain_order=True)
    return distinct if distinct.height < rows.height else rows


def grades_by_id(graded: pl.DataFrame, pairs: pl.DataFrame) -> pl.Series:
    """Null for the pairs that `graded` lacks."""
    return gathered(
        graded.select("grade"), Lookup(id_keys(graded)).find(id_keys(pairs))
    ).to_series()


def id_keys(pairs: pl.DataFrame) -> Keys:
    return keys_of(pairs["query_id"], pairs["doc_id"])
