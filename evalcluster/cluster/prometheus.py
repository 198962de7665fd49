"""A running job's metrics for Prometheus. The driver serves them, since it has exact totals."""

import asyncio
import os
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from evalcluster.cluster.metrics_server import MetricsServer, listen
from evalcluster.cluster.online.rate_limiter import RateLimiter
from evalcluster.cluster.progress import JudgeProgress
from evalcluster.cluster.request import JudgingRequest

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry, Metric

# If the latest scrape is older than this, no other is expected.
_LONGEST_SCRAPE_INTERVAL_SECONDS = 30
_SCRAPE_POLL_SECONDS = 0.05

# Help texts, by the metric's name without its prefix. A name that ends in _total is a counter.
_JOB_METRICS = {
    "pairs_total": "Pairs by outcome: graded, failed, or shared by another job.",
    "pairs_pending": "Pairs still to be judged.",
    "calls_total": "Calls to the judge, with retries.",
    "spend_usd_total": "Dollars spent, by the provider's reported usage.",
    "budget_usd": "The command's cap.",
    "quota_use_ratio": "Share of a limit that the job has used of late.",
    "throttled_total": "Calls that got a 429.",
    "servers_up": "Replicas or listed servers that take calls.",
    "server_outages_total": "Times that one of those went down.",
    "stopped": "1 if the judge stopped before its pairs were done.",
}
DRIFT_METRICS = {
    "alarm": "1 if the latest check raised an alarm.",
    "pairs": "Pairs that both graded.",
    "agreement": "Share of those with the same grade.",
    "shift": "Share graded higher, less the share graded lower.",
    "noise_floor": "Share of grades that the unchanged judge flips.",
    "kappa": "Cohen's kappa over grades.",
    "rho": "Spearman's rho between leaderboards.",
    "timestamp_seconds": "When the latest check ran.",
    "as_of_seconds": "When the study was last checked, with whichever judges.",
}
_HELP_TEXTS = _JOB_METRICS | {f"drift_{name}": text for name, text in DRIFT_METRICS.items()}


class MetricSample(NamedTuple):
    """One value of a metric."""

    name: str  # without the prefix "evalcluster_"
    labels: dict[str, str]
    value: float


def as_text(samples: Iterable[MetricSample]) -> str:
    """Returns the samples in Prometheus's text format."""
    from prometheus_client import generate_latest

    return generate_latest(_registry_of(lambda: samples)).decode()


class _SampleCollector:
    """A collector for prometheus_client, which reads the current samples at each scrape."""

    def __init__(self, read_samples: Callable[[], Iterable[MetricSample]]) -> None:
        self._read_samples = read_samples

    def collect(self) -> Iterable["Metric"]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        families: dict[str, Metric] = {}
        for name, labels, value in self._read_samples():
            full_name = f"evalcluster_{name}"
            if name not in families:
                family_type = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
                families[name] = family_type(full_name, _HELP_TEXTS[name])
            families[name].add_sample(full_name, labels, float(value))
        return families.values()


def _registry_of(read_samples: Callable[[], Iterable[MetricSample]]) -> "CollectorRegistry":
    """Returns a registry of these samples alone, with none of the library's default metrics."""
    from prometheus_client import CollectorRegistry

    registry = CollectorRegistry()
    registry.register(_SampleCollector(read_samples))
    return registry


class _TrackedJudge(NamedTuple):
    mode: str
    rate_limiter: RateLimiter
    read_clock: Callable[[], float]  # the rate limiter's, for use from a scrape's thread
    progresses: list[JudgeProgress]  # a drift check's second pass has one of its own


class Exporter:
    """Serves a job's metrics, if EVALCLUSTER_METRICS gives an address.

    The job's thread writes while a scrape's thread reads, so a scrape iterates over copies.
    """

    def __init__(self, budget: float | None) -> None:
        self._budget = budget
        self._server: MetricsServer | None = None
        self._judges: dict[tuple[str, str], _TrackedJudge] = {}  # by study and judge name
        self._published: dict[str, list[MetricSample]] = {}  # by study

    def serve(self) -> None:
        """Starts the server, if the environment asks for one."""
        if address := os.environ.get("EVALCLUSTER_METRICS"):
            self._server = listen(address, _registry_of(self._samples))

    def track(self, request: JudgingRequest, rate_limiter: RateLimiter) -> None:
        """Adds the request's progress to the metrics. Call it on the job's loop."""
        key = (request.study, request.judge.name)
        progresses = self._judges[key].progresses if key in self._judges else []
        if not any(progress is request.progress for progress in progresses):
            progresses = [*progresses, request.progress]
        read_clock = asyncio.get_running_loop().time
        mode = request.judge.settings.mode
        self._judges[key] = _TrackedJudge(mode, rate_limiter, read_clock, progresses)

    def publish(self, study: str, samples: Iterable[MetricSample]) -> None:
        """Adds fixed samples to the metrics, in place of any that the study published before."""
        self._published[study] = list(samples)

    def _samples(self) -> Iterator[MetricSample]:
        if self._budget is not None:
            yield MetricSample("budget_usd", {}, self._budget)
        for (study, name), judge in list(self._judges.items()):
            labels = {"study": study, "judge": name, "mode": judge.mode}
            yield from _progress_samples(judge.progresses, labels)
            for limit, share in judge.rate_limiter.utilization(judge.read_clock()).items():
                yield MetricSample("quota_use_ratio", labels | {"limit": limit}, share)
        for samples in list(self._published.values()):
            yield from samples

    async def close(self, is_interrupted: Callable[[], bool]) -> None:
        """Stops the server, once the final values have been scraped or no scrape is expected.

        A drift check's results exist only at the job's very end, and would otherwise be missed.
        """
        if self._server is None:
            return
        # Scrapes come from outside the job, so they are timed by the real clock.
        ended_at = time.monotonic()
        while (self._judges or self._published) and not is_interrupted():
            scraped_at = self._server.scraped_at
            is_overdue = time.monotonic() > scraped_at + _LONGEST_SCRAPE_INTERVAL_SECONDS
            if scraped_at > ended_at or is_overdue:
                break
            await asyncio.sleep(_SCRAPE_POLL_SECONDS)
        await asyncio.to_thread(self._server.close)


def _progress_samples(
    progresses: list[JudgeProgress], labels: dict[str, str]
) -> Iterator[MetricSample]:
    """Yields one judge's metrics, summed over its progress records."""

    def total(field: str) -> float:
        return float(sum(getattr(progress, field) for progress in progresses))

    for outcome in ("graded", "failed", "shared"):
        yield MetricSample("pairs_total", labels | {"outcome": outcome}, total(outcome))
    yield MetricSample("pairs_pending", labels, max(total("total") - total("done"), 0))
    yield MetricSample("calls_total", labels, total("calls"))
    yield MetricSample("spend_usd_total", labels, total("cost"))
    yield MetricSample("throttled_total", labels, total("throttled"))
    has_stopped = any(progress.stopped or progress.fault for progress in progresses)
    yield MetricSample("stopped", labels, has_stopped)
    if progresses[-1].servers_up is not None:
        yield MetricSample("servers_up", labels, progresses[-1].servers_up)
        yield MetricSample("server_outages_total", labels, total("outages"))
