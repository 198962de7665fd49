"""Reads a study's files of labels, and matches their ids to the pool's."""

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.inputs import logs
from evalcluster.inputs.files import MissingFileError
from evalcluster.inputs.labels import match_unicode_forms, read_labels
from evalcluster.inputs.sources import Source
from evalcluster.workspace.inputs import StudyInputs
from evalcluster.workspace.pool_source import PoolNeed, PoolSource


def read_study_labels(source: Source, inputs: StudyInputs, pool_source: PoolSource) -> pl.DataFrame:
    """Returns the columns line, query_id, doc_id and grade, with ids spelled as the pool's are.

    If the study's other files are absent, the ids stay as the labels have them.
    """
    try:
        pool = pool_source.pool(PoolNeed.QUICKEST)
        queries = inputs.queries
    except MissingFileError:
        return read_labels(source)
    doc_ids = pool.pairs["doc_id"]
    labels = match_unicode_forms(read_labels(source, queries), doc_ids)

    # A RAG log's passages get ids made from their text, which no outside labels can know.
    passage_ids = doc_ids.filter(doc_ids.str.starts_with(logs.PASSAGE_ID_PREFIX)).unique()
    has_passages = len(passage_ids) > 0 and inputs.has_logs
    if has_passages and not passage_ids.is_in(labels["doc_id"].implode()).any():
        systems = examples(pool.systems_with(passage_ids.to_list()))
        raise SetupError(
            f"{source.shown} labels documents by id, and {systems} gave texts. "
            "Log the ids too and give the corpus, or grade a sheet from `calibrate --sheet`."
        )
    return labels
