"""Makes a study's pool from its input files: first by ids, then with the texts."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from evalcluster.errors import SetupError, counted, examples
from evalcluster.inputs.notes import Note, NoteKind
from evalcluster.matching import Lookup, indices_in, keys_of, number_distinct
from evalcluster.pool import Pool, build_pool
from evalcluster.pool.top_results import top_results_of
from evalcluster.workspace.config import StudyConfig
from evalcluster.workspace.inputs import StudyInputs
from evalcluster.workspace.texts import Texts, TextSpool


def read_pool(config: StudyConfig, inputs: StudyInputs) -> Pool:
    """Reads the runs, and returns their pool by ids alone."""
    settings = config.settings
    runs = inputs.read_runs()
    queries = inputs.queries
    config.check_prefer()
    query_ids = None if queries is None else queries["id"].to_list()
    queries_from = inputs.locate(settings.queries).location if settings.queries else "the RAG logs"
    pool = build_pool(
        top_results_of(runs, query_ids, queries_from, settings.pool_depth, settings.cutoffs)
    )
    notes = [Note.of(NoteKind.RESULTS_ARE_TEXTS)] if inputs.has_logs else []
    return replace(pool, notes=notes + pool.notes, tags=inputs.tags)


def read_texts(config: StudyConfig, inputs: StudyInputs, pool: Pool, *, keep_texts: bool) -> Texts:
    """Reads the pooled documents, and returns the pool's texts with each pair's two hashes."""
    queries = inputs.queries
    if queries is None:
        raise config.error('needs queries = "FILE": a model judges text, not ids.')

    doc_keys = keys_of(pool.pairs["doc_id"])
    first_pairs, doc_numbers = number_distinct(doc_keys)
    doc_ids = pool.pairs["doc_id"].gather(first_pairs)
    spool = TextSpool(keep_texts=keep_texts)
    with ThreadPoolExecutor(1) as thread:
        if keep_texts:
            # A command that judges saves a snapshot, which needs the files' hashes. Reading the
            # corpus leaves a core half idle, so they are worked out meanwhile.
            thread.submit(lambda: inputs.fingerprints)
        documents = inputs.documents(doc_ids, spool.put)

    doc_rows = Lookup(keys_of(documents["id"])).find(doc_keys[first_pairs])
    if absent := sorted(doc_ids.filter(doc_rows < 0)):
        raise _absent_documents_error(config, inputs, pool, absent)
    if not (documents["title_tokens"].max() or documents["characters"].max()):
        raise config.error("has only empty documents. Check the column that holds their text.")

    documents = documents.drop("id").rechunk()
    query_of_pair = indices_in(pool.pairs["query_id"], queries["id"].to_list())
    document_of_pair = doc_rows[doc_numbers]
    pairs = pool.pairs.with_columns(
        query_hash=queries["hash"].gather(query_of_pair),
        doc_hash=documents["hash"].gather(document_of_pair),
    )
    return Texts(
        replace(pool, pairs=pairs),
        queries.drop("id"),
        documents,
        spool,
        pool_rows=(query_of_pair, document_of_pair),
    )


def _absent_documents_error(
    config: StudyConfig, inputs: StudyInputs, pool: Pool, absent: list[str]
) -> SetupError:
    if not config.settings.corpus:
        return config.error('needs corpus = "FILE": a model judges text, not ids.')
    corpus_files = (inputs.locate(path).shown for path in inputs.corpus)
    return SetupError(
        f"{counted(len(absent), 'pooled document is', 'pooled documents are')} not in "
        f"{examples(corpus_files)} ({examples(absent)}). "
        f"Was {examples(pool.systems_with(absent))} made from another corpus?"
    )
