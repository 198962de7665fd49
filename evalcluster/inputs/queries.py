"""A study's queries with their tags, and how other files name them."""

import re
import unicodedata

import polars as pl

from evalcluster.inputs.cells import filled
from evalcluster.inputs.columns import LABELS, QUERIES, TAG
from evalcluster.inputs.formats import beir
from evalcluster.inputs.hashes import TEXT_COLUMNS, hashed, one_text_each
from evalcluster.inputs.records import tags
from evalcluster.inputs.sources import Source, refuse
from evalcluster.inputs.tables import read_whole
from evalcluster.matching import distinct

Tags = dict[str, dict[str, str]]


def query_files(source: Source) -> list[Source]:
    """The file of queries and, for a BEIR folder, the labels that say which are in the split."""
    found = (beir.member(source, "queries.jsonl") or source, beir.qrels(source))
    return [file for file in found if file]


def read_queries(source: Source) -> tuple[pl.DataFrame, Tags]:
    """Columns id, hash, title (always empty) and text; and the tags, by name and then id."""
    source, *split = query_files(source)
    rows = read_whole(source, QUERIES)
    for labels in split:
        rows = rows.filter(
            pl.col("query_id").is_in(read_whole(labels, LABELS)["query_id"].implode())
        )
    queries = as_queries(rows, source, "Keep one.")
    found: Tags = {}
    spellings: dict[tuple[str, str], str] = {}  # a value is spelled as it first was
    others = queries.select(pl.selectors.starts_with(TAG).name.map(lambda n: n.removeprefix(TAG)))
    for key, record in zip(queries["id"], others.iter_rows(named=True), strict=False):
        for name, value in tags(record).items():
            if value := " ".join(unicodedata.normalize("NFKC", value).split()):
                value = spellings.setdefault((name, value.casefold()), value)
                found.setdefault(name.removeprefix(TAG), {})[key] = value
    return queries.select(*TEXT_COLUMNS), found


def as_queries(rows: pl.DataFrame, source: Source, remedy: str) -> pl.DataFrame:
    """From line, query and perhaps query_id. A query with no id is named after its text."""
    queries = hashed(rows.rename({"query": "text"}))
    if "query_id" in queries.columns:
        filled(queries, "query_id", source)
        queries = queries.rename({"query_id": "id"})
    else:
        queries = hashed(queries.with_columns(pl.col("text").str.strip_chars()))
        names = map(_name, queries["text"], queries["hash"])
        queries = queries.with_columns(pl.Series("id", names, pl.String))
    which = "query {id}" if "query_id" in rows.columns else "the query"
    refuse(
        queries,
        pl.col("text").str.strip_chars() == "",
        source,
        f"{which} has no text. Add it, or drop the line.".format_map,
    )
    return one_text_each(queries, source, remedy)


def _name(text: str, digest: str) -> str:
    return "-".join([*re.findall(r"\w+", text[:40].lower())[:4], digest[:12]])


def spelled(column: str) -> pl.Expr:
    """A query's text, less what an export or a log may change in it."""
    return pl.col(column).str.normalize("NFC").str.replace_all(r"\s+", " ").str.strip_chars()


def identified(rows: pl.DataFrame, queries: pl.DataFrame | None) -> pl.DataFrame:
    """Gives each row the `query_id` of the study, which a file may name by id or by text."""
    given = [name for name in ("query_id", "query") if name in rows.columns]
    if given != ["query_id"]:
        rows = rows.with_columns(query_id=pl.col(given[0]).str.strip_chars().replace("", None))
    if queries is None:
        return rows
    by_id = distinct(rows["query_id"]).is_in(queries["id"].implode())
    if by_id.all():
        return rows
    known = queries.select("id", spelling=spelled("text"))
    texts = rows.select(pl.col(given[-1]).unique()).with_columns(spelling=spelled(given[-1]))
    matches = texts.join(known, on="spelling").drop("spelling")
    # Case matters only where it tells two queries apart.
    lower = pl.col("spelling").str.to_lowercase()
    rest = texts.join(known, on="spelling", how="anti").with_columns(lower)
    rest = rest.join(known.with_columns(lower).unique("spelling", keep="none"), on="spelling")
    matches = pl.concat([matches, rest.drop("spelling")])
    if matches.height <= by_id.sum():
        return rows
    rows = rows.join(matches, on=given[-1], how="left", maintain_order="left")
    return rows.with_columns(query_id=pl.coalesce("id", "query_id")).drop("id")
