"""A running job's figures for Prometheus. The driver serves them, since it has exact totals."""

import asyncio
import os
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from evalcluster.cluster.metrics_server import MetricsServer, listen
from evalcluster.cluster.online.rate_limiter import RateLimiter
from evalcluster.cluster.progress import JudgeProgress
from evalcluster.cluster.request import JudgingRequest

_SCRAPE_SECONDS = 30  # between two, at most

_OF_JOBS = {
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
MEANINGS = _OF_JOBS | {f"drift_{name}": meaning for name, meaning in DRIFT_METRICS.items()}


class MetricSample(NamedTuple):
    name: str
    labels: dict[str, str]
    value: float


def as_text(samples: Iterable[MetricSample]) -> str:
    lines: dict[str, list[str]] = {}
    for name, labels, value in samples:
        metric, kind = f"evalcluster_{name}", "counter" if name.endswith("_total") else "gauge"
        header = [f"# HELP {metric} {MEANINGS[name]}", f"# TYPE {metric} {kind}"]
        named = ",".join(f'{key}="{_escaped(text)}"' for key, text in labels.items())
        lines.setdefault(name, header).append(f"{metric}{{{named}}} {float(value)!r}")
    return "".join(f"{line}\n" for own in lines.values() for line in own)


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


class Exporter:
    """The job's thread writes, and a scrape's reads, so that takes copies."""

    def __init__(self, budget: float | None) -> None:
        self._budget = budget
        self._server: MetricsServer | None = None
        self._tallies: dict[
            int, tuple[str, JudgeProgress]
        ] = {}  # a drift check can give a judge two
        self._paces: dict[tuple[str, str], tuple[str, RateLimiter]] = {}
        self._published: dict[str, list[MetricSample]] = {}  # by study

    def follow(self, order: JudgingRequest, pace: RateLimiter) -> None:
        self._tallies[id(order.progress)] = order.study, order.progress
        self._paces[order.study, order.judge.name] = order.judge.settings.mode, pace

    def publish(self, study: str, samples: Iterable[MetricSample]) -> None:
        self._published[study] = list(samples)

    def _samples(self) -> Iterator[MetricSample]:
        if self._budget is not None:
            yield MetricSample("budget_usd", {}, self._budget)
        tallies = list(self._tallies.values())
        for (study, judge), (mode, pace) in list(self._paces.items()):
            labels = {"study": study, "judge": judge, "mode": mode}
            own = [tally for of, tally in tallies if (of, tally.judge) == (study, judge)]
            yield from _tally_samples(own, labels)
            for limit, share in pace.use(time.monotonic()).items():
                yield MetricSample("quota_use_ratio", labels | {"limit": limit}, share)
        for samples in list(self._published.values()):
            yield from samples

    def serve(self) -> None:
        """Where the environment asks for it."""
        if address := os.environ.get("EVALCLUSTER_METRICS"):
            self._server = listen(address, lambda: as_text(self._samples()))

    async def close(self, is_interrupted: Callable[[], object]) -> None:
        """Waits for a scrape of the last figures, κ and ρ among them, while one can be expected."""
        if server := self._server:
            ended = time.monotonic()
            while (self._tallies or self._published) and not is_interrupted():
                if server.scraped > ended or time.monotonic() > server.scraped + _SCRAPE_SECONDS:
                    break
                await asyncio.sleep(0.05)
            await asyncio.to_thread(server.shutdown)
            server.server_close()


def _tally_samples(tallies: list[JudgeProgress], labels: dict[str, str]) -> Iterator[MetricSample]:
    def total(field: str) -> float:
        return float(sum(getattr(tally, field) for tally in tallies))

    for outcome in ("graded", "failed", "shared"):
        yield MetricSample("pairs_total", labels | {"outcome": outcome}, total(outcome))
    yield MetricSample("pairs_pending", labels, max(total("total") - total("done"), 0))
    yield MetricSample("calls_total", labels, total("calls"))
    yield MetricSample("spend_usd_total", labels, total("cost"))
    yield MetricSample("throttled_total", labels, total("throttled"))
    yield MetricSample("stopped", labels, total("ended_early") > 0)
    if tallies[-1].servers_up is not None:
        yield MetricSample("servers_up", labels, tallies[-1].servers_up)
        yield MetricSample("server_outages_total", labels, total("outages"))
