"""The `compare` command: the leaderboard from the grades at hand, with no call to a judge."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalcluster.display.terminal import Terminal
from evalcluster.results.base import fields_of
from evalcluster.scoring.analysis_results import Shortfall
from evalcluster.scoring.comparison import study_leaderboard
from evalcluster.scoring.other_metrics import MetricScorer
from evalcluster.scoring.results import Comparison
from evalcluster.workspace.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class PricedComparison(Comparison):
    """A leaderboard, with the price of the grades that it lacks."""

    missing: Shortfall | None

    def show_body(self, out: Terminal) -> None:
        self.show_leaderboard(out)
        if self.missing:
            self.missing.show(out)


def compare(
    workspace: Workspace, judge: str | None, metrics: Sequence[str], seed: int
) -> PricedComparison:
    """Returns the leaderboard on these metrics, or on the study's own if none is given."""
    scorer = MetricScorer(workspace, judge, metrics)
    board = study_leaderboard(scorer.grades, scorer.pool, scorer.bounds(), seed)
    coverage = scorer.grades.coverage(scorer.pair_status)
    return PricedComparison(
        **fields_of(board, coverage),
        missing=scorer.shortfall() if coverage.pool.pending or coverage.pool.failed else None,
        notes=board.notes + scorer.depth_notes(),
        incomplete=scorer.why_incomplete(settled=board.settled),
    )
