"""What the verbs return. `to_dict` is what `--json` prints."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evalcluster.results.analysis import (
        Answer,
        ByAttribute,
        ByTag,
        Contribution,
        DifferingQuery,
        HeadToHead,
        Health,
        Level,
        PricedComparison,
        Retrieved,
        Score,
        Shortfall,
        Slice,
        Tie,
    )
    from evalcluster.results.base import BAD_INPUT, INCOMPLETE, Interval, Result, Spent, combined
    from evalcluster.results.choosing import (
        Decision,
        EstimatedSystem,
        GateResult,
        Saving,
        Selection,
    )
    from evalcluster.results.clusters import (
        CampaignEntry,
        CampaignResult,
        JobList,
        JobRecord,
        Submission,
        Validation,
    )
    from evalcluster.results.judges import (
        Check,
        CorrectedSystem,
        Correction,
        Disagreement,
        Drift,
        History,
        Migration,
        PastCheck,
        Sheet,
    )
    from evalcluster.results.reporting import Report
    from evalcluster.results.store import (
        CheckpointStatus,
        Compaction,
        FailureList,
        Forgetting,
        StoredFailure,
        StoreStatus,
        Verification,
    )
    from evalcluster.results.study import (
        Comparison,
        Coverage,
        Demo,
        Estimate,
        Export,
        Failure,
        Leaderboard,
        NewStudy,
        Plan,
        PoolCounts,
        PriceOption,
        Run,
        SystemDelta,
        SystemResult,
    )
else:
    _FILES = ("base", "study", "analysis", "judges", "choosing", "store", "clusters", "reporting")

    def __getattr__(name):
        """Defining them all takes as long as the rest of `--help`, so each file waits its turn."""
        for file in _FILES if name in __all__ else ():
            if hasattr(module := import_module(f"{__name__}.{file}"), name):
                return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "BAD_INPUT",
    "INCOMPLETE",
    "Answer",
    "ByAttribute",
    "ByTag",
    "CampaignEntry",
    "CampaignResult",
    "Check",
    "CheckpointStatus",
    "Compaction",
    "Comparison",
    "Contribution",
    "CorrectedSystem",
    "Correction",
    "Coverage",
    "Decision",
    "Demo",
    "DifferingQuery",
    "Disagreement",
    "Drift",
    "Estimate",
    "EstimatedSystem",
    "Export",
    "Failure",
    "FailureList",
    "Forgetting",
    "GateResult",
    "HeadToHead",
    "Health",
    "History",
    "Interval",
    "JobList",
    "JobRecord",
    "Leaderboard",
    "Level",
    "Migration",
    "NewStudy",
    "PastCheck",
    "Plan",
    "PoolCounts",
    "PriceOption",
    "PricedComparison",
    "Report",
    "Result",
    "Retrieved",
    "Run",
    "Saving",
    "Score",
    "Selection",
    "Sheet",
    "Shortfall",
    "Slice",
    "Spent",
    "StoreStatus",
    "StoredFailure",
    "Submission",
    "SystemDelta",
    "SystemResult",
    "Tie",
    "Validation",
    "Verification",
    "combined",
]
