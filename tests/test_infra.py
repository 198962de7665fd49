"""The manifests, the Compose file, the S3 policies, and the jobs that they start."""

import gzip
import json
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import boto3
import pytest
import tomli_w
import yaml
from botocore.exceptions import ClientError
from jsonschema import Draft4Validator

from evalcluster import Study
from evalcluster.cluster.metrics_server import _PORTS
from evalcluster.folders import open_folder
from tests.support.infra import INFRA, ROOT, head_container, head_variables, manifest
from tests.support.servers import S3Server, tool
from tests.support.studies import DATA, judge_on, needs_data, write_labels

SECRETS = {"RAY_AUTH_TOKEN": "t", "EVALCLUSTER_S3_KEY": "k", "EVALCLUSTER_S3_SECRET": "s"}


def closed(schema):
    """Kubernetes drops a misspelt field in silence. Here it is an error."""
    if "properties" in schema:
        inner = {name: closed(own) for name, own in schema["properties"].items()}
        return schema | {"properties": inner, "additionalProperties": False}
    return schema | ({"items": closed(schema["items"])} if "items" in schema else {})


@needs_data
@pytest.mark.parametrize("name", sorted(path.name for path in INFRA.glob("kuberay/*")))
def test_manifests_fit_kuberays_schemas(name):
    given = manifest(name)
    file = DATA / "kuberay" / f"ray.io_{given['kind'].lower()}s.yaml.gz"
    definition = yaml.load(gzip.decompress(file.read_bytes()), yaml.CSafeLoader)["spec"]
    versions = {f"{definition['group']}/{v['name']}": v for v in definition["versions"]}
    validator = Draft4Validator(closed(versions[given["apiVersion"]]["schema"]["openAPIV3Schema"]))
    validator.validate(given)
    assert not validator.is_valid(given | {"spec": given["spec"] | {"entrypiont": "x"}})


def test_the_cluster_is_closed_and_its_gpus_scale_from_nothing():
    spec = manifest("cluster.yaml")["spec"]
    (gpus,), head = spec["workerGroupSpecs"], spec["headGroupSpec"]
    assert spec["rayVersion"] == version("ray")
    assert (spec["authOptions"]["mode"], head["serviceType"]) == ("token", "ClusterIP")
    assert spec["enableInTreeAutoscaling"]
    assert gpus["minReplicas"] == 0 < gpus["maxReplicas"]
    users = set(re.findall(r"^USER (\d+)", (INFRA / "Dockerfile").read_text(), re.MULTILINE))
    for pod in (head["template"]["spec"], gpus["template"]["spec"]):
        assert {str(pod["securityContext"]["runAsUser"])} == users != {"0"}
        (container,) = pod["containers"]
        assert not any(re.search("KEY|TOKEN|SECRET", v["name"]) for v in container["env"])
        assert container["imagePullPolicy"] == "Always"
    each = gpus["template"]["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"]
    assert head_variables()["EVALCLUSTER_GPU_NODES"] == f"{gpus['maxReplicas']}x{each}"


def test_every_port_that_a_job_may_take_is_scraped():
    compose, pods = (
        yaml.safe_load((INFRA / "prometheus" / name).read_text())["scrape_configs"][0]
        for name in ("prometheus.yml", "kubernetes.yml")
    )
    first = int(head_variables()["EVALCLUSTER_METRICS"].partition(":")[2])
    ports, kept = list(range(first, first + _PORTS)), pods["relabel_configs"][0]["regex"]
    named = (port for port in head_container()["ports"] if re.fullmatch(kept, port["name"]))
    assert [port["containerPort"] for port in named] == ports
    assert compose["static_configs"][0]["targets"] == [f"head:{port}" for port in ports]


def test_the_image_is_built_from_files_and_extras_that_exist():
    text = (INFRA / "Dockerfile").read_text()
    copied = {name for line in re.findall("^COPY (.*)", text, re.M) for name in line.split()[:-1]}
    let_in = re.findall(r"^!([^/\n]+)", (INFRA / "Dockerfile.dockerignore").read_text(), re.M)
    assert copied == set(let_in)
    assert all((ROOT / name).exists() for name in copied)
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert set(re.search(r"'\.\[(.*)]'", text)[1].split(",")) <= extras.keys()
    assert all("\nUSER " in stage for stage in text.split("FROM base ")[1:])


@pytest.mark.skipif(not tool("docker-compose"), reason="no docker-compose on PATH")
def test_compose_listens_on_loopback_and_has_no_default_secret():
    def config(secrets):
        command = [tool("docker-compose"), "-f", INFRA / "compose.yaml", "--profile", "*"]
        return subprocess.run(
            [*command, "config", "--format=json"], env=secrets, capture_output=True, text=True
        )

    services = json.loads(config(SECRETS).stdout)["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {(p["host_ip"], p["target"]) for p in ports} == {
        ("127.0.0.1", port) for port in (8265, 8333, 9090)
    }
    for name in ("head", "worker", "gpu-worker"):
        assert services[name]["environment"]["RAY_AUTH_TOKEN"] == "t"
    for name in SECRETS:
        without = config(SECRETS | {name: ""})
        assert (without.returncode, name in without.stderr) == (1, True)


@pytest.fixture
def assume(s3, monkeypatch):
    """From then on, the test has only what a policy allows."""
    if not S3Server.program().endswith("minio"):
        pytest.skip("policies are tried on MinIO")
    s3.client.create_bucket(Bucket="evalcluster")
    sts = boto3.Session().client("sts")

    def assume(policy):
        keys = sts.assume_role(
            RoleArn="arn:aws:iam::000000000000:role/any",
            RoleSessionName="test",
            Policy=json.dumps(json.loads((INFRA / "s3" / policy).read_text())),
        )["Credentials"]
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", keys["AccessKeyId"])
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", keys["SecretAccessKey"])
        monkeypatch.setenv("AWS_SESSION_TOKEN", keys["SessionToken"])
        return boto3.Session().client("s3")

    return assume


def test_the_jobs_run_the_example_with_no_more_than_the_nodes_policy(
    make, simulator, assume, tmp_path, monkeypatch, capsys
):
    folder, bucket = make(depth=10, systems=2), open_folder("s3://evalcluster")
    write_labels(folder.path / "human.qrels", {q: {"d0": 2, "d1": 1} for q in folder.queries})
    for file in filter(Path.is_file, folder.path.rglob("*")):
        bucket.write(f"inputs/example/{file.relative_to(folder.path)}", file.read_bytes())
    bucket.write("other/file", b"")
    example, study = ROOT / "jobs" / "example", tmp_path / "evalcluster.toml"
    Study(example).plan(judge="open")
    settings = tomllib.loads((example / study.name).read_text())
    settings["judges"]["gpt"] |= judge_on(simulator, model="gpt-6-luna")
    settings["judges"]["open"] = judge_on(simulator, "vllm")
    study.write_text(tomli_w.dumps(settings))
    (tmp_path / "campaign.toml").write_text((example / "campaign.toml").read_text())
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def start(entrypoint):
        """As on the head, but judging in this process."""
        for there, here in (("/opt/evalcluster", ROOT), ("/study", tmp_path)):
            entrypoint = entrypoint.replace(f" {there}/", f" {shlex.quote(str(here))}/")
        words = shlex.split(entrypoint)
        monkeypatch.setattr(sys, "argv", [*words[words.index("python") + 1 :], "--ray="])
        with pytest.raises(SystemExit) as ended:
            runpy.run_path(sys.argv[0], run_name="__main__")
        said = "".join(capsys.readouterr())
        assert ended.value.code == 0, said
        return said

    node = assume("nodes.json")
    assert "Best on nDCG@10" in start(manifest("judge.yaml")["spec"]["entrypoint"])
    start(manifest("drift.yaml")["spec"]["jobTemplate"]["entrypoint"])
    assert [check.judge for check in Study(study).drift_history().checks] == ["gpt", "open"]
    assert "Same order" in start("python /opt/evalcluster/jobs/benchmark.py /study/campaign.toml")
    settings["judges"]["batch"] = judge_on(simulator, mode="batch")
    study.write_text(tomli_w.dumps(settings))
    start("python /opt/evalcluster/jobs/judge.py /study/evalcluster.toml --judge batch")
    assert not [e.key for e in bucket.list("store") if re.search("/(claims|batches)/", e.key)]

    judgment = bucket.list("store/judgments")[0].key
    for action, key in (
        (node.delete_object, judgment),
        (node.put_object, "inputs/example/queries.tsv"),
        (node.get_object, "other/file"),
    ):
        with pytest.raises(ClientError, match="AccessDenied"):
            action(Bucket="evalcluster", Key=key)
    assume("upkeep.json")
    assert Study(study).store.forget(min(folder.pairs)[1]).rows
    assert Study(study).store.compact().merged
