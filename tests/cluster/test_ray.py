"""Real Ray: a private one, and a cluster."""

import os
import socket
import tempfile
from collections import Counter
from pathlib import Path

import psutil
import pytest

from evalcluster import score
from tests.simulator import KEY
from tests.simulator.limits import Limits
from tests.support.collections import dl21_grades, dl21_pool, dl21_study
from tests.support.servers import free_ports, kill_tree, ray_cluster, wait_until, workers_under
from tests.support.studies import finish, judge_on, needs_data, spawn


def writers(folder):
    return {row["id"][:16] for row in folder.rows()}


def test_any_number_of_workers_gives_the_same_leaderboard(make, simulator, cluster):
    simulator.latency, boards = lambda call: 0.05, []
    for workers in (None, 1, 4):
        folder = make(folder=str(workers), queries=60)
        options = ["--ray", cluster.address, "--workers", workers] if workers else []
        result = finish(folder.spawn("run", "--json", *options)).json
        boards.append((result["systems"], result["best"]))
        assert (len(writers(folder)), result["calls"]) == (workers or 1, len(folder.pairs))
    assert boards[0] == boards[1] == boards[2]


def test_a_private_ray_stays_on_loopback_keeps_the_key_and_leaves_nothing(make, simulator):
    # The judge is reached only by way of the user's proxy, which workers must get back.
    folder = make(judge_on(simulator, base_url="http://127.0.0.1:9/v1"))
    release = []
    simulator.latency = lambda call: 0 if release else 0.5
    proxy = {"http_proxy": simulator.url("azure"), "no_proxy": "", "NO_PROXY": ""}
    with tempfile.TemporaryDirectory() as logs:
        process = folder.spawn(
            "run", "--ray", "local", env=os.environ | proxy | {"RAY_TMPDIR": logs}
        )
        wait_until(lambda: len(simulator.calls) > 2)
        family = psutil.Process(process.pid).children(recursive=True)
        addresses = {
            address.ip
            for member in [psutil.Process(process.pid), *family]
            for link in member.net_connections("tcp")
            for address in filter(None, (link.laddr, link.raddr))
        }
        (dashboard,) = (m for m in family if any(w.endswith("dashboard.py") for w in m.cmdline()))
        walled = dashboard.environ()["http_proxy"].rpartition(":")[2]
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", int(walled)))
        assert workers_under(process)
        assert not any(KEY in " ".join(member.cmdline()) for member in family)
        release.append(True)
        assert finish(process).status == 0
        files = [path for path in Path(logs).rglob("*") if path.is_file()]
        assert files
        assert not any(KEY.encode() in path.read_bytes() for path in files)
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert int(walled) != simulator.port
    wait_until(lambda: not any(m.is_running() and m.status() != "zombie" for m in family), 20)


def test_keys_come_from_the_nodes(make, simulator, cluster):
    folder = make(judge_on(simulator, api_key_env="ONLY_HERE"))
    output = finish(
        folder.spawn("run", "--ray", cluster.address, env=os.environ | {"ONLY_HERE": KEY})
    )
    assert (output.status, simulator.calls) == (2, [])
    assert "ONLY_HERE is not set" in output.err
    assert "Traceback" not in output.err


def test_a_wrong_address_or_token_is_refused(make, cluster):
    folder = make()
    for address in (f"127.0.0.1:{free_ports(1)[0]}", "http://127.0.0.1:8265", "lcoal"):
        output = folder.cli("run", "--ray", address)
        assert (output.status, address in output.err) == (2, True)
    wrong = os.environ | {"RAY_AUTH_TOKEN": "0" * 64}
    output = finish(folder.spawn("run", "--ray", cluster.address, env=wrong))
    assert (output.status, "RAY_AUTH_TOKEN" in output.err) == (2, True)


def test_a_long_429_pauses_all_workers_and_fails_no_pair(make, simulator, cluster):
    folder, simulator.limits = make(queries=60), Limits(requests=12_000)
    blocked = []

    def fault(call):
        if len(simulator.calls) == 300:
            blocked.append(call.at)
        left = blocked[0] + 10 - call.at if blocked else 0
        return f"429 for {left:.2f}" if left > 0.01 else None

    simulator.fault = fault
    assert finish(folder.spawn("run", "--ray", cluster.address, "--workers", 4)).status == 0
    seconds = Counter(int(call.at - blocked[0]) for call in simulator.calls[300:])
    assert not any(seconds[second] for second in range(2, 9))
    assert 0 < seconds[10] < max(seconds[later] for later in range(11, 20))  # it eases back in
    assert folder.rows("failures") == []


def test_the_budget_holds_across_workers(make, simulator, cluster):
    simulator.latency = lambda call: 0.05
    folder = make(queries=100, budget_usd=0.3)
    output = finish(folder.spawn("run", "--json", "--ray", cluster.address, "--workers", 3))
    assert output.status == 3
    assert 0.29 < output.json["cost_usd"] == pytest.approx(simulator.spent(2, 8))
    assert simulator.spent(2, 8) <= 0.3


def test_the_job_outlives_a_node(make, simulator, s3):
    simulator.limits = Limits(requests=6_000)
    with ray_cluster({}, "--num-cpus=1") as cluster:
        node, environment = cluster.add_node(), os.environ | cluster.environment
        command = ("run", "--ray", cluster.address, "--workers", 2)
        in_a_folder = finish(make(folder="local").spawn(*command, env=environment))
        assert (in_a_folder.status, "cannot all see the folder" in in_a_folder.err) == (2, True)

        folder = make(queries=60, store=s3.new_store())
        process = folder.spawn(*command, env=environment)
        wait_until(lambda: len(simulator.calls) > 150)
        assert workers_under(node)
        kill_tree(node)
        assert finish(process).status == 0
    assert folder.grades() == folder.expected_grades(simulator)


@needs_data
@pytest.mark.parametrize("provider", ["openai", "anthropic", "vllm"])
def test_dl21_goes_through_ray_into_s3_with_one_call_for_each_text(
    tmp_path, simulator, s3, cluster, provider
):
    (runs, pool), grades = dl21_pool(), dl21_grades("qrels/gpt-4o.umbrela")
    simulator.grade = lambda query, document, top: grades[query, document]
    judges = {"model": judge_on(simulator, provider, rubric="four-level")}
    dl21_study(tmp_path, judges, store=s3.new_store())
    command = ("run", "--json", "--yes", "--ray", cluster.address, "--study", tmp_path)
    first, second = (finish(spawn(*command)).json for _ in range(2))

    texts = set(pool.values())
    assert (len(runs), len(pool)) == (39, 5374)
    assert Counter(call.pair for call in simulator.calls) == Counter(texts)
    assert (first["calls"], first["pool"]["reused"]) == (len(texts), 5374 - len(texts))
    assert (second["calls"], second["pool"]["reused"]) == (0, 5374)

    qrels = tmp_path / "expected.qrels"
    qrels.write_text("".join(f"{q} 0 {d} {grades[text]}\n" for (q, d), text in pool.items()))
    expected = [(system.name, system.scores) for system in score(qrels, runs).systems]
    for result in (first, second):
        assert [(system["name"], system["scores"]) for system in result["systems"]] == expected
