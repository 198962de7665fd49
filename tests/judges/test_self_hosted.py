"""Replicas that the job runs, on logical GPUs with a stand-in for vLLM; and listed servers."""

import asyncio
import os
import re
import signal
from contextlib import suppress

import psutil
import pytest

from evalcluster import SetupError
from tests.simulator import Simulator
from tests.simulator.vllm import COMMIT, StandIn
from tests.support.docs import blocks
from tests.support.servers import free_ports, ray_cluster, wait_until
from tests.support.studies import finish, judge_on

SMALL = {"queries": 2, "systems": 1}


@pytest.fixture(scope="module")
def gpu_cluster(tmp_path_factory):
    """Its nodes have a proxy that refuses, which calls to a replica must not go through."""
    environment = {"no_proxy": "", "NO_PROXY": "", "TMPDIR": str(tmp_path_factory.mktemp("logs"))}
    with ray_cluster(environment, "--num-cpus=2", "--num-gpus=3") as cluster:
        yield cluster


@pytest.fixture
def start(gpu_cluster):
    def start(folder, *words):
        environment = os.environ | gpu_cluster.environment
        return folder.spawn(*words, "--json", "--ray", gpu_cluster.address, env=environment)

    return start


@pytest.fixture
def vllm(tmp_path):
    return StandIn(tmp_path / "vllm")


def left_behind(vllm):
    alive = []
    for pid in (start[name] for start in vllm.starts for name in ("pid", "engine")):
        with suppress(psutil.NoSuchProcess):
            alive += [pid] * (psutil.Process(pid).status() != "zombie")
    return alive


def test_each_gpu_gets_a_replica_and_one_that_is_killed_comes_back(make, simulator, start, vllm):
    vllm.plan(any={"slots": 2, "seconds": 1}, gpu2={"error": "ValueError: This GPU is broken."})
    folder = make(vllm.judge(quantization="fp8", server_args=["--max-num-seqs", "8"]), queries=70)
    job = start(folder, "run")
    wait_until(lambda: len(vllm.starts) == 3 and sum(bool(vllm.calls(s)) for s in vllm.starts) == 2)
    assert sorted(own["gpus"] for own in vllm.starts) == ["0", "1", "2"]
    victim = next(own for own in vllm.starts if own["gpus"] == "0")
    links = psutil.Process(victim["pid"]).net_connections()
    assert {link.laddr.ip for link in links} == {"127.0.0.1"}
    os.kill(victim["pid"], signal.SIGKILL)
    wait_until(lambda: len(vllm.starts) == 4 and vllm.calls(vllm.starts[3]))
    vllm.plan()  # at full speed
    output = finish(job)

    assert output.status == 0
    assert "Going on without replica" in output.err
    assert "This GPU is broken" in output.err
    assert output.json["checkpoint"] == "open-8b-365db6ae5676"
    assert folder.grades() == folder.expected_grades(simulator)
    assert (len(folder.rows()), folder.rows("failures")) == (len(folder.pairs), [])
    successor = vllm.starts[3]
    assert (len(vllm.starts), successor["gpus"]) == (4, "0")
    assert f"--revision {COMMIT} --quantization fp8" in " ".join(successor["words"])
    assert left_behind(vllm) == []

    assert folder.run().calls == 0
    assert len(vllm.starts) == 4


def test_judges_share_a_replica_and_models_take_turns_on_the_gpus(make, start, vllm):
    folder = make(vllm.judge(gpus=2), **SMALL)
    (folder.path / "weights").mkdir()
    (folder.path / "weights/config.json").write_text("{}")
    tuned = vllm.judge(gpus=2, model="weights")
    del tuned["revision"]
    folder.settings["judges"] |= {"quick": vllm.judge(gpus=2, reasoning=False), "tuned": tuned}
    names = ["--judge=main", "--judge=quick", "--judge=tuned"]
    result = finish(start(folder.save(), "run", *names)).json

    assert result["calls"] == len(folder.rows()) == 3 * len(folder.pairs)
    assert result["others"][1]["checkpoint"] == "weights-a2b751215d19"
    assert [own["words"][1] for own in vllm.starts] == [str(folder.path / "weights"), "org/open-8b"]
    for own in vllm.starts:
        assert len(own["gpus"].split(",")) == 2
        assert "--tensor-parallel-size 2" in " ".join(own["words"])
    assert left_behind(vllm) == []


def test_too_few_gpus_or_a_server_that_cannot_start_is_an_error(make, start, vllm):
    vllm.plan(any={"error": "torch.OutOfMemoryError: CUDA out of memory."})
    jobs = [start(make(vllm.judge(gpus=n), folder=str(n), **SMALL), "run") for n in (4, 3)]
    too_few, too_small = map(finish, jobs)
    assert (too_few.status, too_small.status, len(vllm.starts)) == (2, 2, 1)
    assert "needs 4 GPUs, and no node has more than 3" in too_few.json["error"]
    assert "OutOfMemoryError: CUDA out of memory" in too_small.json["error"]
    assert left_behind(vllm) == []


def test_it_waits_for_a_new_node_and_leaves_no_server_when_killed(
    make, start, vllm, gpu_cluster, monkeypatch
):
    """The last on this cluster, which it changes."""
    monkeypatch.setenv("EVALCLUSTER_GPU_NODES", "1x4")
    vllm.plan(any={"start_seconds": 600})
    job = start(make(vllm.judge(gpus=4), **SMALL), "run")
    assert any("waiting for vLLM to start" in line for line in job.stderr)
    gpu_cluster.add_node(RAY_OVERRIDE_RESOURCES='{"GPU": 4}', HF_TOKEN="t", OPENAI_API_KEY="k")
    (replica,) = wait_until(lambda: vllm.starts)
    given = psutil.Process(replica["pid"]).environ()
    assert (replica["gpus"], given["VLLM_USE_FLASHINFER_SAMPLER"]) == ("0,1,2,3", "0")
    assert given.keys() & {"HF_TOKEN", "OPENAI_API_KEY", "RAY_AUTH_TOKEN"} == {"HF_TOKEN"}
    job.kill()
    finish(job)
    wait_until(lambda: not left_behind(vllm))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"command": "bin/vllm"}, "has no program .*study/bin/vllm. Install .* `vllm` extra"),
        ({"server_args": ["--host=0.0.0.0"]}, "server_args: remove host"),
        ({"server_args": ["--tensor_parallel_size", "2"]}, "Set gpus"),
        ({"server_args": ["--dtype float16"]}, "each word on its own"),
        ({"base_url": "http://127.0.0.1:9/v1"}, "command is for servers that the job starts"),
        ({"base_url": []}, "base_url: expected from 1 to"),
        ({"base_url": ["http://127.0.0.1:9/v1", 9]}, "base_url: expected an address"),
    ],
)
def test_bad_settings_are_refused_before_anything_starts(make, vllm, settings, message):
    with pytest.raises(SetupError, match=message):
        make(vllm.judge(**settings), **SMALL).run()
    assert vllm.starts == []


def test_only_what_can_change_a_grade_renames_the_checkpoint(make, simulator, vllm):
    folder = make(judge_on(simulator, "vllm", revision=COMMIT), **SMALL)
    folder.run()

    def to_buy(**settings):
        folder.settings["judges"] = {"main": vllm.judge(**settings)}
        return folder.save().study.plan().calls

    assert to_buy(gpus=2, replicas=3, server_args=["--max-model-len=99", "--enforce-eager"]) == 0
    assert to_buy(quantization="fp8") == to_buy(revision="f" * 40) == len(folder.pairs)
    assert to_buy(server_args=["--kv-cache-dtype", "fp8"]) == len(folder.pairs)


def test_the_judges_in_the_docs_can_be_planned(make):
    folder, shown = make(**SMALL), "".join(blocks("self-hosted.md", "toml"))
    folder.file.write_text(folder.file.read_text() + shown)
    plans = [folder.study.plan(judge=name) for name in re.findall(r"\[judges\.(\w+)]", shown)]
    assert [(plan.calls, plan.estimate_usd) for plan in plans] == [(len(folder.pairs), 0)] * 3


def test_listed_servers_share_the_work_by_speed_and_outlast_each_other(make, simulator):
    (port,) = free_ports(1)
    with Simulator() as failing:
        late = Simulator(port=port)
        simulator.slots, simulator.latency = asyncio.Semaphore(2), lambda call: 0.2
        failing.fault = lambda call: None if failing.healthy else "500"

        def fail_and_let_the_late_one_in(call):
            if len(failing.calls) == 30:
                failing.healthy = False
                asyncio.get_running_loop().run_in_executor(None, late.__enter__)
            return 0

        failing.latency = fail_and_let_the_late_one_in
        urls = [server.url("vllm") for server in (simulator, failing, late)]
        folder = make(judge_on(simulator, "vllm", base_url=urls), queries=40)
        try:
            assert folder.run().exit_status == 0
        finally:
            late.__exit__()
    assert folder.grades() == folder.expected_grades(simulator)
    assert len(failing.billed) == 30
    assert len(late.billed) > len(simulator.billed) > 0
    assert sum(len(server.billed) for server in (simulator, failing, late)) == len(folder.pairs)
