"""The slices by tag that a page shows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from evalcluster.errors import examples
from evalcluster.scoring.groups import OTHERS, grouped
from evalcluster.stats.bootstrap import FEWEST_QUERIES
from evalcluster.workflows.by_tag.result import ByTag
from evalcluster.workflows.by_tag.workflow import by_tag
from evalcluster.workflows.report.findings.ranking import ScoredStudy

_MOST_SLICES = 30  # each is a bootstrap of its own
_LONGEST_LABEL = 40


def slices(found: ScoredStudy, text: bool) -> ByTag:
    """Of the tags with the fewest values."""
    pool = found.pool
    tags = {tag: own if text else _labels_only(own) for tag, own in sorted(pool.tags.items())}
    tags = {tag: own for tag, own in tags.items() if text or {*own.values()} != {OTHERS}}
    sizes = {tag: len(grouped(pool.queries, own, FEWEST_QUERIES)) for tag, own in tags.items()}
    room, left_out = _MOST_SLICES, []
    for tag in sorted(tags, key=sizes.__getitem__):
        room -= sizes[tag]
        if room < 0:
            left_out.append(tag)
            del tags[tag]
    result = by_tag(replace(pool, tags=tags), found.metric, found.bounds, found.board.seed)
    note = f"There was no room for {examples(left_out, 8)}. See `evalcluster by-tag`."
    return replace(result, notes=result.notes + [note] * bool(left_out))


def _labels_only(values: Mapping[str, str]) -> dict[str, str]:
    """Any further column of the queries is a tag, be it a rewording, an answer or a passage."""
    labels = {
        value
        for value, count in Counter(values.values()).items()
        if count >= FEWEST_QUERIES and len(value) <= _LONGEST_LABEL
    }
    return {query: value if value in labels else OTHERS for query, value in values.items()}
