"""A corpus, streamed: tables, or a folder of text files. Only wanted documents are held."""

import re
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.inputs import beir
from evalcluster.inputs.cells import filled
from evalcluster.inputs.columns import DOCUMENTS
from evalcluster.inputs.files import inside, whole
from evalcluster.inputs.hashes import TEXTS, hashed, normalised, one_text_each
from evalcluster.inputs.sources import PACKINGS, ending, shown
from evalcluster.inputs.tables import read_table

TEXT_ENDINGS = ("txt", "md", "markdown", "mdx", "rst", "html", "htm", "text")
TABLE_ENDINGS = ("jsonl", "ndjson", "json", "parquet", "pq", "csv", "tsv")
_ABOUT = re.compile(r"(?i)(readme|licen[cs]e|dataset_info|state)\b|_")  # not data, beside shards


def expand(location: str) -> tuple[list[str], dict[str, int]]:
    """The tables that a corpus's location stands for; or its text files, with their sizes."""
    if table := beir.member(location, "corpus.jsonl"):
        return [table], {}
    names = inside(location)
    if not names:
        return [location], {}
    texts = {name: size for name, size in names.items() if ending(name) in TEXT_ENDINGS}
    tables = [name for name in names if ending(name) in TABLE_ENDINGS and not _ABOUT.match(name)]
    if sum(not _ABOUT.match(name) for name in texts) > len(tables):
        return [], texts
    if not tables:
        raise SetupError(
            f"{shown(location)}: has no text files (.txt, .md, ...) and no tables (.jsonl, "
            f".parquet, ...), only {examples(names)}. Name the corpus's files with a pattern."
        )
    return [member(location, name) for name in tables], {}


def member(folder: str, name: str) -> str:
    return beir.below(folder, f"{folder.rstrip('/')}/{name}")


def read_documents(locations: str | Sequence[str], wanted: Collection[str]) -> pl.DataFrame:
    """Columns id, hash, title and text of those wanted documents that the corpus has."""
    ids, found = pl.DataFrame({"doc_id": list(wanted)}, {"doc_id": pl.String}), []
    for location in [locations] if isinstance(locations, str) else locations:
        tables, texts = expand(location)
        if texts:
            found.append(_from_folder(location, texts, wanted))
        with ThreadPoolExecutor(4) as threads:
            found += threads.map(lambda table: _from_table(table, ids), tables)
    documents = pl.concat([pl.DataFrame(schema={**TEXTS, "file": pl.String}), *found])
    if len(found) > 1:
        documents = documents.unique(["id", "hash"], keep="first", maintain_order=True)
        for key in documents.filter(pl.col("id").is_duplicated())["id"].head(1):
            places = documents.filter(pl.col("id") == key)["file"]
            raise SetupError(f"The id {key} has different texts in {examples(places)}. Keep one.")
    return documents.drop("file")


def _from_table(location: str, wanted: pl.DataFrame) -> pl.DataFrame:
    kept: list[pl.DataFrame] = []
    waiting: list[pl.DataFrame] = []

    def sift() -> None:
        rows = pl.concat(waiting, how="diagonal")
        kept.append(hashed(rows.join(wanted, on="doc_id", how="semi", maintain_order="left")))
        waiting.clear()

    for rows in read_table(location, DOCUMENTS):
        filled(rows, "doc_id", location)
        waiting.append(rows)
        if len(waiting) == 8:  # a join costs as much as the wanted ids, however few rows it gets
            sift()
    if waiting:
        sift()
    if not kept:
        raise SetupError(f"{shown(location)}: is empty. Expected documents with ids and texts.")
    documents = one_text_each(pl.concat(kept, how="diagonal").rename({"doc_id": "id"}), location)
    return documents.select(*TEXTS, file=pl.lit(shown(location)))


def _from_folder(folder: str, names: Collection[str], wanted: Collection[str]) -> pl.DataFrame:
    """A document's id is its path in the folder, or its file's name; with or without the ending."""
    files: dict[str, list[str]] = {}
    paths = {normalised(name): name for name in names}  # macOS takes Hangul and accents apart
    for path, name in paths.items():
        stem = re.sub(rf"\.\w+(\.({'|'.join(PACKINGS)}))?$", "", path)
        for spelling in {stem, stem.rpartition("/")[2], path.rpartition("/")[2]}:
            files.setdefault(spelling, []).append(name)
    files |= {path: [name] for path, name in paths.items()}
    chosen = {}
    for key in sorted(wanted):
        first, *others = files.get(normalised(key).replace("\\", "/"), [""])
        if others:
            raise SetupError(
                f"{shown(folder)}: the id {key} could mean {examples([first, *others])}. "
                "Give ids as whole paths in the folder."
            )
        if first:
            chosen[key] = member(folder, first)
    with ThreadPoolExecutor(8) as threads:
        texts = [text.strip() for text in threads.map(whole, chosen.values())]
    rows = pl.DataFrame(
        {"id": list(chosen), "text": texts}, dict.fromkeys(("id", "text"), pl.String)
    )
    return hashed(rows).select(*TEXTS, file=pl.lit(shown(folder)))
