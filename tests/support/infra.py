"""Reads the deployment files in infra/."""

import re
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
INFRA = ROOT / "infra"


def manifest(name):
    """Returns one of the KubeRay manifests, parsed."""
    return yaml.safe_load((INFRA / "kuberay" / name).read_text())


def head_container():
    """Returns the container of the cluster's head pod."""
    return manifest("cluster.yaml")["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]


def head_variables():
    """Returns the environment variables that the manifest sets on the head."""
    return {variable["name"]: variable["value"] for variable in head_container()["env"]}


def scraped_ports():
    """Returns the head's ports that Prometheus scrapes on Kubernetes."""
    config = yaml.safe_load((INFRA / "prometheus/kubernetes.yml").read_text())
    kept_names = config["scrape_configs"][0]["relabel_configs"][0]["regex"]
    ports = head_container()["ports"]
    return [port["containerPort"] for port in ports if re.fullmatch(kept_names, port["name"])]
