"""Submitting to a real Ray cluster, whose nodes cannot see the studies' files."""

import os
import re
import shutil
import sys

import httpx2
import pytest

from evalcluster import Cluster, SetupError
from evalcluster.folders import open_folder
from tests.simulator import KEY
from tests.support.docs import blocks
from tests.support.infra import ROOT
from tests.support.running_jobs import slow_answers, wait_for_callers
from tests.support.servers import hiding, kill_tree, ray_cluster, wait_until
from tests.support.studies import Folder, cli, finish, judge_on, write_labels, write_run

# One cluster serves them all, so they must run in one process.
pytestmark = pytest.mark.xdist_group("submit")

# The address in the docs' examples, which the tests replace with their cluster's.
DOCS_URL = "http://127.0.0.1:8265"


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    """The folder that holds the studies, and that the cluster's nodes find empty."""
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
    """Makes a study on the laptop, by default with its store on S3."""

    def study(name="study", judge=None, **options):
        path = laptop / f"{request.node.originalname[-20:]} {name}"
        return Folder(path, judge or judge_on(simulator), **{"store": s3.new_store()} | options)

    return study


def stored_keys(folder):
    return [entry.key for entry in open_folder(folder.settings["store"]).list()]


def staged_keys(folder):
    """Returns the files that `submit` put in the store for a job, and has not removed."""
    return [key for key in stored_keys(folder) if key.startswith("staged/")]


def job_ids(url):
    return [job.id for job in Cluster(url).jobs().jobs]


def ranking(result):
    return result["systems"], result["best"]


def test_two_nodes_give_the_local_leaderboard_though_one_is_killed(
    study, simulator, launch, head, url, laptop, monkeypatch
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

    command = blocks("clusters.md", "sh")[0].replace(DOCS_URL, url).split()[1:]
    with slow_answers(simulator):
        process = launch(folder, *command, "--workers", 2, "--json")
        wait_for_callers(simulator, node, 1)
        kill_tree(node)
    output = finish(process)
    assert output.status == 0, output.err
    assert output.err.index("Estimate: $") < output.err.index("Best on nDCG@5")

    token = {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}
    record = httpx2.get(f"{url}/api/jobs/", headers=token).text
    assert output.json["job"]["id"] in record
    assert KEY not in record + output.err
    assert staged_keys(folder) == []
    pooled_texts = {text for pair in folder.text_pairs for text in pair}
    pooled_texts |= {folder.documents["d1"], folder.documents["d2"]}
    assert {row["text"] for row in folder.rows("texts")} == pooled_texts
    assert ranking(folder.cli("compare", "--json").json) == ranking(output.json)

    monkeypatch.setenv("JUDGE_KEY", KEY)
    del folder.settings["store"]
    alone = folder.save().cli("run", "--json").json
    assert ranking(alone) == ranking(output.json)
    assert alone["pool"] == output.json["pool"]


def test_a_detached_job_is_listed_stopped_and_read_afterwards(study, simulator, url):
    folder = study(queries=200)
    # Longer than the 3 seconds after which Ray would by default kill a job that is told to stop.
    simulator.latency = lambda call: 4 if len(simulator.calls) > 1 else 0
    job = folder.cli("submit", "--detach", "run", "--address", url, "--json").json["job"]["id"]
    wait_until(lambda: len(simulator.calls) > 1, 200)

    def submit(*words):
        return cli("submit", "--address", url, *words)

    assert re.search(f"{job} .* test +run +running", submit("status").out)
    assert submit("status", job).status == 3
    assert submit("stop", job).status == 0
    assert len(folder.rows()) == len(simulator.calls) < len(folder.pairs)
    logs = submit("logs", job)
    after = submit("status", job, "--json")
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
    there = cli("submit", "--address", url, *gate)
    here = cli(*gate)
    assert (there.status, there.out) == (here.status, here.out)
    assert here.out.startswith("#")

    exec(blocks("clusters.md", "python")[0].replace(DOCS_URL, url), names := {})
    assert names["ended"].answer["best"] == submitted.json["entries"][1]["best"]


def write_script(path, command):
    path.write_text(f"#!/bin/sh\n{command}\n")
    path.chmod(0o755)
    return path


def test_a_head_without_this_evalcluster_says_so(study, simulator, url, tmp_path):
    folder = study()
    bare_python = write_script(tmp_path / "bare", f'exec "{sys.executable}" -I -S "$@"')
    lacking = folder.cli("submit", "--address", url, "--python", bare_python, "run")
    assert lacking.status == 2
    assert "lacks evalcluster" in lacking.err

    site = tmp_path / "site"
    shutil.copytree(ROOT / "evalcluster", site / "evalcluster")
    (site / "evalcluster/added_later.py").touch()
    other_python = write_script(
        tmp_path / "other", f'PYTHONPATH="{site}" exec "{sys.executable}" "$@"'
    )
    with pytest.raises(SetupError, match="another evalcluster"):
        folder.study.submit("run", address=url, python=str(other_python), progress=False)
    assert simulator.calls == []
    assert staged_keys(folder) == []


def refusal(folder, address, *words):
    """Returns the error of a `submit` that must be refused."""
    output = folder.cli("submit", "--address", address, *words)
    assert output.status == 2
    return output.err


def test_a_wrong_token_is_refused_before_anything_is_stored(study, url, monkeypatch):
    folder = study()
    monkeypatch.setenv("RAY_AUTH_TOKEN", "0" * 64)
    assert "refused the token. Set RAY_AUTH_TOKEN" in refusal(folder, url, "run")
    assert stored_keys(folder) == []


def test_no_job_starts_without_the_text_of_every_pooled_document(study, url):
    jobs_before = job_ids(url)
    _, document = min(study().pairs)

    lacking = study("lacking")
    del lacking.documents[document]
    lacking.save()
    error = refusal(lacking, url, "run")
    assert re.search(rf"1 pooled document is not in .* \({document}\)", error)

    forgetful = study("forgetful")
    forgetful.study.store.forget(document)
    assert f"has forgotten 1 pooled document ({document})" in refusal(forgetful, url, "run")
    assert job_ids(url) == jobs_before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run", "No Ray job server answers"),
        ("compare", "cannot run compare"),
        ("run --wrokers 2", "--wrokers"),
        ("run --ray local", "no --ray"),
        ("run --judge=mian", "Did you mean main"),
        ("drift", "webhook_env"),
    ],
)
def test_a_bad_command_is_refused_with_nothing_stored(make, closed_address, words, message):
    folder = make(drift={"webhook": f"http://{closed_address}/secret"})
    assert message in refusal(folder, f"http://{closed_address}", *words.split())
    assert not (folder.path / "store").exists()


def test_an_address_that_is_no_job_server_is_refused(make, simulator, closed_address):
    folder = make()
    assert "is no Ray job server" in refusal(folder, simulator.url("azure"), "run")
    for malformed in (closed_address, f"http://me:hunter2@{closed_address}"):
        error = refusal(folder, malformed, "run")
        assert "8265. A token goes in RAY_AUTH_TOKEN" in error
        assert "hunter2" not in error
