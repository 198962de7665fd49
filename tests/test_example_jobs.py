"""The scripts in jobs/, started as the manifests start them, under the S3 policies."""

import json
import re
import runpy
import shlex
import sys
import tomllib
from pathlib import Path

import boto3
import pytest
import tomli_w
from botocore.exceptions import ClientError

from evalcluster import Study
from evalcluster.folders import open_folder
from tests.support.infra import INFRA, ROOT, manifest
from tests.support.servers import S3Server
from tests.support.studies import judge_on, write_labels


@pytest.fixture
def assume(s3, monkeypatch):
    """Switches the test to keys that allow only what one of the policies in infra/s3 does."""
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
    folder = make(depth=10, systems=2)
    bucket = open_folder("s3://evalcluster")
    write_labels(folder.path / "human.qrels", {q: {"d0": 2, "d1": 1} for q in folder.queries})
    for file in filter(Path.is_file, folder.path.rglob("*")):
        bucket.write(f"inputs/example/{file.relative_to(folder.path)}", file.read_bytes())
    bucket.write("other/file", b"")
    example = ROOT / "jobs" / "example"
    study = tmp_path / "evalcluster.toml"
    Study(example).plan(judge="open")
    settings = tomllib.loads((example / study.name).read_text())
    settings["judges"]["gpt"] |= judge_on(simulator, model="gpt-6-luna")
    settings["judges"]["open"] = judge_on(simulator, "vllm")
    study.write_text(tomli_w.dumps(settings))
    (tmp_path / "campaign.toml").write_text((example / "campaign.toml").read_text())
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def start(entrypoint):
        """Runs an entrypoint as the head would, but in this process, and returns its output."""
        for on_head, here in (("/opt/evalcluster", ROOT), ("/study", tmp_path)):
            entrypoint = entrypoint.replace(f" {on_head}/", f" {shlex.quote(str(here))}/")
        words = shlex.split(entrypoint)
        monkeypatch.setattr(sys, "argv", [*words[words.index("python") + 1 :], "--ray="])
        with pytest.raises(SystemExit) as ended:
            runpy.run_path(sys.argv[0], run_name="__main__")
        printed = "".join(capsys.readouterr())
        assert ended.value.code == 0, printed
        return printed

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
