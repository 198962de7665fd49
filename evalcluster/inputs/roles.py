"""Finds the columns of a table that play each role, by their names and the `[files]` settings."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from string import digits
from typing import Any

from evalcluster.errors import SetupError, examples
from evalcluster.inputs import columns
from evalcluster.inputs.columns import Shape
from evalcluster.inputs.sources import Source

RoleColumns = dict[str, list[str]]  # the names of each role's columns; usually there is one


@lru_cache(maxsize=4096)
def normalise_name(name: str) -> str:
    """Returns a column's name in lower case, with no spaces or punctuation."""
    return re.sub(r'[\s_".-]', "", name).lower()


def _stem(name: str) -> str:
    """Returns the normalised name with no number at its end: `context` for Context_2."""
    return normalise_name(name).rstrip(digits)


def has_known_name(names: Iterable[str], shape: Shape) -> bool:
    """Returns whether any name could be a role's. This is much quicker than `find_columns`."""
    return not _known_stems(shape).isdisjoint(map(_stem, names))


@cache
def _known_stems(shape: Shape) -> set[str]:
    return {name.rstrip(digits) for names in shape.roles.values() for name in names}


def column_index(names: Iterable[str], candidates: Sequence[str]) -> int | None:
    """Returns where the first of `candidates` is in `names`, whatever its case and punctuation."""
    normalised = list(map(normalise_name, names))
    return next((normalised.index(name) for name in candidates if name in normalised), None)


def find_columns(
    names: Sequence[str], shape: Shape, settings: Mapping[str, Any] | None = None
) -> RoleColumns:
    """Returns each role's columns: those that `settings` name, or else those with a known name.

    A role whose column is named in the settings and absent from the table gets an empty list.
    """
    settings = settings or {}
    role_columns = _assigned_columns(names, shape, settings) if settings else {}
    unassigned = [name for name in names if not any(name in n for n in role_columns.values())]
    if shape.list_roles:
        results_assigned = any(role_columns.get(role) for role in shape.list_roles)
        ignored = ignored_columns(unassigned, results_assigned=results_assigned)
        unassigned = [name for name in unassigned if name not in ignored]
    for role, candidates in shape.roles.items():
        if role in settings:
            continue
        if (index := column_index(unassigned, candidates)) is not None:
            role_columns[role] = [unassigned[index]]
        elif role in shape.list_roles and (numbered := _numbered_columns(unassigned, candidates)):
            role_columns[role] = numbered
    return role_columns


def _assigned_columns(
    names: Sequence[str], shape: Shape, settings: Mapping[str, Any]
) -> RoleColumns:
    """Returns the columns that the settings name. An empty name says that a role has none."""
    role_columns: RoleColumns = {}
    for role in shape.roles:
        setting = settings.get(role, [])
        wanted = [setting] if isinstance(setting, str) else setting
        indexes = [column_index(names, [normalise_name(name)]) for name in wanted if name]
        if None in indexes:
            role_columns[role] = []
        elif indexes:
            role_columns[role] = [names[index] for index in indexes if index is not None]
    return role_columns


def ignored_columns(names: Sequence[str], *, results_assigned: bool = False) -> set[str]:
    """Returns the columns that look like a run's results, but must not be read as them.

    Once it is known which column was retrieved, by its name or because the settings assign it,
    other columns of ids or texts may be the right answers.
    """
    stems = {name: _stem(name) for name in names}
    retrieved = columns.RETRIEVED.intersection(stems.values())
    if not retrieved and not results_assigned:
        return set()
    ignored = {*columns.LISTS, *columns.ID_OR_TEXT}
    if results_assigned:
        ignored |= retrieved
    elif not retrieved.issubset(columns.RETRIEVED_SINGLE_TEXT):
        # Only in a table with a row for each passage is an id that of the retrieved passage.
        ignored |= {*columns.DOC_ID, *columns.TEXT}
    return {name for name, stem in stems.items() if stem in ignored}


def _numbered_columns(names: Sequence[str], stems: Sequence[str]) -> list[str]:
    """Returns columns such as context_1 and context_2, in order, for the first stem with any."""
    for stem in stems:
        numbered = []
        for name in names:
            if match := re.fullmatch(rf"{stem}(\d{{1,4}})", normalise_name(name)):
                numbered.append((int(match[1]), name))
        if numbered:
            return [name for _, name in sorted(numbered)]
    return []


def missing_role(role_columns: RoleColumns, shape: Shape) -> str | None:
    """Returns the first role that needs a column and has none."""
    for role, names in role_columns.items():
        if not names:
            return role
    for alternatives in shape.required:
        if role_columns.keys().isdisjoint(alternatives):
            return alternatives[0]
    return None


def require_columns(names: Sequence[str], shape: Shape, source: Source, where: str) -> RoleColumns:
    """Returns each role's columns, or raises an error about `where` if one is absent or unclear."""
    role_columns = find_columns(names, shape, source.settings)
    if role := missing_role(role_columns, shape):
        remedy = source.how_to_set(f'{role} = "COLUMN"')
        raise SetupError(
            f"{where}: expected a column or key named {source.settings.get(role, role)}, found "
            f"{examples(filter(None, names), 8) or 'none'}. Rename one, or {remedy}."
        )
    for used in role_columns.values():
        for name in used:
            if names.count(name) > 1:
                raise SetupError(f"{where}: two columns are named {name}. Rename one.")
    if shape.list_roles:
        _require_one_result_list(names, role_columns, source, where)
        _require_one_score(names, source, where)
    return role_columns


def names_its_results(source: Source) -> bool:
    """Returns whether a run's settings say which column holds its results."""
    return bool(source.settings.get("doc_id") or source.settings.get("text"))


def _require_one_result_list(
    names: Sequence[str], role_columns: RoleColumns, source: Source, where: str
) -> None:
    """Refuses a run with two lists that could each be its results. Ids may stand beside texts."""
    if names_its_results(source):
        return
    ignored = ignored_columns(names)
    used = [role_columns[role][0] for role in columns.RUNS.list_roles if role_columns.get(role)]
    list_names = {*columns.LISTS, *columns.RETRIEVED}
    lists = [name for name in names if name not in ignored and normalise_name(name) in list_names]
    id_names = {*columns.ID_LISTS, *columns.RETRIEVED_IDS}
    id_lists = [name for name in lists if normalise_name(name) in id_names]
    other_lists = [name for name in lists if name not in id_lists]
    # "results" and "hits" are lists in their own right, and not the texts of the ids beside them.
    has_search_list = any(normalise_name(name) in columns.SEARCH_LISTS for name in other_lists)
    if len(other_lists) > 1 or (id_lists and has_search_list) or not set(id_lists) <= set(used):
        raise ambiguous_results_error(dict.fromkeys([*used, *lists]), source, where)


def _require_one_score(names: Sequence[str], source: Source, where: str) -> None:
    """Refuses a run with scores from before and after reranking, since either could order it."""
    if "score" in source.settings or source.settings.get("order") == "listed":
        return
    scores = [name for name in names if normalise_name(name) in columns.SCORE]
    if len(scores) > 1 and columns.RERANK_SCORE in map(normalise_name, scores):
        remedy = source.how_to_set('score = "COLUMN"')
        raise SetupError(f"{where}: has {examples(scores)}. To say which orders it, {remedy}.")


def ambiguous_results_error(names: Iterable[str], source: Source, where: str) -> SetupError:
    remedy = source.how_to_set('doc_id = "COLUMN" or text = "COLUMN"')
    return SetupError(
        f"{where}: more than one column could be the results ({examples(names)}), and one may "
        f"be the right answers. To say which was retrieved, {remedy}."
    )
