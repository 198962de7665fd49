"""Reads a study's queries with their tags, and finds them in files that name them by their text."""

import re
import unicodedata

import polars as pl

from evalcluster.inputs.cells import require_filled
from evalcluster.inputs.columns import LABELS, QUERIES, TAG
from evalcluster.inputs.formats import beir
from evalcluster.inputs.hashes import TEXT_COLUMNS, one_text_per_id, with_hashes
from evalcluster.inputs.sources import Source, refuse_rows
from evalcluster.inputs.tables import read_whole
from evalcluster.inputs.values import tag_cells
from evalcluster.matching import distinct

Tags = dict[str, dict[str, str]]  # values, by the tag's name and then the query's id


def query_files(source: Source) -> tuple[Source, Source | None]:
    """Returns the file of queries and, for a BEIR folder, the labels that define its split."""
    return beir.find_member(source, "queries.jsonl") or source, beir.qrels(source)


def read_queries(source: Source) -> tuple[pl.DataFrame, Tags]:
    """Returns the columns id, hash, title (always empty) and text, and the queries' tags."""
    file, split_labels = query_files(source)
    rows = read_whole(file, QUERIES)
    if split_labels:
        in_split = read_whole(split_labels, LABELS)["query_id"]
        rows = rows.filter(pl.col("query_id").is_in(in_split.implode()))
    queries = build_queries(rows, file, "Keep one.")
    return queries.select(*TEXT_COLUMNS), _tags_of(queries)


def _tags_of(queries: pl.DataFrame) -> Tags:
    """Returns the tags. Values that differ only in case or spacing are spelled as the first was."""
    tags: Tags = {}
    spellings: dict[tuple[str, str], str] = {}
    tag_columns = pl.selectors.starts_with(TAG).name.map(lambda name: name.removeprefix(TAG))
    records = queries.select(tag_columns).iter_rows(named=True)  # none, if there are no tags
    for query_id, record in zip(queries["id"], records, strict=False):
        for name, text in tag_cells(record).items():
            if value := " ".join(unicodedata.normalize("NFKC", text).split()):
                value = spellings.setdefault((name, value.casefold()), value)
                tags.setdefault(name.removeprefix(TAG), {})[query_id] = value
    return tags


def build_queries(rows: pl.DataFrame, source: Source, remedy: str) -> pl.DataFrame:
    """Returns each query once, with id, hash and text, from line, query and perhaps query_id.

    Queries with no ids are named after their texts. `remedy` is for an id that has two texts.
    """
    has_ids = "query_id" in rows.columns
    queries = with_hashes(rows.rename({"query": "text"}))
    if has_ids:
        require_filled(queries, "query_id", source)
        queries = queries.rename({"query_id": "id"})
    else:
        queries = with_hashes(queries.with_columns(pl.col("text").str.strip_chars()))
        ids = map(_id_from_text, queries["text"], queries["hash"])
        queries = queries.with_columns(pl.Series("id", ids, pl.String))

    def describe_blank(row: dict[str, object]) -> str:
        query = f"query {row['id']}" if has_ids else "the query"
        return f"{query} has no text. Add it, or drop the line."

    refuse_rows(queries, pl.col("text").str.strip_chars() == "", source, describe_blank)
    return one_text_per_id(queries, source, remedy)


def _id_from_text(text: str, text_hash: str) -> str:
    """Returns an id that people can recognise: a query's first words, and part of its hash."""
    first_words = re.findall(r"\w+", text[:40].lower())[:4]
    return "-".join([*first_words, text_hash[:12]])


def with_query_ids(rows: pl.DataFrame, queries: pl.DataFrame | None) -> pl.DataFrame:
    """Gives each row the study's `query_id`, whether the file names its queries by id or by text.

    The file is taken to use whichever of the two matches more of the study's `queries`.
    """
    id_column = "query_id" if "query_id" in rows.columns else "query"
    text_column = "query" if "query" in rows.columns else "query_id"
    if "query" in rows.columns:
        rows = rows.with_columns(query_id=pl.col(id_column).str.strip_chars().replace("", None))
    if queries is None:
        return rows
    is_known_id = distinct(rows["query_id"]).is_in(queries["id"].implode())
    if is_known_id.all():
        return rows
    matches = _match_by_text(rows, text_column, queries)
    if matches.height <= is_known_id.sum():
        return rows
    rows = rows.join(matches, on=text_column, how="left", maintain_order="left")
    return rows.with_columns(query_id=pl.coalesce("id", "query_id")).drop("id")


def _match_by_text(rows: pl.DataFrame, column: str, queries: pl.DataFrame) -> pl.DataFrame:
    """Returns each text in the column that is one of the study's queries, with that query's id."""
    known = queries.select("id", spelling=_comparable("text"))
    texts = rows.select(pl.col(column).unique()).with_columns(spelling=_comparable(column))
    same_case = texts.join(known, on="spelling")
    # Case matters only where it tells two of the study's queries apart.
    lower = pl.col("spelling").str.to_lowercase()
    unmatched = texts.join(known, on="spelling", how="anti").with_columns(lower)
    unambiguous = known.with_columns(lower).unique("spelling", keep="none")
    return pl.concat([same_case, unmatched.join(unambiguous, on="spelling")]).drop("spelling")


def _comparable(column: str) -> pl.Expr:
    """Returns a query's text without what an export or a log may change: spacing, Unicode form."""
    return pl.col(column).str.normalize("NFC").str.replace_all(r"\s+", " ").str.strip_chars()
