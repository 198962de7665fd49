"""The latest drift checks in Prometheus's text format."""

from evalcluster.cluster.prometheus import as_text, drift_samples
from evalcluster.results import History


def as_metrics(history: History) -> str:
    return as_text(drift_samples(history))
