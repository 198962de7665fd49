"""vLLM replicas that a job starts on Ray, with logical GPUs and a stand-in for the command."""

import os
import signal

import psutil
import pytest

from tests.simulator.vllm import COMMIT, StandIn
from tests.support.servers import ray_cluster, still_running, wait_until
from tests.support.studies import finish

SMALL = {"queries": 2, "systems": 1}


@pytest.fixture(scope="module")
def gpu_cluster(tmp_path_factory):
    """Its nodes have a proxy that refuses, which calls to a replica must not go through."""
    environment = {"no_proxy": "", "NO_PROXY": "", "TMPDIR": str(tmp_path_factory.mktemp("logs"))}
    with ray_cluster(environment, "--num-cpus=2", "--num-gpus=3") as cluster:
        yield cluster


@pytest.fixture
def run_on_gpus(gpu_cluster, launch):
    """Starts `run` on the cluster that has GPUs, and returns the process."""

    def run_on_gpus(folder, *options):
        environment = os.environ | gpu_cluster.environment
        words = ("run", *options, "--json", "--ray", gpu_cluster.address)
        return launch(folder, *words, env=environment)

    return run_on_gpus


@pytest.fixture
def vllm(tmp_path):
    return StandIn(tmp_path / "vllm")


def processes_left(vllm):
    """Returns the ids of the servers, and of their engines, that still run."""
    return still_running(replica[name] for replica in vllm.starts for name in ("pid", "engine"))


def test_a_job_starts_a_replica_judges_with_it_and_stops_it(make, simulator, launch, cluster, vllm):
    folder = make(vllm.judge(gpus=0), **SMALL)
    assert finish(launch(folder, "run", "--ray", cluster.address)).status == 0
    assert folder.grades() == folder.expected_grades(simulator)
    (replica,) = vllm.starts
    assert len(vllm.calls(replica)) == len(folder.pairs)
    assert processes_left(vllm) == []


@pytest.mark.slow
@pytest.mark.xdist_group("gpu_cluster")
def test_each_gpu_gets_a_replica_and_one_that_is_killed_comes_back(
    make, simulator, run_on_gpus, vllm
):
    vllm.plan(any={"slots": 2, "seconds": 1}, gpu2={"error": "ValueError: This GPU is broken."})
    folder = make(vllm.judge(quantization="fp8", server_args=["--max-num-seqs", "8"]), queries=70)
    job = run_on_gpus(folder)
    wait_until(lambda: len(vllm.starts) == 3)
    wait_until(lambda: len([replica for replica in vllm.starts if vllm.calls(replica)]) == 2)
    assert sorted(replica["gpus"] for replica in vllm.starts) == ["0", "1", "2"]
    victim = next(replica for replica in vllm.starts if replica["gpus"] == "0")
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
    assert processes_left(vllm) == []

    assert folder.run().calls == 0
    assert len(vllm.starts) == 4


@pytest.mark.slow
@pytest.mark.xdist_group("gpu_cluster")
def test_judges_share_a_replica_and_models_take_turns_on_the_gpus(make, run_on_gpus, vllm):
    folder = make(vllm.judge(gpus=2), **SMALL)
    (folder.path / "weights").mkdir()
    (folder.path / "weights/config.json").write_text("{}")
    tuned = vllm.judge(gpus=2, model="weights")
    del tuned["revision"]
    folder.settings["judges"] |= {"quick": vllm.judge(gpus=2, reasoning=False), "tuned": tuned}
    names = ["--judge=main", "--judge=quick", "--judge=tuned"]
    result = finish(run_on_gpus(folder.save(), *names)).json

    assert result["calls"] == len(folder.rows()) == 3 * len(folder.pairs)
    assert result["others"][1]["checkpoint"] == "weights-a2b751215d19"
    assert [replica["words"][1] for replica in vllm.starts] == [
        str(folder.path / "weights"),
        "org/open-8b",
    ]
    for replica in vllm.starts:
        assert len(replica["gpus"].split(",")) == 2
        assert "--tensor-parallel-size 2" in " ".join(replica["words"])
    assert processes_left(vllm) == []


@pytest.mark.slow
@pytest.mark.xdist_group("gpu_cluster")
def test_too_few_gpus_or_a_server_that_cannot_start_is_an_error(make, run_on_gpus, vllm):
    vllm.plan(any={"error": "torch.OutOfMemoryError: CUDA out of memory."})
    jobs = [run_on_gpus(make(vllm.judge(gpus=n), folder=str(n), **SMALL)) for n in (4, 3)]
    too_few, too_small = map(finish, jobs)
    assert (too_few.status, too_small.status, len(vllm.starts)) == (2, 2, 1)
    assert "needs 4 GPUs, and no node has more than 3" in too_few.json["error"]
    assert "OutOfMemoryError: CUDA out of memory" in too_small.json["error"]
    assert processes_left(vllm) == []


@pytest.mark.slow
@pytest.mark.xdist_group("gpu_cluster")
def test_it_waits_for_a_new_node_and_leaves_no_server_when_killed(
    make, run_on_gpus, vllm, gpu_cluster, monkeypatch
):
    """It adds a node to the cluster, so it must stay the last test that uses it."""
    monkeypatch.setenv("EVALCLUSTER_GPU_NODES", "1x4")
    vllm.plan(any={"start_seconds": 600})
    job = run_on_gpus(make(vllm.judge(gpus=4), **SMALL))
    assert any("waiting for vLLM to start" in line for line in job.stderr)
    gpu_cluster.add_node(RAY_OVERRIDE_RESOURCES='{"GPU": 4}', HF_TOKEN="t", OPENAI_API_KEY="k")
    (replica,) = wait_until(lambda: vllm.starts)
    variables = psutil.Process(replica["pid"]).environ()
    assert (replica["gpus"], variables["VLLM_USE_FLASHINFER_SAMPLER"]) == ("0,1,2,3", "0")
    assert variables.keys() & {"HF_TOKEN", "OPENAI_API_KEY", "RAY_AUTH_TOKEN"} == {"HF_TOKEN"}
    job.kill()
    finish(job)
    wait_until(lambda: not processes_left(vllm))
