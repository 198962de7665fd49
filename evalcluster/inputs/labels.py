"""Reads grades from a file, and looks them up by the ids of pairs."""

import polars as pl

from evalcluster.inputs.cells import require_filled
from evalcluster.inputs.columns import IDS, LABELS
from evalcluster.inputs.formats import beir
from evalcluster.inputs.formats.sheet import is_sheet, read_sheet, unescape_formulas
from evalcluster.inputs.hashes import is_ascii
from evalcluster.inputs.queries import with_query_ids
from evalcluster.inputs.sources import Source, refuse_rows
from evalcluster.inputs.tables import read_whole
from evalcluster.matching import Keys, Lookup, are_distinct, keys_of, take_rows

MAX_GRADE = 1000  # so that exponential gain stays a finite number


def read_labels(source: Source, queries: pl.DataFrame | None = None) -> pl.DataFrame:
    """Returns the columns line, query_id, doc_id and grade, with one row for each pair.

    Given the study's `queries`, a file may name them by their text. Only a grading sheet keeps its
    blank grades, as nulls.
    """
    source = beir.qrels(source) or source
    labels = read_sheet(source) if is_sheet(source) else _read_graded_rows(source, queries)
    refuse_rows(
        labels,
        pl.col("grade").abs() > MAX_GRADE,
        source,
        lambda row: f"grade {row['grade']:g} is past the limit of {MAX_GRADE}.",
    )
    distinct = _first_of_each_pair(labels)
    if distinct.height < labels.height:
        refuse_rows(
            labels.join(distinct, on=IDS, suffix="_first", maintain_order="left"),
            pl.col("grade") != pl.col("grade_first"),
            source,
            lambda row: (
                f"query {row['query_id']} and document {row['doc_id']} have grade {row['grade']:g} "
                f"here and {row['grade_first']:g} on line {row['line_first']}. Keep one."
            ),
        )
    return distinct


def _read_graded_rows(source: Source, queries: pl.DataFrame | None) -> pl.DataFrame:
    rows = read_whole(source, LABELS)
    if source.ending == "csv":  # it may be our own export
        names = [name for name in ("query", *IDS) if name in rows.columns]
        rows = rows.with_columns(unescape_formulas(pl.col(names)))
    # Quepid also lists what nobody has rated yet.
    graded = rows.drop_nulls("grade") if rows["grade"].has_nulls() else rows
    if graded.is_empty():
        require_filled(rows, "grade", source)
    graded = with_query_ids(graded, queries)
    for role in IDS:
        require_filled(graded, role, source)
    return graded["line", *IDS, "grade"]


def match_unicode_forms(labels: pl.DataFrame, doc_ids: pl.Series) -> pl.DataFrame:
    """Returns the labels with the runs' spelling of each id that differs only in Unicode form.

    macOS decomposes the Hangul and the accents in a file's name, and nobody can see that it has.
    """
    label_ids = labels["doc_id"].filter(~is_ascii(labels["doc_id"])).unique()
    if label_ids.is_empty():
        return labels
    run_ids = doc_ids.unique().sort()
    unmatched = label_ids.filter(~label_ids.is_in(run_ids.implode()))
    run_id_by_form = dict(zip(run_ids.str.normalize("NFC"), run_ids, strict=True))
    replacements = {
        label_id: run_id_by_form[form]
        for label_id, form in zip(unmatched, unmatched.str.normalize("NFC"), strict=True)
        if form in run_id_by_form
    }
    return _first_of_each_pair(labels.with_columns(pl.col("doc_id").replace(replacements)))


def _first_of_each_pair(rows: pl.DataFrame) -> pl.DataFrame:
    if are_distinct(_pair_keys(rows)):  # the usual case, and far quicker than `unique`
        return rows
    return rows.unique(IDS, keep="first", maintain_order=True)


def grades_by_id(graded: pl.DataFrame, pairs: pl.DataFrame) -> pl.Series:
    """Returns the grade of each pair, or null for one that `graded` lacks."""
    rows = Lookup(_pair_keys(graded)).find(_pair_keys(pairs))
    return take_rows(graded.select("grade"), rows).to_series()


def _pair_keys(pairs: pl.DataFrame) -> Keys:
    return keys_of(pairs["query_id"], pairs["doc_id"])
