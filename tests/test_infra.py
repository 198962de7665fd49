"""The KubeRay manifests, the Dockerfile and the Compose file."""

import gzip
import json
import re
import subprocess
import tomllib
from importlib.metadata import version

import pytest
import yaml
from jsonschema import Draft4Validator

from tests.support.infra import INFRA, ROOT, head_variables, manifest, scraped_ports
from tests.support.servers import program_or_skip
from tests.support.studies import DATA, needs_data

SECRETS = {"RAY_AUTH_TOKEN": "t", "EVALCLUSTER_S3_KEY": "k", "EVALCLUSTER_S3_SECRET": "s"}


def without_unknown_fields(schema):
    """Returns a schema that refuses a misspelt field, which Kubernetes would drop in silence."""
    if "properties" in schema:
        fields = {name: without_unknown_fields(part) for name, part in schema["properties"].items()}
        return schema | {"properties": fields, "additionalProperties": False}
    if "items" in schema:
        return schema | {"items": without_unknown_fields(schema["items"])}
    return schema


@needs_data
@pytest.mark.parametrize("name", sorted(path.name for path in INFRA.glob("kuberay/*")))
def test_manifests_fit_kuberays_schemas(name):
    resource = manifest(name)
    file = DATA / "kuberay" / f"ray.io_{resource['kind'].lower()}s.yaml.gz"
    definition = yaml.load(gzip.decompress(file.read_bytes()), yaml.CSafeLoader)["spec"]
    versions = {f"{definition['group']}/{v['name']}": v for v in definition["versions"]}
    schema = versions[resource["apiVersion"]]["schema"]["openAPIV3Schema"]
    validator = Draft4Validator(without_unknown_fields(schema))
    validator.validate(resource)
    assert not validator.is_valid(resource | {"spec": resource["spec"] | {"entrypiont": "x"}})


def test_the_cluster_is_closed_and_its_gpus_scale_from_nothing():
    spec = manifest("cluster.yaml")["spec"]
    head = spec["headGroupSpec"]
    (gpus,) = spec["workerGroupSpecs"]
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
    per_node = gpus["template"]["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"]
    assert head_variables()["EVALCLUSTER_GPU_NODES"] == f"{gpus['maxReplicas']}x{per_node}"


def test_compose_and_kubernetes_scrape_the_same_ports_from_the_first_that_a_job_takes():
    """test_prometheus.py shows that a job takes no port beyond these."""
    scraped = scraped_ports()
    first = int(head_variables()["EVALCLUSTER_METRICS"].partition(":")[2])
    assert scraped == list(range(first, first + len(scraped))) != []
    (compose, *_) = yaml.safe_load((INFRA / "prometheus/prometheus.yml").read_text())[
        "scrape_configs"
    ]
    assert compose["static_configs"][0]["targets"] == [f"head:{port}" for port in scraped]


def test_the_image_is_built_from_files_and_extras_that_exist():
    text = (INFRA / "Dockerfile").read_text()
    copied = {name for line in re.findall("^COPY (.*)", text, re.M) for name in line.split()[:-1]}
    not_ignored = re.findall(r"^!([^/\n]+)", (INFRA / "Dockerfile.dockerignore").read_text(), re.M)
    assert copied == set(not_ignored)
    assert all((ROOT / name).exists() for name in copied)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = re.search(r"'\.\[(.*)]'", text)[1].split(",")
    assert set(extras) <= project["optional-dependencies"].keys()
    stages = text.split("FROM base ")[1:]
    assert stages
    assert all("\nUSER " in stage for stage in stages)


@pytest.mark.slow
def test_compose_listens_on_loopback_and_has_no_default_secret():
    def config(secrets):
        command = [
            program_or_skip("docker-compose"),
            "-f",
            INFRA / "compose.yaml",
            "--profile",
            "*",
        ]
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
