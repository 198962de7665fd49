"""The slices by tag that a page shows."""

from dataclasses import replace

from evalcluster.results.analysis import ByTag
from evalcluster.workflows.by_tag import by_tag
from evalcluster.workflows.findings.answer import Answer

_LONGEST_LABEL = 40


def slices(found: Answer, text: bool) -> ByTag:
    pool = found.pool
    if not text:  # any further column of the queries is a tag, be it an answer or a passage
        kept = {tag: own for tag, own in pool.tags.items() if _are_labels(list(own.values()))}
        pool = replace(pool, tags=kept)
    return by_tag(pool, found.metric, found.bounds, found.board.seed)


def _are_labels(values: list[str]) -> bool:
    return max(map(len, values), default=0) <= _LONGEST_LABEL and 2 * len(set(values)) <= len(
        values
    )
