"""The roles that each kind of input has columns for, and the names that users' files give them.

Names are in lower case with no punctuation, as `roles.normalise_name` leaves them. Order matters:
where a file has several of a role's names, the first in the list wins.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

# The two columns that name a pair, once a file has been read.
IDS = ["query_id", "doc_id"]

HEADER_WITHIN = 10  # a header is sought in this many lines; what stands above it is a title
TAG = "tag:"  # goes before the name of a column that has no role

_CERTAIN_QUERY_ID = ("queryid", "qid", "topicid", "questionid")
QUERY_ID = (*_CERTAIN_QUERY_ID, "topic")  # in a run, a topic may be the query's text

_COMMON_QUERY = ("query", "querytext", "question")
_LOGGED_QUERY = ("userinput", "userquery", "searchterm")
CERTAIN_QUERY = (*_COMMON_QUERY, *_LOGGED_QUERY)
QUERY = (*CERTAIN_QUERY, "input")

# docno comes first because PyTerrier has both, and its docid is a place in the index.
_DOCUMENT_ID = ("docno", "docid", "documentid", "corpusid")
_PASSAGE_OR_PRODUCT_ID = ("pid", "passageid", "chunkid", "productid")
DOC_ID = (*_DOCUMENT_ID, *_PASSAGE_OR_PRODUCT_ID)

_DOCUMENT_TEXT = ("text", "contents", "content", "body", "passage")
_CHUNK_TEXT = ("pagecontent", "chunk", "chunktext")
TEXT = (*_DOCUMENT_TEXT, *_CHUNK_TEXT)

RERANK_SCORE = "rerankscore"
SCORE = (RERANK_SCORE, "score", "sim", "similarity", "relevancescore")
RANK = ("rank", "position", "pos")
GRADE = ("grade", "rel", "relevance", "label", "rating", "judgment", "judgement", "score")

# Columns with a list of results in each cell: of ids, of texts, or of either.
ID_LISTS = ("docids", "documentids")
_PASSAGE_LISTS = ("passages", "chunks", "texts")
_TEXT_LISTS = ("contexts", *_PASSAGE_LISTS, "context")
SEARCH_LISTS = ("results", "hits")
_ID_OR_TEXT_LISTS = (*SEARCH_LISTS, "documents", "docs", "sourcedocuments")
LISTS = (*ID_LISTS, *_TEXT_LISTS, *_ID_OR_TEXT_LISTS)
ID_OR_TEXT = (*_ID_OR_TEXT_LISTS, "document", "doc", "result")


def _retrieved(*names: str) -> tuple[str, ...]:
    return tuple(f"retrieved{name}" for name in names)


# Columns whose names say that they were retrieved, and so are not the right answers.
RETRIEVED_IDS = _retrieved("ids", "contextids", *(f"{name}s" for name in DOC_ID), "id", *DOC_ID)
RETRIEVED_SINGLE_TEXT = _retrieved(*TEXT)
_RETRIEVED_TEXTS = (*_retrieved("contexts", "context"), "retrievalcontext", *RETRIEVED_SINGLE_TEXT)
_RETRIEVED_ID_OR_TEXT = _retrieved("", *_PASSAGE_LISTS, *ID_OR_TEXT, "items", "nodes", "sources")
RETRIEVED = {*RETRIEVED_IDS, *_RETRIEVED_TEXTS, *_RETRIEVED_ID_OR_TEXT}


@dataclass(frozen=True, eq=False)
class Shape:
    """The columns of one kind of input. Each has a role, which `[files]` can assign by name too."""

    roles: Mapping[str, tuple[str, ...]]  # each role's names
    required: tuple[tuple[str, ...], ...]  # a table needs one role out of each of these groups
    # The roles of a dictionary's keys and values, from the outside in.
    nesting: tuple[str, ...] = ()
    # The names that the columns of a table with no header are given, by how many there are.
    default_headers: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    list_roles: tuple[str, ...] = ()  # roles whose cells may hold a list of results
    has_tags: bool = False  # whether columns with no role are kept


QUERIES = Shape(
    {
        "query_id": ("queryid", "qid", "id", "topicid", "questionid", "number", "num"),
        "query": ("text", *_COMMON_QUERY, "title", *_LOGGED_QUERY, "input"),
    },
    required=(("query",),),
    nesting=("query_id", "query"),
    default_headers={2: ("id", "text")},
    has_tags=True,
)
DOCUMENTS = Shape(
    {
        "doc_id": (*_DOCUMENT_ID, "id", *_PASSAGE_OR_PRODUCT_ID),
        "text": (*_DOCUMENT_TEXT, "document", *_CHUNK_TEXT, "abstract"),
        "title": ("title",),
    },
    required=(("doc_id",), ("text",)),
    nesting=("doc_id", "text"),
    default_headers={2: ("id", "text")},
)
LABELS = Shape(
    {"query_id": QUERY_ID, "query": QUERY, "doc_id": (*DOC_ID, "doc", "document"), "grade": GRADE},
    required=(("query_id", "query"), ("doc_id",), ("grade",)),
    nesting=("query", "doc_id", "grade"),
    default_headers={3: ("query", "doc_id", "grade"), 4: ("query_id", "0", "doc_id", "grade")},
)
RUNS = Shape(
    {
        "query_id": _CERTAIN_QUERY_ID,
        "query": ("originalquery", "originalquestion", *QUERY, "topic"),
        "doc_id": (*RETRIEVED_IDS, *DOC_ID, *ID_LISTS),
        "text": (*_RETRIEVED_TEXTS, *_TEXT_LISTS, *TEXT),
        "results": (*_RETRIEVED_ID_OR_TEXT, *ID_OR_TEXT),  # ids or texts, as the study decides
        "title": ("title",),
        "score": SCORE,
        "distance": ("distance",),
        "rank": RANK,
        "number": ("rankorscore",),  # the third of three columns with no header
        "system": ("system", "systemname", "systemid", "run", "runname", "retriever"),
        # These may name systems, or may not.
        "variant": ("variant", "tag", "runtag", "runid", "model", "method", "config"),
    },
    required=(("query_id", "query"), ("doc_id", "text", "results")),
    nesting=("query", "results", "score"),
    default_headers={
        3: ("query", "doc_id", "rank_or_score"),
        6: ("query_id", "Q0", "doc_id", "rank", "score", "tag"),
    },
    list_roles=("doc_id", "text", "results"),
)
RESULT = Shape(  # one item in a list of results
    {
        "doc_id": (*DOC_ID, "id"),
        "text": TEXT,
        "results": ("results", "document", "doc"),
        "title": ("title",),
        "score": SCORE,
        "distance": ("distance",),
        "rank": RANK,
    },
    required=(("doc_id", "text", "results"),),
)

# Roles by the type of their cells. Every other role holds text.
PAIR_ROLES = ("query_id", "doc_id")
ID_ROLES = (*PAIR_ROLES, "system", "variant")
NUMBER_ROLES = ("score", "distance", "rank", "grade", "number")
