"""Watching judges, and moving between them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from evalcluster.api.base import StudyBase
from evalcluster.api.options import AnyPath, JudgingOptions, checked, judging_session, names

if TYPE_CHECKING:
    from evalcluster.workflows.calibrate.result import Correction, Sheet
    from evalcluster.workflows.drift.result import Drift, History
    from evalcluster.workflows.migrate.result import Migration


class Watching(StudyBase):
    def drift(
        self,
        *,
        against: str | Sequence[str] | None = None,
        judge: str | None = None,
        pairs: int | None = None,
        new_baseline: bool = False,
        seed: int = 0,
        **paying: Unpack[JudgingOptions],
    ) -> Drift:
        """Re-scores a sample with the judge itself, or with others, and adds to the history."""
        from evalcluster.workflows.drift.workflow import drift

        with judging_session(self._open(), **paying) as session:
            return drift(session, judge, names(against), pairs, checked(seed), new_baseline)

    def drift_history(self, *, prometheus: AnyPath | None = None) -> History:
        """Past checks. `prometheus` is a file for the latest, in Prometheus's text format."""
        from evalcluster.cluster.prometheus import as_text
        from evalcluster.workflows.drift.history import history
        from evalcluster.workflows.drift.prometheus import drift_samples

        study = self._open()
        past = history(study)
        if prometheus is not None:
            study.write_output(os.fspath(prometheus), as_text(drift_samples(past)).encode())
        return past

    def migrate(
        self,
        to: str,
        *,
        judge: str | None = None,
        queries: int | None = None,
        keep: str | Sequence[str] | None = None,
        finish: bool = False,
        seed: int = 0,
        **paying: Unpack[JudgingOptions],
    ) -> Migration:
        """Estimates the leaderboard under a new judge from a sample of queries.

        It then judges in full the systems in `keep`; or, with `finish`, those that may be best.
        """
        from evalcluster.workflows.migrate.workflow import migrate

        with judging_session(self._open(), **paying) as session:
            return migrate(session, judge, to, queries, names(keep), finish, checked(seed))

    def calibrate(
        self,
        against: str | None = None,
        *,
        judge: str | None = None,
        queries: int | None = None,
        sheet: AnyPath | None = None,
        seed: int = 0,
        **paying: Unpack[JudgingOptions],
    ) -> Correction | Sheet:
        """Corrects scores with another judge's grades on a few queries; or writes those queries'
        pairs to a new `sheet`, for people to grade."""
        from evalcluster.workflows.calibrate.workflow import calibrate

        target = None if sheet is None else os.fspath(sheet)
        with judging_session(self._open(), **paying) as session:
            return calibrate(session, judge, against, queries, target, checked(seed))
