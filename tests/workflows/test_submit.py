"""Submitting to a real Ray cluster, whose nodes cannot see the studies' files."""

import os
import re
import sys

import httpx2
import pytest

from evalcluster import Cluster, SetupError
from evalcluster.folders import open_folder
from tests.simulator import KEY
from tests.simulator.limits import Limits
from tests.support.docs import blocks
from tests.support.servers import (
    free_ports,
    hiding,
    kill_tree,
    ray_cluster,
    wait_until,
    workers_under,
)
from tests.support.studies import Folder, cli, finish, judge_on, write_labels, write_run

# One cluster serves them all, so they must run in one process.
pytestmark = pytest.mark.xdist_group("submit")

USUAL = "http://127.0.0.1:8265"


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    return tmp_path_factory.mktemp("laptop")


@pytest.fixture(scope="module")
def head(s3_server, laptop):
    environment = s3_server.environment | {"HEAD_ONLY": KEY}
    options = {"takes_jobs": True, "prefix": hiding(laptop)}
    with ray_cluster(environment, "--num-cpus=1", **options) as cluster:
        yield cluster


@pytest.fixture
def url(head, monkeypatch):
    """The laptop has the cluster's token, and not the judge's key."""
    monkeypatch.setenv("RAY_AUTH_TOKEN", head.environment["RAY_AUTH_TOKEN"])
    monkeypatch.delenv("JUDGE_KEY")
    return head.url


@pytest.fixture
def study(laptop, simulator, s3, request):
    def study(name="study", judge=None, **options):
        path = laptop / f"{request.node.originalname[-20:]} {name}"
        return Folder(path, judge or judge_on(simulator), **{"store": s3.new_store()} | options)

    return study


def contents(folder):
    store = open_folder(folder.settings["store"])
    return {entry.key: store.read(entry.key) for entry in store.list()}


def board(result):
    return result["systems"], result["best"]


def test_two_nodes_give_the_local_leaderboard_though_one_is_killed(
    study, simulator, head, url, laptop, monkeypatch
):
    (laptop / "own.toml").write_text('instructions = "Grade it."\ngrades = ["No.", "So.", "Yes."]')
    folder = study(judge=judge_on(simulator, rubric="../own.toml"), queries=60)
    folder.documents["unpooled"] = "nobody retrieves this"
    far = write_run(laptop / "elsewhere" / "far.run", {q: ["d1", "d2"] for q in folder.queries})
    folder.settings["systems"] = {"far": {"run": str(far), "attributes": {"latency_ms": 4}}}
    folder.save()
    node = head.add_node(HEAD_ONLY="")

    keyless = study("keyless", judge_on(simulator, api_key_env="HEAD_ONLY")).cli(
        "submit", "--address", url, "run"
    )
    assert (keyless.status, simulator.calls) == (2, [])
    assert re.search("Ray node .* HEAD_ONLY is not set", keyless.err)
    in_a_folder = study("local", store="store").cli("submit", "--address", url, "run")
    assert (in_a_folder.status, "cannot all see the folder" in in_a_folder.err) == (2, True)

    simulator.limits = Limits(requests=12_000)
    command = blocks("clusters.md", "sh")[0].replace(USUAL, url).split()[1:]
    process = folder.spawn(*command, "--workers", 2, "--json")
    wait_until(lambda: len(simulator.calls) > 150 or process.poll() is not None, 200)
    assert workers_under(node)
    kill_tree(node)
    output = finish(process)
    assert output.status == 0, output.err
    assert output.err.index("Estimate: $") < output.err.index("Best on nDCG@5")

    token = {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}
    record = httpx2.get(f"{url}/api/jobs/", headers=token).text
    assert output.json["job"]["id"] in record
    assert KEY not in record + output.err
    stored = contents(folder)
    assert not any(key.startswith("staged/") for key in stored)
    assert {row["text"] for row in folder.rows("texts")} <= {
        *folder.queries.values(),
        *folder.documents.values(),
    } - {"nobody retrieves this"}
    assert board(folder.cli("compare", "--json").json) == board(output.json)

    monkeypatch.setenv("JUDGE_KEY", KEY)
    simulator.limits = Limits()
    del folder.settings["store"]
    alone = folder.save().cli("run", "--json").json
    assert board(alone) == board(output.json)
    assert alone["pool"] == output.json["pool"]


def test_a_detached_job_is_listed_stopped_and_read_afterwards(study, simulator, url):
    folder = study(queries=200)
    simulator.latency = lambda call: 4 if len(simulator.calls) > 1 else 0
    job = folder.cli("submit", "--detach", "run", "--address", url, "--json").json["job"]["id"]
    wait_until(lambda: len(simulator.calls) > 1, 200)

    def submit(*words):
        return cli("submit", "--address", url, *words)

    assert re.search(f"{job} .* test +run +running", submit("status").out)
    assert submit("status", job).status == 3
    assert submit("stop", job).status == 0
    assert len(folder.rows()) == len(simulator.calls) < len(folder.pairs)
    logs, after = submit("logs", job), submit("status", job, "--json")
    assert (logs.status, after.status) == (3, 3)
    assert "Estimate: $" in logs.out
    assert logs.out.count("Incomplete: ") == 1
    assert after.json["pool"]["judged"] == len(simulator.calls)
    assert "has no job" in submit("logs", "no/such").err


def test_a_drift_alarm_comes_back_with_no_input_files(study, url, monkeypatch):
    folder = study(drift={"min_kappa": 0.5})
    monkeypatch.setenv("JUDGE_KEY", KEY)
    folder.run()
    grades = {document: number % 3 for number, document in enumerate(folder.documents)}
    write_labels(folder.path / "human.qrels", dict.fromkeys(folder.queries, grades))
    folder.settings["judges"]["human"] = {"provider": "labels", "path": "human.qrels"}
    folder.settings["judge"] = "main"
    folder.save()
    for name in ("queries.tsv", "corpus.jsonl"):
        (folder.path / name).unlink()
    checked = folder.study.submit("drift", "--against", "human", address=url, progress=False)
    assert (checked.exit_status, [*checked.answer["checks"][0]["alarms"]]) == (1, ["min_kappa"])
    assert Cluster(url).status(checked.job.id) == checked


def test_a_campaign_a_gate_and_the_python_example_give_what_they_do_locally(
    study, url, laptop, monkeypatch
):
    for seed, name in enumerate(("legal", "support")):
        folder = study(name)
        labels = {name: {"provider": "labels", "path": f"{name}.qrels"} for name in ("a", "human")}
        folder.settings |= {"name": name, "judges": labels, "judge": "a"}
        for step, file in enumerate(labels, 1):
            grades = {d: (seed + step * n) % 3 for n, d in enumerate(folder.documents)}
            write_labels(folder.path / f"{file}.qrels", dict.fromkeys(folder.queries, grades))
        folder.save()
    (laptop / "campaign.toml").write_text(
        'studies = ["*legal/*.toml", "*support/evalcluster.toml"]'
    )
    monkeypatch.chdir(laptop)
    submitted = cli("submit", "--address", url, "campaign", "campaign.toml", "--json")
    assert submitted.status == 0, submitted.err
    assert len(submitted.json["entries"]) == 2
    assert submitted.json["entries"] == cli("campaign", "--json").json["entries"]

    monkeypatch.chdir(folder.path)
    gate = ("gate", "s0", "--against", "s1", "--guide", "human", "--markdown")
    there, here = cli("submit", "--address", url, *gate), cli(*gate)
    assert (there.status, there.out) == (here.status, here.out)
    assert here.out.startswith("#")

    exec(blocks("clusters.md", "python")[0].replace(USUAL, url), names := {})
    assert names["ended"].answer["best"] == submitted.json["entries"][1]["best"]


def test_a_head_without_this_evalcluster_says_so(study, simulator, url, tmp_path, monkeypatch):
    folder, bare = study(), tmp_path / "bare"
    bare.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    bare.chmod(0o755)
    lacking = folder.cli("submit", "--address", url, "--python", bare, "run")
    assert (lacking.status, "lacks evalcluster" in lacking.err) == (2, True)
    monkeypatch.setattr("evalcluster.workflows.submit.workflow.build_id", lambda: "0" * 12)
    with pytest.raises(SetupError, match="another evalcluster"):
        folder.study.submit("run", address=url, progress=False)
    assert simulator.calls == []
    assert not any(key.startswith("staged/") for key in contents(folder))


def test_what_is_refused_before_a_job_starts(study, url, simulator, monkeypatch):
    folder, before = study(drift={"webhook": "https://hooks.example/secret"}), Cluster(url).jobs()

    def refused(*words, address=url):
        output = folder.cli("submit", "--address", address, *words)
        assert output.status == 2
        return output.err

    assert "No Ray job server answers" in refused(
        "run", address=f"http://127.0.0.1:{free_ports(1)[0]}"
    )
    assert "is no Ray job server" in refused("run", address=simulator.url("azure"))
    assert "8265" in refused("run", address="127.0.0.1:6379")
    assert "hunter2" not in refused("run", address="http://me:hunter2@127.0.0.1:1")
    assert "cannot run compare" in refused("compare")
    assert "--wrokers" in refused("run", "--wrokers", 2)
    assert "no --ray" in refused("run", "--ray", "local")
    assert "Did you mean main" in refused("run", "--judge=mian")
    assert "webhook_env" in refused("drift")
    with monkeypatch.context() as patch:
        patch.setenv("RAY_AUTH_TOKEN", "0" * 64)
        assert "RAY_AUTH_TOKEN" in refused("run")
    assert contents(folder) == {}

    _, document = min(folder.pairs)
    folder.study.store.forget(document)
    assert f"has forgotten 1 pooled document ({document})" in refused("run")
    del folder.documents[document]
    folder.save()
    assert "not in" in refused("run")
    assert Cluster(url).jobs() == before
