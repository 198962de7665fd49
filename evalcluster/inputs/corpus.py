"""Reads the wanted documents of a corpus, which is tables or a folder of text files.

A corpus may be far larger than the memory, so it is streamed, and other documents are not kept.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.inputs.cells import require_filled
from evalcluster.inputs.columns import DOCUMENTS
from evalcluster.inputs.files import list_folder, read_text
from evalcluster.inputs.formats import TABLE_ENDINGS, beir
from evalcluster.inputs.hashes import TEXT_COLUMNS, normalised, one_text_per_id, with_hashes
from evalcluster.inputs.sources import COMPRESSION_PATTERN, Source, ending, shown
from evalcluster.inputs.tables import read_table
from evalcluster.matching import Lookup, are_distinct, keys_of

TEXT_ENDINGS = ("txt", "md", "markdown", "mdx", "rst", "html", "htm", "text")
# Files that lie beside a corpus's shards and describe it.
_METADATA_FILE = re.compile(
    r"(?i)(readme|licen[cs]e)\b.*\.(txt|md|rst)$|(dataset_infos?|state)\.json$|_"
)
_TABLES_AT_ONCE = 4
_TEXT_FILES_AT_ONCE = 8

# Gets documents (id, hash, title and text), and may swap the last two columns for others.
Transform = Callable[[pl.DataFrame], pl.DataFrame]


def unchanged(documents: pl.DataFrame) -> pl.DataFrame:
    return documents


class CorpusFiles(NamedTuple):
    """The files that one location of a corpus stands for: either tables, or text files."""

    tables: list[Source]
    text_files: dict[str, int]  # the size of each, by its path in the folder


def list_corpus(source: Source) -> CorpusFiles:
    """Returns the files of a corpus. A folder with both kinds has those that are more numerous."""
    if table := beir.find_member(source, "corpus.jsonl"):
        return CorpusFiles([table], {})
    sizes = {} if source.in_memory else list_folder(source.location)
    if not sizes:
        return CorpusFiles([source], {})
    text_files = {name: size for name, size in sizes.items() if ending(name) in TEXT_ENDINGS}
    data_files = [name for name in sizes if not _METADATA_FILE.match(name)]
    tables = [name for name in data_files if ending(name) in TABLE_ENDINGS]
    if sum(name in text_files for name in data_files) > len(tables):
        return CorpusFiles([], text_files)
    if not tables:
        raise SetupError(
            f"{source.shown}: has no text files (.txt, .md, ...) and no tables (.jsonl, "
            f".parquet, ...), only {examples(sizes)}. Name the corpus's files with a pattern."
        )
    return CorpusFiles([source.member(name) for name in tables], {})


def read_documents(
    sources: Sequence[Source], wanted: Collection[str] | pl.Series, transform: Transform = unchanged
) -> pl.DataFrame:
    """Returns the columns id, hash, title and text of those wanted documents that the corpus has.

    They go through `transform` a few at a time, so their texts need not all be in memory at once.
    """
    ids = pl.Series(wanted if isinstance(wanted, pl.Series) else list(wanted), dtype=pl.String)
    lookup = Lookup(keys_of(ids))

    def read(table: Source) -> tuple[str, pl.DataFrame]:
        return table.location, _read_from_table(table, lookup, transform)

    by_location: dict[str, pl.DataFrame] = {}
    for source in sources:
        tables, text_files = list_corpus(source)
        if text_files:
            documents = _read_from_folder(source, text_files, ids.to_list())
            by_location[source.location] = transform(documents)
        with ThreadPoolExecutor(_TABLES_AT_ONCE) as threads:
            by_location.update(threads.map(read, tables))
    empty = transform(pl.DataFrame(schema=TEXT_COLUMNS))
    documents = pl.concat([empty, *by_location.values()], rechunk=False)
    if len(by_location) > 1 and not are_distinct(keys_of(documents["id"])):
        return _drop_repeats(documents, by_location)
    return documents


def _drop_repeats(documents: pl.DataFrame, by_location: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Keeps one copy of a document that several files have. Refuses an id with two texts."""
    documents = documents.unique(["id", "hash"], keep="first", maintain_order=True)
    conflicts = documents.filter(pl.col("id").is_duplicated())["id"]
    if len(conflicts):
        doc_id = conflicts[0]
        files = (shown(location) for location, rows in by_location.items() if doc_id in rows["id"])
        raise SetupError(f"The id {doc_id} has different texts in {examples(files)}. Keep one.")
    return documents


def _read_from_table(source: Source, wanted: Lookup, transform: Transform) -> pl.DataFrame:
    def keep_wanted(rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.filter(wanted.find(keys_of(rows["doc_id"])) >= 0).rename({"doc_id": "id"})
        return transform(with_hashes(rows).select(*TEXT_COLUMNS)).with_columns(rows["line"])

    blocks: list[Future[pl.DataFrame]] = []
    with ThreadPoolExecutor(1) as thread:  # one block is hashed while the next is parsed
        for rows in read_table(source, DOCUMENTS):
            require_filled(rows, "doc_id", source)
            if len(blocks) > 1:  # so that parsed blocks cannot pile up in memory
                wait([blocks[-2]])
            blocks.append(thread.submit(keep_wanted, rows))
    if not blocks:
        raise SetupError(f"{source.shown}: is empty. Expected documents with ids and texts.")
    documents = pl.concat((block.result() for block in blocks), rechunk=False)
    return one_text_per_id(documents, source).drop("line")


def _read_from_folder(
    folder: Source, paths: Collection[str], wanted: Collection[str]
) -> pl.DataFrame:
    paths_by_id = _paths_by_id(paths)
    files = {}
    for doc_id in sorted(wanted):
        matches = paths_by_id.get(normalised(doc_id).replace("\\", "/"), [])
        if len(matches) > 1:
            raise SetupError(
                f"{folder.shown}: the id {doc_id} could mean {examples(matches)}. "
                "Give ids as whole paths in the folder."
            )
        if matches:
            files[doc_id] = folder.member(matches[0])
    with ThreadPoolExecutor(_TEXT_FILES_AT_ONCE) as threads:
        texts = [text.strip() for text in threads.map(read_text, files.values())]
    rows = pl.DataFrame({"id": list(files), "text": texts}, {"id": pl.String, "text": pl.String})
    return with_hashes(rows).select(*TEXT_COLUMNS)


def _paths_by_id(paths: Collection[str]) -> dict[str, list[str]]:
    """Returns the files that each possible id could mean.

    A document's id is its path in the folder or its file's name, with or without the ending. A
    whole path means that file alone.
    """
    # macOS saves Hangul and accents in file names decomposed.
    by_normal_form = {normalised(path): path for path in paths}
    paths_by_id = defaultdict(list)
    for normal, path in by_normal_form.items():
        stem = re.sub(rf"\.\w+(?:{COMPRESSION_PATTERN})?$", "", normal)
        for doc_id in {stem, stem.rpartition("/")[2], normal.rpartition("/")[2]}:
            paths_by_id[doc_id].append(path)
    return paths_by_id | {normal: [path] for normal, path in by_normal_form.items()}
