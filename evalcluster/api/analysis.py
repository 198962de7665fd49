"""Follow-up questions, which cost nothing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from evalcluster.api.base import StudyBase
from evalcluster.api.options import checked, names

if TYPE_CHECKING:
    from evalcluster.scoring.analysis import Analysis as Q
    from evalcluster.workflows.by_attribute.result import ByAttribute
    from evalcluster.workflows.by_tag.result import ByTag
    from evalcluster.workflows.health.result import Health
    from evalcluster.workflows.versus.result import HeadToHead


class Analysis(StudyBase):
    """Each answers on one `metric`: by default, the one that decides the study."""

    def by_tag(
        self,
        tags: str | Sequence[str] | None = None,
        *,
        metric: str | None = None,
        judge: str | None = None,
        seed: int = 0,
    ) -> ByTag:
        """For each value of a query tag: is it harder, and does the winner change?"""
        from evalcluster.workflows.by_tag.workflow import by_tag, require_tags

        q = self._question(judge, metric)
        require_tags(q.pool)
        answer = by_tag(q.pool, q.metric, q.bounds, checked(seed), names(tags))
        return q.answered(answer, all(each.settled for each in answer.slices))

    def by_attribute(
        self,
        attributes: str | Sequence[str] | None = None,
        *,
        where: Mapping[str, str | float | bool] | None = None,
        metric: str | None = None,
        judge: str | None = None,
        seed: int = 0,
    ) -> ByAttribute:
        """Whether an attribute matters, among the systems that match `where`."""
        from evalcluster.workflows.by_attribute.workflow import by_attribute

        q = self._question(judge, metric)
        known = q.judge_grades.workspace.attributes
        answer = by_attribute(
            q.pool, known, q.metric, q.bounds, checked(seed), names(attributes), where
        )
        return q.answered(answer, answer.settled)

    def versus(
        self,
        first: str,
        second: str,
        *,
        queries: int | str | Sequence[str] = 5,
        documents: int = 10,
        metric: str | None = None,
        judge: str | None = None,
        seed: int = 0,
    ) -> HeadToHead:
        """Two systems head to head. `queries` is how many of those that differ most, or ids."""
        from evalcluster.workflows.versus.workflow import versus

        q = self._question(judge, metric)
        shown = queries if isinstance(queries, int) else names(queries)
        answer = versus(q, first, second, checked(seed), shown, documents)
        return q.answered(answer, answer.settled)

    def health(
        self,
        *,
        family: str | None = None,
        metric: str | None = None,
        judge: str | None = None,
        seed: int = 0,
    ) -> Health:
        """What each system and `family` adds to the pool, and what would break the ties."""
        from evalcluster.workflows.health.workflow import health

        q = self._question(judge, metric)
        answer = health(q, checked(seed), family)
        return q.answered(answer, answer.settled)

    def _question(self, judge: str | None, metric: str | None) -> Q:
        from evalcluster.scoring.analysis import Analysis as Q

        return Q(self._open(judges=False), judge, metric)
