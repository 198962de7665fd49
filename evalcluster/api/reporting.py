"""Showing a study to others."""

from pathlib import Path
from typing import TYPE_CHECKING

from evalcluster.api.base import StudyBase
from evalcluster.api.judging import Judging
from evalcluster.api.options import AnyPath, terminal_for
from evalcluster.results import Demo, Run

if TYPE_CHECKING:
    from evalcluster.report.terminal import Terminal


class Reporting(StudyBase):
    @staticmethod
    def demo(
        folder: AnyPath = "evalcluster-demo",
        *,
        ray: str | None = None,
        workers: int | None = None,
        seed: int = 0,
        progress: "bool | Terminal" = True,
    ) -> Demo:
        """Builds and judges a whole study that needs no key."""
        from evalcluster.demo.story import tell

        terminal = terminal_for(progress)

        def run(path: Path) -> Run:
            return Judging(path).run(
                ray=ray, workers=workers, seed=seed, progress=terminal or False
            )

        return tell(Path(folder), run, terminal)
