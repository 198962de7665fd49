"""The latest drift checks as Prometheus metrics."""

from collections.abc import Iterator
from datetime import datetime

from evalcluster.cluster.prometheus import DRIFT_METRICS, MetricSample
from evalcluster.workflows.drift.result import History


def drift_samples(history: History) -> Iterator[MetricSample]:
    """Yields the figures of the check that counts for each two judges."""
    for check in history.standing:
        labels = {"study": history.study, "judge": check.of, "against": check.judge}
        values = vars(check) | {
            "timestamp_seconds": datetime.fromisoformat(check.time).timestamp(),
            "as_of_seconds": datetime.fromisoformat(history.checks[-1].time).timestamp(),
        }
        for name in DRIFT_METRICS:
            if values[name] is not None:
                yield MetricSample(f"drift_{name}", labels, values[name])
