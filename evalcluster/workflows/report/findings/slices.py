"""Chooses the tags that a page has room for, and slices the queries by them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from evalcluster.errors import examples
from evalcluster.scoring.groups import OTHERS, group_by_value
from evalcluster.stats.bootstrap import FEWEST_QUERIES
from evalcluster.workflows.by_tag.result import ByTag
from evalcluster.workflows.by_tag.workflow import slice_by_tags
from evalcluster.workflows.report.findings.scored_study import ScoredStudy

_MOST_SLICES = 30  # each takes a bootstrap of its own
_LONGEST_LABEL = 40  # characters


def slices(study: ScoredStudy, *, text: bool) -> ByTag:
    """Returns the slices of the tags with the fewest values, and a note on any others."""
    pool = study.pool
    tags = {}
    for tag, values in sorted(pool.tags.items()):
        shown = values if text else _short_labels_only(values)
        if text or set(shown.values()) != {OTHERS}:
            tags[tag] = shown
    slice_counts = {
        tag: len(group_by_value(pool.queries, values, FEWEST_QUERIES))
        for tag, values in tags.items()
    }
    total = 0
    left_out = []
    for tag in sorted(tags, key=lambda tag: slice_counts[tag]):
        total += slice_counts[tag]
        if total > _MOST_SLICES:
            left_out.append(tag)
            del tags[tag]
    result = slice_by_tags(replace(pool, tags=tags), study.metric, study.bounds, study.board.seed)
    if left_out:
        note = f"There was no room for {examples(left_out, 8)}. See `evalcluster by-tag`."
        return replace(result, notes=[*result.notes, note])
    return result


def _short_labels_only(values: Mapping[str, str]) -> dict[str, str]:
    """Hides a tag's rare or long values, for a report with no text.

    Any further column of the queries file is a tag, even a rewording, an answer or a passage.
    """
    labels = {
        value
        for value, count in Counter(values.values()).items()
        if count >= FEWEST_QUERIES and len(value) <= _LONGEST_LABEL
    }
    return {query: value if value in labels else OTHERS for query, value in values.items()}
