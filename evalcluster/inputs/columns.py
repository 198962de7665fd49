"""The names that users' files give their columns and keys, most specific first."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from string import digits

from evalcluster.errors import SetupError, examples
from evalcluster.inputs.sources import hints, setting

QUERY_ID = ("queryid", "qid", "topicid", "questionid", "topic")
QUERY = ("query", "querytext", "question", "userinput", "userquery", "searchterm", "input")
DOC_ID = ("docid", "docno", "documentid", "corpusid", "pid", "passageid", "chunkid", "productid")
TEXT = ("text", "contents", "content", "body", "passage", "pagecontent", "chunk", "chunktext")
SCORE = ("score", "sim", "similarity", "relevancescore", "rerankscore")
RANK = ("rank", "position", "pos")
GRADE = ("grade", "rel", "relevance", "label", "rating", "judgment", "judgement", "score")

HEADER_WITHIN = 10  # lines; what stands above a header is a title
TAG = "tag:"  # before the name of a column that has no role

Places = dict[str, list[str]]  # each role's columns


@dataclass(frozen=True, eq=False)
class Shape:
    """A kind of input. Each column that it uses has a role, which `[files]` can assign too."""

    roles: Mapping[str, tuple[str, ...]]
    needs: tuple[tuple[str, ...], ...]  # one role of each
    nesting: tuple[str, ...] = ()  # the roles of a dictionary's keys and values
    bare: Mapping[int, tuple[str, ...]] = field(default_factory=dict)  # with no header, by width
    lists: tuple[str, ...] = ()  # roles whose cells may hold a list of results
    has_tags: bool = False


QUERIES = Shape(
    {
        "query_id": ("queryid", "qid", "id", "topicid", "questionid", "number", "num"),
        "query": ("text", *QUERY[:3], "title", *QUERY[3:]),
    },
    needs=(("query",),),
    nesting=("query_id", "query"),
    bare={2: ("id", "text")},
    has_tags=True,
)
DOCUMENTS = Shape(
    {
        "doc_id": (*DOC_ID[:4], "id", *DOC_ID[4:]),
        "text": (*TEXT[:5], "document", *TEXT[5:], "abstract"),
        "title": ("title",),
    },
    needs=(("doc_id",), ("text",)),
    nesting=("doc_id", "text"),
    bare={2: ("id", "text")},
)
LABELS = Shape(
    {"query_id": QUERY_ID, "query": QUERY, "doc_id": (*DOC_ID, "doc", "document"), "grade": GRADE},
    needs=(("query_id", "query"), ("doc_id",), ("grade",)),
    nesting=("query", "doc_id", "grade"),
    bare={3: ("query", "doc_id", "grade"), 4: ("query_id", "0", "doc_id", "grade")},
)
_CONTEXTS = ("retrievedcontexts", "retrievalcontext", "contexts", "passages", "chunks", "texts")
_EITHER = ("results", "hits", "documents", "docs", "document", "doc", "result", "sourcedocuments")
_RETRIEVED = ("", "documents", "docs", "passages", "chunks", "texts", "results")
RUNS = Shape(
    {
        "query_id": QUERY_ID[:-1],
        "query": ("originalquery", "originalquestion", *QUERY, "topic"),
        "doc_id": (*DOC_ID, "docids", "documentids", "retrievedids", "retrievedcontextids"),
        "text": (*_CONTEXTS, "context", *TEXT),
        "results": (*_EITHER, *(f"retrieved{what}" for what in _RETRIEVED)),  # ids or texts
        "title": ("title",),
        "score": SCORE,
        "distance": ("distance",),
        "rank": RANK,
        "number": ("rankorscore",),
        "system": ("system", "systemname", "systemid", "run", "runname", "retriever"),
        # These may name systems, or may not.
        "variant": ("variant", "tag", "runtag", "runid", "model", "method", "config"),
    },
    needs=(("query_id", "query"), ("doc_id", "text", "results")),
    nesting=("query", "results", "score"),
    bare={
        3: ("query", "doc_id", "rank_or_score"),
        6: ("query_id", "Q0", "doc_id", "rank", "score", "tag"),
    },
    lists=("doc_id", "text", "results"),
)
RESULT = Shape(  # one item of a list
    {
        "doc_id": (*DOC_ID, "id"),
        "text": TEXT,
        "results": ("results", "document", "doc"),
        "title": ("title",),
        "score": SCORE,
        "distance": ("distance",),
        "rank": RANK,
    },
    needs=(("doc_id", "text", "results"),),
)


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    return re.sub(r'[\s_".-]', "", name).lower()


def may_name(names: Iterable[str], shape: Shape) -> bool:
    """A quick first look: whether any is a role's name, perhaps with a number after it."""
    stems = {plain(name).rstrip(digits) for name in names}
    return any(name.rstrip(digits) in stems for known in shape.roles.values() for name in known)


def position(names: Iterable[str], known: Sequence[str]) -> int | None:
    """Which of `names` is the column wanted, whatever its case and punctuation."""
    found = list(map(plain, names))
    return next((found.index(name) for name in known if name in found), None)


def place(names: Sequence[str], shape: Shape, location: str) -> Places:
    """Finds each role's columns. One that the study names and the file lacks is left empty."""
    told = {role: hints(location)[role] for role in shape.roles if role in hints(location)}
    places: Places = {}
    for role, given in told.items():
        wanted = [plain(name) for name in ([given] if isinstance(given, str) else given) if name]
        found = [position(names, [name]) for name in wanted]
        if wanted:
            places[role] = [] if None in found else [names[n] for n in found if n is not None]
    free = [name for name in names if not any(name in taken for taken in places.values())]
    for role, known in shape.roles.items():
        if role in told:
            continue
        if (index := position(free, known)) is not None:
            places[role] = [free[index]]
        elif role in shape.lists and (numbered := _numbered(free, known)):
            places[role] = numbered
    return places


def _numbered(names: Sequence[str], known: Sequence[str]) -> list[str]:
    """Columns such as context_1, context_2, in order."""
    for stem in known:
        found = (re.fullmatch(rf"{stem}(\d{{1,4}})", plain(name)) for name in names)
        if numbers := [(int(m[1]), name) for m, name in zip(found, names, strict=True) if m]:
            return [name for _, name in sorted(numbers)]
    return []


def lacking(places: Places, shape: Shape) -> str | None:
    """The first role that has no column and needs one."""
    unfound = [role for role, names in places.items() if not names]
    unfound += [roles[0] for roles in shape.needs if places.keys().isdisjoint(roles)]
    return next(iter(unfound), None)


def require(names: Sequence[str], shape: Shape, location: str, where: str) -> Places:
    places = place(names, shape, location)
    if role := lacking(places, shape):
        remedy = setting(location, f'{role} = "COLUMN"')
        raise SetupError(
            f"{where}: expected a column or key named {hints(location).get(role, role)}, found "
            f"{examples(filter(None, names), 8) or 'none'}. Rename one, or {remedy}."
        )
    for name in (name for found in places.values() for name in found if names.count(name) > 1):
        raise SetupError(f"{where}: two columns are named {name}. Rename one.")
    return places
