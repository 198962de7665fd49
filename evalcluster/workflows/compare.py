"""What `compare` returns, and how it is shown in a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalcluster.display.terminal import Terminal
from evalcluster.results.base import combined
from evalcluster.scoring.analysis_results import Shortfall, show_shortfall
from evalcluster.scoring.comparison import comparison
from evalcluster.scoring.other_metrics import GradesOnMetrics
from evalcluster.scoring.results import Comparison
from evalcluster.workspace.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class PricedComparison(Comparison):
    missing: Shortfall | None

    def show_body(self, out: Terminal) -> None:
        super().show_body(out)
        show_shortfall(out, self.missing)


def compare_on(
    workspace: Workspace, judge: str | None, metrics: Sequence[str], seed: int
) -> PricedComparison:
    """With no `metrics`, on the study's own."""
    judge_grades = GradesOnMetrics(workspace, judge, metrics)
    pool = judge_grades.pool()
    pair_status = judge_grades.pair_status(pool.pairs)
    board = comparison(
        judge_grades, pool, pair_status, judge_grades.bounds(pool, pair_status), seed
    )
    missing = (
        judge_grades.shortfall(pool, pair_status)
        if board.pool.pending or board.pool.failed
        else None
    )
    notes = board.notes + judge_grades.depth_notes(pool)
    return combined(PricedComparison, board, missing=missing, notes=notes)
