"""What a job exports, as a real Prometheus sees it, and the alert rules."""

import json
import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from tests.simulator.limits import Limits
from tests.support.infra import INFRA, scraped_ports
from tests.support.running_jobs import HeldCalls
from tests.support.servers import free_ports, kill_tree, program_or_skip, wait_until
from tests.support.studies import judge_on

FILES = INFRA / "prometheus"


class Prometheus:
    """Queries a Prometheus server, which scrapes the address `target`."""

    def __init__(self, port, target):
        self._port = port
        self.target = target

    def query(self, expression):
        """Returns the matching series, or None while the server is starting."""
        url = f"http://127.0.0.1:{self._port}/api/v1/query?{urlencode({'query': expression})}"
        with suppress(OSError):
            return json.load(urlopen(url))["data"]["result"]

    def last(self, metric):
        """Returns the latest value of one of evalcluster's metrics, or None if it has none."""
        series = self.query(f"last_over_time(evalcluster_{metric}[1h])")
        return float(series[0]["value"][1]) if series else None


@pytest.fixture
def prometheus(tmp_path):
    """A real server with the shipped configuration, but scraping loopback, and often."""
    port, target_port = free_ports(2)
    server = Prometheus(port, f"127.0.0.1:{target_port}")
    config = (FILES / "prometheus.yml").read_text().replace("10s", "250ms")
    config = re.sub(r"targets: .*", f'targets: ["{server.target}"]', config)
    (tmp_path / "prometheus.yml").write_text(config)
    shutil.copy(FILES / "alerts.yml", tmp_path)
    command = [program_or_skip("prometheus"), f"--web.listen-address=127.0.0.1:{port}"]
    command += ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: server.query("up"))
        yield server
    finally:
        kill_tree(process)


@pytest.mark.slow
@pytest.mark.parametrize("words", ["check config prometheus.yml", "test rules alerts.test.yml"])
def test_promtool_accepts_the_rules(words):
    command = [program_or_skip("promtool"), *words.split()]
    done = subprocess.run(command, cwd=FILES, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
def test_prometheus_scrapes_every_metric_that_the_rules_use(
    make, simulator, prometheus, monkeypatch
):
    folder = make(budget_usd=5, name='a"b', systems=6)
    urls = [simulator.url("vllm"), simulator.url("vllm") + "/"]
    folder.settings["judges"]["open"] = judge_on(simulator, "vllm", base_url=urls)
    simulator.limits = Limits(requests=60_000)
    folder.save().run(judge="open")
    monkeypatch.setenv("EVALCLUSTER_METRICS", prometheus.target)

    held = HeldCalls(simulator, after=20)
    simulator.fault = lambda call: "refusal" if len(simulator.calls) % 50 == 0 else None
    with ThreadPoolExecutor() as thread:
        running = thread.submit(folder.run, judge="main")
        try:
            wait_until(lambda: prometheus.last('quota_use_ratio{limit="requests"}'))
            wait_until(lambda: prometheus.last("pairs_pending"))
        finally:
            held.release()
        result = running.result()
    wait_until(lambda: prometheus.last("pairs_pending") == 0)
    assert prometheus.last('pairs_total{outcome="graded"}') == result.pool.judged
    assert prometheus.last('pairs_total{outcome="failed"}') == result.pool.failed > 0
    assert prometheus.last("spend_usd_total") == pytest.approx(result.cost_usd)

    simulator.fault = lambda call: None
    (check,) = folder.study.drift(judge="open", progress=False).checks
    assert wait_until(lambda: prometheus.last("drift_kappa")) == check.kappa
    assert prometheus.last("drift_rho") == check.rho
    metrics = set(re.findall(r"evalcluster_\w+", (FILES / "alerts.yml").read_text()))
    assert metrics
    for metric in metrics:
        assert prometheus.query(f"""last_over_time({metric}{{study=~'a"b|'}}[1h])"""), metric


def test_a_bad_address_is_refused(make, monkeypatch):
    monkeypatch.setenv("EVALCLUSTER_METRICS", "9464")
    assert "EVALCLUSTER_METRICS takes HOST:PORT" in make(queries=1).cli("run").err


def test_a_job_takes_the_next_free_port_but_only_among_those_that_are_scraped(make, monkeypatch):
    *taken, last = free_ports(len(scraped_ports()))
    monkeypatch.setenv("EVALCLUSTER_METRICS", f"127.0.0.1:{taken[0]}")
    folder = make(queries=1)
    pages = []

    def scrape_until_done():
        """The job stays up until its last figures have been scraped."""
        with suppress(OSError):
            pages.append(urlopen(f"http://127.0.0.1:{last}/metrics").read().decode())
        return running.done()

    with ExitStack() as other_jobs, ThreadPoolExecutor() as thread:
        for port in taken:
            other_jobs.enter_context(socket.create_server(("127.0.0.1", port)))
        running = thread.submit(folder.run)
        wait_until(scrape_until_done)
        assert f'outcome="graded",study="test"}} {len(folder.pairs)}.0' in pages[-1]

        other_jobs.enter_context(socket.create_server(("127.0.0.1", last)))
        with pytest.warns(UserWarning, match="This job has no metrics"):
            assert make(folder="another", queries=1).run().exit_status == 0


def test_a_changed_model_is_a_drift_alarm_and_not_a_stopped_job(make, simulator, monkeypatch):
    simulator.aliases["judge"] = "gpt-6-luna"
    folder = make(judge_on(simulator, model="judge"), queries=2)
    folder.run(yes=True)
    simulator.aliases["judge"] = "gpt-6.1-terra"
    (port,) = free_ports(1)
    monkeypatch.setenv("EVALCLUSTER_METRICS", f"127.0.0.1:{port}")
    pages = []

    def scrape_until_done():
        with suppress(OSError):
            pages.append(urlopen(f"http://127.0.0.1:{port}/metrics").read().decode())
        return running.done()

    with ThreadPoolExecutor() as thread:
        running = thread.submit(folder.study.drift, progress=False)
        wait_until(scrape_until_done)
    assert running.result().exit_status == 1
    values = dict(re.findall(r"(?m)^evalcluster_(drift_alarm|stopped){.*} (.*)", pages[-1]))
    assert values == {"drift_alarm": "1.0", "stopped": "0.0"}
