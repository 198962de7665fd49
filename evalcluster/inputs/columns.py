"""The names that users' files give their columns and keys, most specific first."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from string import digits
from typing import Any

from evalcluster.errors import SetupError, examples
from evalcluster.inputs.sources import Source

QUERY_ID = ("queryid", "qid", "topicid", "questionid", "topic")
QUERY = ("query", "querytext", "question", "userinput", "userquery", "searchterm", "input")
# PyTerrier has both, and its docid is a place in the index.
DOC_ID = ("docno", "docid", "documentid", "corpusid", "pid", "passageid", "chunkid", "productid")
TEXT = ("text", "contents", "content", "body", "passage", "pagecontent", "chunk", "chunktext")
SCORE = ("rerankscore", "score", "sim", "similarity", "relevancescore")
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
_ID_LISTS = ("docids", "documentids")
_TEXT_LISTS = ("contexts", "passages", "chunks", "texts", "context")
_EITHER_LISTS = ("results", "hits", "documents", "docs", "sourcedocuments")
_LISTS = (*_ID_LISTS, *_TEXT_LISTS, *_EITHER_LISTS)
_EITHER = (*_EITHER_LISTS, "document", "doc", "result")


def _retrieved(*names: str) -> tuple[str, ...]:
    return tuple(f"retrieved{name}" for name in names)


_FOUND_IDS = _retrieved("ids", "contextids", *(f"{name}s" for name in DOC_ID), "id", *DOC_ID)
_FOUND_TEXTS = (*_retrieved("contexts", "context"), "retrievalcontext", *_retrieved(*TEXT))
_FOUND_EITHER = _retrieved("", *_TEXT_LISTS[1:-1], *_EITHER, "items", "nodes", "sources")
_FOUND = {*_FOUND_IDS, *_FOUND_TEXTS, *_FOUND_EITHER}
RUNS = Shape(
    {
        "query_id": QUERY_ID[:-1],
        "query": ("originalquery", "originalquestion", *QUERY, "topic"),
        "doc_id": (*_FOUND_IDS, *DOC_ID, *_ID_LISTS),
        "text": (*_FOUND_TEXTS, *_TEXT_LISTS, *TEXT),
        "results": (*_FOUND_EITHER, *_EITHER),  # ids or texts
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
    return not _stems(shape).isdisjoint(plain(name).rstrip(digits) for name in names)


@cache
def _stems(shape: Shape) -> set[str]:
    return {name.rstrip(digits) for known in shape.roles.values() for name in known}


def position(names: Iterable[str], known: Sequence[str]) -> int | None:
    """Which of `names` is the column wanted, whatever its case and punctuation."""
    found = list(map(plain, names))
    return next((found.index(name) for name in known if name in found), None)


def place(names: Sequence[str], shape: Shape, settings: Mapping[str, Any]) -> Places:
    """Finds each role's columns. One that the study names and the file lacks is left empty."""
    told = {role: settings[role] for role in shape.roles if role in settings}
    places: Places = {}
    for role, given in told.items():
        wanted = [plain(name) for name in ([given] if isinstance(given, str) else given) if name]
        found = [position(names, [name]) for name in wanted]
        if wanted:
            places[role] = [] if None in found else [names[n] for n in found if n is not None]
    free = [name for name in names if not any(name in taken for taken in places.values())]
    if shape.lists:
        unused = passed_over(free, any(map(places.get, shape.lists)))
        free = [name for name in free if name not in unused]
    for role, known in shape.roles.items():
        if role in told:
            continue
        if (index := position(free, known)) is not None:
            places[role] = [free[index]]
        elif role in shape.lists and (numbered := _numbered(free, known)):
            places[role] = numbered
    return places


def passed_over(names: Sequence[str], is_told: bool = False) -> set[str]:
    """Beside what is known to be retrieved, other ids and texts may be the right answers."""
    stems = {name: plain(name).rstrip(digits) for name in names}
    found = _FOUND.intersection(stems.values())
    unused = {*_LISTS, *_EITHER} if found or is_told else set()
    if is_told:
        unused |= found
    elif not found <= {*_retrieved(*TEXT)}:  # a row for each passage has that passage's id
        unused |= {*DOC_ID, *TEXT}
    return {name for name, stem in stems.items() if stem in unused}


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


def require(names: Sequence[str], shape: Shape, source: Source, where: str) -> Places:
    places = place(names, shape, source.settings)
    if role := lacking(places, shape):
        remedy = source.how_to_set(f'{role} = "COLUMN"')
        raise SetupError(
            f"{where}: expected a column or key named {source.settings.get(role, role)}, found "
            f"{examples(filter(None, names), 8) or 'none'}. Rename one, or {remedy}."
        )
    for name in (name for found in places.values() for name in found if names.count(name) > 1):
        raise SetupError(f"{where}: two columns are named {name}. Rename one.")
    if shape.lists:
        _require_one_ranking(names, places, source, where)
    return places


def _require_one_ranking(names: Sequence[str], places: Places, source: Source, where: str) -> None:
    told = source.settings
    if not (told.get("doc_id") or told.get("text")):
        unused = passed_over(names)
        used = [name for role in RUNS.lists for name in places.get(role, [])[:1]]
        lists = [name for name in names if name not in unused and plain(name) in {*_LISTS, *_FOUND}]
        ids = [name for name in lists if plain(name) in (*_ID_LISTS, *_FOUND_IDS)]
        others = [name for name in lists if name not in ids]
        # Ids may stand beside their texts.
        is_apart = ids and any(plain(name) in ("results", "hits") for name in others)
        if len(others) > 1 or is_apart or not {*ids} <= {*used}:
            raise two_lists(dict.fromkeys([*used, *lists]), source, where)
    scores = [name for name in names if plain(name) in SCORE]
    is_open = "score" not in told and told.get("order") != "listed"
    if is_open and len(scores) > 1 and SCORE[0] in map(plain, scores):
        remedy = source.how_to_set('score = "COLUMN"')
        raise SetupError(f"{where}: has {examples(scores)}. To say which orders it, {remedy}.")


def two_lists(names: Iterable[str], source: Source, where: str) -> SetupError:
    remedy = source.how_to_set('doc_id = "COLUMN" or text = "COLUMN"')
    return SetupError(
        f"{where}: more than one column could be the results ({examples(names)}), and one may "
        f"be the right answers. To say which was retrieved, {remedy}."
    )
