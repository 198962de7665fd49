"""A corpus, streamed: tables, or a folder of text files. Only wanted documents are held."""

import re
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.inputs.cells import filled
from evalcluster.inputs.columns import DOCUMENTS
from evalcluster.inputs.files import inside, read_text
from evalcluster.inputs.formats import beir
from evalcluster.inputs.hashes import TEXT_COLUMNS, hashed, normalised, one_text_each
from evalcluster.inputs.sources import PACKINGS, TABLE_ENDINGS, Source, ending, shown
from evalcluster.inputs.tables import read_table
from evalcluster.matching import Lookup, are_distinct, keys_of

TEXT_ENDINGS = ("txt", "md", "markdown", "mdx", "rst", "html", "htm", "text")
# Not data, beside shards.
_ABOUT = re.compile(r"(?i)(readme|licen[cs]e)\b.*\.(txt|md|rst)$|(dataset_infos?|state)\.json$|_")


Ids = Collection[str] | pl.Series
Keep = Callable[[pl.DataFrame], pl.DataFrame]


def whole_rows(documents: pl.DataFrame) -> pl.DataFrame:
    return documents


def expand(source: Source) -> tuple[list[Source], dict[str, int]]:
    """The tables that a corpus's source stands for; or its text files, with their sizes."""
    if table := beir.member(source, "corpus.jsonl"):
        return [table], {}
    names = {} if source.in_memory else inside(source.location)
    if not names:
        return [source], {}
    texts = {name: size for name, size in names.items() if ending(name) in TEXT_ENDINGS}
    tables = [name for name in names if ending(name) in TABLE_ENDINGS and not _ABOUT.match(name)]
    if sum(not _ABOUT.match(name) for name in texts) > len(tables):
        return [], texts
    if not tables:
        raise SetupError(
            f"{source.shown}: has no text files (.txt, .md, ...) and no tables (.jsonl, "
            f".parquet, ...), only {examples(names)}. Name the corpus's files with a pattern."
        )
    return [source.member(name) for name in tables], {}


def read_documents(sources: Sequence[Source], wanted: Ids, keep: Keep = whole_rows) -> pl.DataFrame:
    """Columns id, hash, title and text of those wanted documents that the corpus has.

    `keep` gets them a few at a time, and may swap the last two columns for others.
    """
    ids = pl.Series(wanted if isinstance(wanted, pl.Series) else list(wanted), dtype=pl.String)
    lookup, found = Lookup(keys_of(ids)), {}

    def read(table: Source) -> pl.DataFrame:
        return _from_table(table, lookup, keep)

    for source in sources:
        tables, texts = expand(source)
        if texts:
            found[source.location] = keep(_from_folder(source, texts, ids.to_list()))
        with ThreadPoolExecutor(4) as threads:
            found |= zip(
                [table.location for table in tables], threads.map(read, tables), strict=True
            )
    documents = pl.concat([keep(pl.DataFrame(schema=TEXT_COLUMNS)), *found.values()], rechunk=False)
    if len(found) > 1 and not are_distinct(keys_of(documents["id"])):
        documents = documents.unique(["id", "hash"], keep="first", maintain_order=True)
        for key in documents.filter(pl.col("id").is_duplicated())["id"].head(1):
            places = (shown(file) for file, own in found.items() if key in own["id"])
            raise SetupError(f"The id {key} has different texts in {examples(places)}. Keep one.")
    return documents


def _from_table(source: Source, wanted: Lookup, keep: Keep) -> pl.DataFrame:
    def sift(rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.filter(wanted.find(keys_of(rows["doc_id"])) >= 0).rename({"doc_id": "id"})
        return keep(hashed(rows).select(*TEXT_COLUMNS)).with_columns(rows["line"])

    kept: list[Future[pl.DataFrame]] = []
    with ThreadPoolExecutor(1) as thread:  # one block is hashed while the next is parsed
        for rows in read_table(source, DOCUMENTS):
            filled(rows, "doc_id", source)
            wait(kept[-2:-1])
            kept.append(thread.submit(sift, rows))
    if not kept:
        raise SetupError(f"{source.shown}: is empty. Expected documents with ids and texts.")
    documents = pl.concat((future.result() for future in kept), rechunk=False)
    return one_text_each(documents, source).drop("line")


def _from_folder(folder: Source, names: Collection[str], wanted: Collection[str]) -> pl.DataFrame:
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
                f"{folder.shown}: the id {key} could mean {examples([first, *others])}. "
                "Give ids as whole paths in the folder."
            )
        if first:
            chosen[key] = folder.member(first)
    with ThreadPoolExecutor(8) as threads:
        texts = [text.strip() for text in threads.map(read_text, chosen.values())]
    rows = pl.DataFrame(
        {"id": list(chosen), "text": texts}, dict.fromkeys(("id", "text"), pl.String)
    )
    return hashed(rows).select(*TEXT_COLUMNS)
