"""The names that users' files give their columns and keys, most specific first."""

import re
from collections.abc import Iterable, Sequence

QUERY_ID = ("queryid", "qid", "topicid", "topic", "query")
DOC_ID = ("docid", "docno", "documentid", "corpusid", "pid", "doc", "document")
SCORE = ("score", "sim", "similarity")
GRADE = ("grade", "rel", "relevance", "label", "rating", "judgment", "score")

QUERY_KEY = ("queryid", "qid", "id", "topicid")
QUERY_TEXT = ("text", "query", "querytext", "question", "title")
DOC_KEY = ("docid", "docno", "documentid", "corpusid", "id", "pid")
DOC_TEXT = ("text", "contents", "content", "body", "passage", "document")
DOC_TITLE = ("title",)

HEADER_WITHIN = 10  # lines; what stands above a header is a title


def position(names: Iterable[str], known: Sequence[str]) -> int | None:
    """Which of `names` is the column wanted, whatever its case and punctuation."""
    plain = [re.sub(r'[\s_"-]', "", name).lower() for name in names]
    return next((plain.index(name) for name in known if name in plain), None)
