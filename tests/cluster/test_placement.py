"""Where workers go, for how long they keep GPUs, and a job server that drops a connection."""

import asyncio
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from evalcluster import SetupError
from evalcluster.cluster.online import worker_groups
from evalcluster.cluster.ray.job_server import JobServer, JobServerUnreachable
from evalcluster.cluster.ray.placement import GPU_NODES, most_gpus, place
from evalcluster.judges.judge import make_judge
from evalcluster.settings import StudySettings
from evalcluster.settings.validation import read_toml
from evalcluster.workflows.submit.jobs import JobOutcome, result_line
from tests.support.infra import ROOT, head_variables
from tests.support.virtual_time import VirtualTimeLoop, elapsed

HEAD = {"head": {"CPU": 4, "node:__internal_head__": 1}}


def judge(name):
    """Returns a judge of the example study."""
    example = ROOT / "jobs/example"
    settings = read_toml(str(example / "evalcluster.toml"), StudySettings)
    return make_judge(name, settings.judges[name], example)


def test_the_shipped_cluster_takes_the_example_before_it_has_a_gpu(monkeypatch):
    monkeypatch.delenv(GPU_NODES, raising=False)
    with pytest.raises(SetupError, match=f"Ray finds none.*{GPU_NODES}"):
        place(judge("open"), None, HEAD, 4)
    monkeypatch.setenv(GPU_NODES, "eight")
    with pytest.raises(SetupError, match="takes NODESxGPUS"):
        place(judge("open"), None, HEAD, 4)

    monkeypatch.setenv(GPU_NODES, head_variables()[GPU_NODES])
    replicas = place(judge("open"), None, HEAD, 4)
    assert (replicas.count, replicas.options["num_gpus"], most_gpus(HEAD)) == (2, 1, 8)
    hosted = place(judge("gpt"), None, HEAD | {"pod": {"CPU": 4, "GPU": 1}}, free_cpus=5)
    assert hosted.options["label_selector"] == {"ray.io/node-id": "in(head)"}
    assert 0 < hosted.count * hosted.options["num_cpus"] <= 1  # all that the head surely has free


def test_an_idle_group_gives_up_its_gpus_after_two_minutes_and_a_busy_one_never(monkeypatch):
    closed_at = []

    async def close():
        closed_at.append(elapsed())

    group = worker_groups.WorkerGroup([SimpleNamespace(close=close)], gpus=1)
    monkeypatch.setattr(worker_groups.WorkerGroups, "_new_group", lambda *_: group)
    monkeypatch.setattr(worker_groups, "require_shared_store", lambda _: None)
    groups = worker_groups.WorkerGroups("job", None, None, ExitStack())
    self_hosted = judge("open")
    stored_judgments = SimpleNamespace(store=SimpleNamespace(location=""))
    groups.create(SimpleNamespace(judge=self_hosted, stored_judgments=stored_judgments))

    async def work_twice_then_idle():
        for busy_seconds in (0, 500):
            async with groups.acquire(self_hosted):
                await asyncio.sleep(busy_seconds)
        await asyncio.sleep(1000)

    with asyncio.Runner(loop_factory=VirtualTimeLoop) as runner:
        runner.run(work_twice_then_idle())
    assert closed_at == [500 + 120]
    assert not group.is_up


@pytest.mark.parametrize("detach", [False, True])
def test_a_connection_dropped_after_submitting_loses_no_job(make, monkeypatch, detach):
    drops = [JobServerUnreachable("Dropped.")]

    def request(server, method, path, job="", body=None):
        if not job:
            return {"data": {"result": {"result": ["head"]}}}
        if drops:
            raise drops.pop()
        log = result_line(job, JobOutcome(status=0, answer={})) + "\n"
        return {"submission_id": job, "status": "SUCCEEDED", "start_time": 0, "logs": log}

    monkeypatch.setattr(JobServer, "_request", request)
    monkeypatch.setattr("evalcluster.workflows.submit.jobs._POLL_SECONDS", 0)
    study = make(queries=1, systems=1).study
    ended = study.submit("run", address="http://127.0.0.1:9", detach=detach, progress=False)
    assert (ended.exit_status, ended.job.state) == (0, "pending" if detach else "succeeded")
