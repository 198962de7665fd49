"""Watching judges, and moving between them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from evalcluster.api.base import StudyBase
from evalcluster.api.options import AnyPath, Paying, checked, names, spending_on

if TYPE_CHECKING:
    from evalcluster.results import Correction, Drift, History, Migration, Sheet


class Watching(StudyBase):
    def drift(
        self,
        *,
        against: str | Sequence[str] | None = None,
        judge: str | None = None,
        pairs: int | None = None,
        new_baseline: bool = False,
        seed: int = 0,
        **paying: Unpack[Paying],
    ) -> Drift:
        """Re-scores a sample with the judge itself, or with others, and adds to the history."""
        from evalcluster.workflows.watching.drift import drift

        with spending_on(self._open(), **paying) as spending:
            return drift(spending, judge, names(against), pairs, checked(seed), new_baseline)

    def drift_history(self, *, prometheus: AnyPath | None = None) -> History:
        """Past checks. `prometheus` is a file for the latest, in Prometheus's text format."""
        from evalcluster.cluster.prometheus import as_text, drift_samples
        from evalcluster.workflows.watching.history import history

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
        **paying: Unpack[Paying],
    ) -> Migration:
        """Estimates the leaderboard under a new judge from a sample of queries.

        It then judges in full the systems in `keep`; or, with `finish`, those that may be best.
        """
        from evalcluster.workflows.watching.migrate import migrate

        with spending_on(self._open(), **paying) as spending:
            return migrate(spending, judge, to, queries, names(keep), finish, checked(seed))

    def calibrate(
        self,
        against: str | None = None,
        *,
        judge: str | None = None,
        queries: int | None = None,
        sheet: AnyPath | None = None,
        seed: int = 0,
        **paying: Unpack[Paying],
    ) -> Correction | Sheet:
        """Corrects scores with another judge's grades on a few queries; or writes those queries'
        pairs to a new `sheet`, for people to grade."""
        from evalcluster.workflows.watching.calibrate import calibrate

        target = None if sheet is None else os.fspath(sheet)
        with spending_on(self._open(), **paying) as spending:
            return calibrate(spending, judge, against, queries, target, checked(seed))
