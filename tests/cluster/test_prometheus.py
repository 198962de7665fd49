"""What a job exports, as a real Prometheus sees it, and the alert rules."""

import json
import os
import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from tests.simulator.limits import Limits
from tests.support.servers import free_ports, kill_tree, wait_until
from tests.support.studies import judge_on

ROOT = Path(__file__).parents[2]
FILES = ROOT / "infra/prometheus"


def program(name):
    search = os.pathsep.join([os.environ["PATH"], str(ROOT / ".tools/bin")])
    return shutil.which(name, path=search) or pytest.skip(f"no {name}: put it on PATH")


@pytest.mark.parametrize("words", ["check config prometheus.yml", "test rules alerts.test.yml"])
def test_promtool_accepts_the_rules(words):
    done = subprocess.run([program("promtool"), *words.split()], cwd=FILES, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_prometheus_scrapes_every_metric_that_the_rules_use(make, simulator, tmp_path, monkeypatch):
    web, port = free_ports(2)
    config = (FILES / "prometheus.yml").read_text().replace("10s", "250ms")
    config = re.sub(r"targets: .*", f'targets: ["127.0.0.1:{port}"]', config)
    (tmp_path / "prometheus.yml").write_text(config)
    rules = Path(shutil.copy(FILES / "alerts.yml", tmp_path)).read_text()
    command = [program("prometheus"), f"--web.listen-address=127.0.0.1:{web}"]
    command += ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]

    def ask(query):
        with suppress(OSError):
            url = f"http://127.0.0.1:{web}/api/v1/query?{urlencode({'query': query})}"
            return json.load(urlopen(url))["data"]["result"]

    def last(series):
        found = ask(f"last_over_time(evalcluster_{series}[1h])")
        return found and float(found[0]["value"][1])

    prometheus = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
    try:
        folder = make(budget_usd=5, name='a"b', judge=judge_on(simulator), systems=6)
        urls = [simulator.url("vllm"), simulator.url("vllm") + "/"]
        folder.settings["judges"]["open"] = judge_on(simulator, "vllm", base_url=urls)
        simulator.limits = Limits(requests=60_000)
        folder.save().run(judge="open")
        wait_until(lambda: ask("up"))
        monkeypatch.setenv("EVALCLUSTER_METRICS", f"127.0.0.1:{port}")

        simulator.latency = lambda call: 0.5
        simulator.fault = lambda call: "refusal" if len(simulator.calls) % 50 == 0 else None
        with ThreadPoolExecutor() as thread:
            running = thread.submit(folder.run, judge="main")
            wait_until(lambda: last('quota_use_ratio{limit="requests"}') and last("pairs_pending"))
            simulator.latency = lambda call: 0
            result = running.result()
        wait_until(lambda: last('pairs_total{outcome="graded"}') == result.pool.judged)
        assert last('pairs_total{outcome="failed"}') == result.pool.failed > 0
        assert last("spend_usd_total") == pytest.approx(result.cost_usd)

        simulator.fault = lambda call: None
        (check,) = folder.study.drift(judge="open", progress=False).checks
        wait_until(lambda: last("drift_kappa"))
        assert (last("drift_kappa"), last("drift_rho")) == (check.kappa, check.rho)
        for metric in set(re.findall(r"evalcluster_\w+", rules)):
            assert ask(f"""last_over_time({metric}{{study=~'a"b|'}}[1h])"""), metric
    finally:
        kill_tree(prometheus)


def test_a_second_job_takes_the_next_port_and_a_bad_address_is_refused(make, monkeypatch):
    folder = make(queries=1)
    monkeypatch.setenv("EVALCLUSTER_METRICS", "9464")
    assert "EVALCLUSTER_METRICS takes HOST:PORT" in folder.cli("run").err

    port = 21464  # below those that the system hands out, so the next one is free
    with socket.create_server(("127.0.0.1", port)), ThreadPoolExecutor() as thread:
        monkeypatch.setenv("EVALCLUSTER_METRICS", f"127.0.0.1:{port}")
        running, pages = thread.submit(folder.run), []

        def scrape_until_done():
            with suppress(OSError):
                pages.append(urlopen(f"http://127.0.0.1:{port + 1}/metrics").read().decode())
            return running.done()

        wait_until(scrape_until_done)
    assert f'outcome="graded"}} {len(folder.pairs)}.0' in pages[-1]
