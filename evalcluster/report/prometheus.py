"""The latest drift checks in Prometheus's text format."""

from evalcluster.cluster.prometheus import as_text, drift_samples
from evalcluster.results.watching import Watch


def as_metrics(history: Watch) -> str:
    return as_text(drift_samples(history))
