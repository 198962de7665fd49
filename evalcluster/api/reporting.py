"""Showing a study to others."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from evalcluster.api.base import StudyBase
from evalcluster.api.judging import Judging
from evalcluster.api.options import AnyPath, checked, terminal_for

if TYPE_CHECKING:
    from evalcluster.display.terminal import Terminal
    from evalcluster.workflows.demo.result import Demo
    from evalcluster.workflows.export import Export
    from evalcluster.workflows.report.result import Report
    from evalcluster.workflows.run import RunResult


class Reporting(StudyBase):
    def report(
        self,
        output: AnyPath | None = None,
        *,
        judge: str | None = None,
        seed: int = 0,
        text: bool = True,
        drift: bool = False,
    ) -> Report:
        """Writes a page (.html), or the leaderboard alone (.md, .csv). Calls no judge.

        `text=False` leaves out queries, documents and reasoning. With `drift`, the page is only
        about the judges.
        """
        from evalcluster.workflows.report.workflow import write_report

        target = None if output is None else os.fspath(output)
        return write_report(self._gradebook(judge), target, checked(seed), text, drift)

    def export(
        self, output: AnyPath, *, judge: str | None = None, format: str | None = None
    ) -> Export:
        """Writes the pool's judgments as "trec", "beir", "ranx", "quepid" or "parquet".

        By default, as `output` ends.
        """
        from evalcluster.workflows.export import export

        return export(self._gradebook(judge), os.fspath(output), format)

    @staticmethod
    def demo(
        folder: AnyPath = "evalcluster-demo",
        *,
        ray: str | None = None,
        workers: int | None = None,
        seed: int = 0,
        progress: bool | Terminal = True,
    ) -> Demo:
        """Builds and judges a whole study that needs no key, and writes its report."""
        from evalcluster.workflows.demo.workflow import tell

        terminal = terminal_for(progress)

        def run(path: Path) -> RunResult:
            return Judging(path).run(
                ray=ray, workers=workers, seed=seed, progress=terminal or False
            )

        demo = tell(Path(folder), run, terminal)
        if demo.incomplete:
            return demo
        report = Reporting(folder).report(Path(folder, "report.html").absolute(), seed=seed)
        return replace(demo, report=report.output)
