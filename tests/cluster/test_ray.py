"""Judging on real Ray: on a cluster, and on a private one that the job starts."""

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
from tests.support.running_jobs import HeldCalls, slow_answers, wait_for_callers
from tests.support.servers import (
    LOOPBACK,
    kill_tree,
    ray_cluster,
    still_running,
    wait_until,
    workers_under,
)
from tests.support.studies import finish, judge_on, needs_data, spawn


def tcp_addresses(processes):
    """Returns the addresses at both ends of the processes' sockets."""
    links = [link for process in processes for link in process.net_connections("tcp")]
    return {end.ip for link in links for end in (link.laddr, link.raddr) if end}


def writers(folder):
    """Returns the workers that stored judgments. A judgment's id starts with its writer's."""
    return {row["id"][:16] for row in folder.rows()}


@pytest.mark.parametrize("workers", [2, pytest.param(4, marks=pytest.mark.slow)])
def test_workers_on_a_cluster_give_the_leaderboard_of_one_process(
    make, simulator, launch, cluster, workers
):
    folder = make(folder="cluster", queries=60)
    with slow_answers(simulator):
        job = launch(folder, "run", "--json", "--ray", cluster.address, "--workers", workers)
        wait_for_callers(simulator, cluster.head, workers)
    on_cluster = finish(job).json
    assert len(writers(folder)) == workers
    assert on_cluster["calls"] == len(simulator.calls) == len(folder.pairs)

    alone = make(folder="alone", queries=60).cli("run", "--json").json
    assert (on_cluster["systems"], on_cluster["best"]) == (alone["systems"], alone["best"])


def test_a_killed_worker_is_replaced_and_only_its_unsaved_calls_are_sent_again(
    make, simulator, launch, cluster
):
    folder = make(queries=3, systems=1)
    saved = len(folder.pairs) - 2
    held = HeldCalls(simulator, after=saved)
    job = launch(folder, "run", "--ray", cluster.address, "--workers", 1)
    held.wait(2)
    wait_until(lambda: len(folder.rows()) == saved)
    lost = [call.pair for call in held.calls]
    for worker in workers_under(cluster.head):
        worker.kill()
    held.release()

    assert finish(job).status == 0
    assert Counter(call.pair for call in simulator.calls) == Counter([*folder.text_pairs, *lost])
    assert len(folder.rows()) == len(folder.pairs)
    assert folder.grades() == folder.expected_grades(simulator)


def test_a_private_ray_stays_on_loopback_keeps_the_key_and_leaves_nothing(
    make, simulator, launch, closed_address
):
    # The judge is reached only by way of the user's proxy, which workers must get back.
    folder = make(judge_on(simulator, base_url=f"http://{closed_address}/v1"), queries=2)
    proxy = {"http_proxy": simulator.url("azure"), "no_proxy": "", "NO_PROXY": ""}
    held = HeldCalls(simulator, after=0)
    with tempfile.TemporaryDirectory() as logs:  # not pytest's: Ray's socket paths must be short
        environment = os.environ | proxy | {"RAY_TMPDIR": logs}
        job = launch(folder, "run", "--ray", "local", "--workers", 1, env=environment)
        held.wait()
        driver = psutil.Process(job.pid)
        descendants = driver.children(recursive=True)
        assert workers_under(job)
        assert tcp_addresses([driver, *descendants]) <= LOOPBACK

        commands = {" ".join(process.cmdline()): process for process in descendants}
        assert not any(KEY in command for command in commands)
        # Ray's own processes get a proxy that refuses, so they reach no cloud metadata server.
        (dashboard,) = (commands[command] for command in commands if "/dashboard.py " in command)
        proxy_port = int(dashboard.environ()["http_proxy"].rpartition(":")[2])
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", proxy_port))

        held.release()
        assert finish(job).status == 0
        wait_until(lambda: not still_running(process.pid for process in descendants))
        files = [path for path in Path(logs).rglob("*") if path.is_file()]
        assert files
        assert not any(KEY.encode() in path.read_bytes() for path in files)


def test_keys_come_from_the_nodes(make, simulator, launch, cluster):
    folder = make(judge_on(simulator, api_key_env="ONLY_HERE"))
    environment = os.environ | {"ONLY_HERE": KEY}
    output = finish(launch(folder, "run", "--ray", cluster.address, env=environment))
    assert (output.status, simulator.calls) == (2, [])
    assert "ONLY_HERE is not set" in output.err
    assert "Traceback" not in output.err


def test_a_wrong_address_is_refused(make, closed_address):
    folder = make()
    for address, message in {
        closed_address: f"No Ray cluster answers at {closed_address}",
        f"http://{closed_address}": f"HOST:PORT (6379), not http://{closed_address}",
        "lcoal": "HOST:PORT (6379), not lcoal",
    }.items():
        output = folder.cli("run", "--ray", address)
        assert output.status == 2
        assert message in output.err


def test_a_wrong_token_is_refused(make, launch, cluster):
    environment = os.environ | {"RAY_AUTH_TOKEN": "0" * 64}
    output = finish(launch(make(), "run", "--ray", cluster.address, env=environment))
    assert output.status == 2
    assert "RAY_AUTH_TOKEN" in output.err


@pytest.mark.slow
def test_a_burst_of_429s_fails_no_pair_on_any_worker(make, simulator, launch, cluster):
    folder = make(queries=30)
    simulator.limits = Limits(requests=12_000)
    simulator.fault = lambda call: "429 for 1" if 100 < len(simulator.calls) <= 120 else None
    assert finish(launch(folder, "run", "--ray", cluster.address, "--workers", 2)).status == 0
    assert sum(call.status == 429 for call in simulator.calls) >= 20
    assert len(simulator.billed) == len(folder.rows()) == len(folder.pairs)
    assert folder.rows("failures") == []


@pytest.mark.slow
def test_the_budget_holds_across_workers(make, simulator, launch, cluster):
    folder = make(queries=100, budget_usd=0.3)
    with slow_answers(simulator):
        job = launch(folder, "run", "--json", "--ray", cluster.address, "--workers", 2)
        wait_for_callers(simulator, cluster.head, 2)
    output = finish(job)
    assert output.status == 3
    assert output.json["cost_usd"] == pytest.approx(simulator.spent(2, 8))
    assert 0.29 < simulator.spent(2, 8) <= 0.3


def test_the_job_outlives_a_node(make, simulator, launch, s3):
    with ray_cluster({}, "--num-cpus=1") as cluster:
        node = cluster.add_node()
        environment = os.environ | cluster.environment
        command = ("run", "--ray", cluster.address, "--workers", 2)
        with_local_store = finish(launch(make(folder="local"), *command, env=environment))
        assert with_local_store.status == 2
        assert "cannot all see the folder" in with_local_store.err

        folder = make(queries=60, store=s3.new_store())
        with slow_answers(simulator):
            job = launch(folder, *command, env=environment)
            wait_for_callers(simulator, node, 1)
            kill_tree(node)
        assert finish(job).status == 0
    assert folder.grades() == folder.expected_grades(simulator)


@needs_data
@pytest.mark.parametrize("provider", ["openai", "anthropic", "vllm"])
def test_dl21_goes_through_ray_into_s3_with_one_call_for_each_text(
    tmp_path, simulator, s3, cluster, provider
):
    runs, pool = dl21_pool()
    grades = dl21_grades("qrels/gpt-4o.umbrela")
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
