"""Real servers on loopback: S3, and a Ray cluster."""

import os
import random
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import boto3
import psutil
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

# Keeps Ray, the AWS libraries and the rest from calling anywhere.
QUIET = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "MINIO_UPDATE": "off",
    "MINIO_BROWSER": "off",
}
LOOPBACK = {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
_PROGRAM_PATH = os.pathsep.join([os.environ["PATH"], str(Path(__file__).parents[2] / ".tools/bin")])
# Below the system's ephemeral ports, so no client socket takes one before its server does.
_TEST_PORTS = range(20_000, 32_000)
_NODE_SCRIPT = """
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams
size = {"num_cpus": 1, "object_store_memory": 10**8, "dashboard_agent_listen_port": 0}
node = Node(RayParams(gcs_address=sys.argv[1], **size), head=False)
print("will now block")
signal.pause()
"""


def free_ports(count):
    """Returns `count` consecutive ports on which nothing listens."""
    while True:
        first = random.SystemRandom().choice(_TEST_PORTS)
        ports = list(range(first, first + count))
        with suppress(OSError), ExitStack() as stack:
            for port in ports:
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
            return ports


def wait_until(condition, seconds=90, interval=0.02):
    """Returns the first true value of `condition()`. The time limit only ends a stuck test."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(interval)
    return value


def kill_tree(process):
    """Kills a process of ours and its descendants."""
    if process.poll() is not None:
        return
    with suppress(psutil.NoSuchProcess):
        for member in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def still_running(pids):
    """Returns those of the process ids that have not ended."""
    running = []
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                running.append(pid)
    return running


def find_program(name):
    """Returns the path of a program on PATH or in .tools/bin, or None."""
    return shutil.which(name, path=_PROGRAM_PATH)


def program_or_skip(name):
    """Returns the path of a program, or skips the test if it is not installed."""
    path = find_program(name)
    if path is None:
        pytest.skip(f"no {name}: put it on PATH")
    return path


def hiding(folder):
    """Returns a prefix for a command that must find `folder` empty, if the system allows that."""
    prefix = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', folder]
    if not find_program("unshare"):
        return []
    is_allowed = subprocess.run([*prefix, "true"], capture_output=True).returncode == 0
    return prefix if is_allowed else []


class S3Server:
    """MinIO or SeaweedFS, whichever is installed. It can be killed and started again."""

    @staticmethod
    def program():
        """Returns the path of the S3 server to use, or None if none is installed."""
        names = os.environ.get("EVALCLUSTER_TEST_S3", "minio weed").split()
        return next(filter(None, map(find_program, names)), None)

    def __init__(self, folder):
        self._folder = folder
        self._ports = free_ports(8)
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._ports[0]}",
            "AWS_ACCESS_KEY_ID": "tests",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(12),
            "AWS_DEFAULT_REGION": "us-east-1",
        }
        self.client = boto3.client(
            "s3",
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            aws_access_key_id="tests",
            aws_secret_access_key=self.environment["AWS_SECRET_ACCESS_KEY"],
            region_name="us-east-1",
            config=Config(retries={"total_max_attempts": 1}, read_timeout=5),
        )

    def start(self):
        program = self.program()
        keys = {
            "MINIO_ROOT_USER": "tests",
            "MINIO_ROOT_PASSWORD": self.environment["AWS_SECRET_ACCESS_KEY"],
        }
        self._process = subprocess.Popen(
            [program, "server", *self._options(program)],
            env=os.environ | QUIET | self.environment | keys,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        wait_until(self._is_up)

    def _options(self, program):
        if not program.endswith("weed"):
            return [str(self._folder), "--address", f"127.0.0.1:{self._ports[0]}"]
        services = ("s3", "master", "volume", "filer")
        names = [f"{service}.{kind}" for kind in ("port", "port.grpc") for service in services]
        return [
            f"-dir={self._folder}",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3",
            *(f"-{name}={port}" for name, port in zip(names, self._ports, strict=True)),
            "-volume.max=400",
            "-master.volumeSizeLimitMB=64",
            "-s3.port.iceberg=0",
        ]

    def _is_up(self):
        with suppress(BotoCoreError, ClientError):
            with suppress(self.client.exceptions.BucketAlreadyOwnedByYou):
                self.client.create_bucket(Bucket="tests")
            return self.client.put_object(Bucket="tests", Key="up", Body=b"1")

    def kill(self):
        kill_tree(self._process)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def new_store(self):
        """Returns the address of a store that nothing has used."""
        return f"s3://tests/{secrets.token_hex(6)}"


class RayCluster:
    """Ray nodes on loopback, behind a token. They end when `stack` closes."""

    def __init__(self, stack, folder, environment, prefix):
        self._stack = stack
        self._folder = folder
        self._prefix = prefix
        self.port, closed_port, self._dashboard_port = free_ports(3)
        self.url = f"http://127.0.0.1:{self._dashboard_port}"
        self.address = f"127.0.0.1:{self.port}"
        # What a client needs as well.
        self.environment = {
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        # A closed port as the proxy keeps Ray from asking cloud metadata servers.
        proxy = {"http_proxy": f"http://127.0.0.1:{closed_port}", "no_proxy": "127.0.0.1,localhost"}
        path = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
        inherited = os.environ | QUIET | proxy | path
        self._node_environment = inherited | environment | self.environment

    def start_head(self, *options, takes_jobs=False):
        """Starts the head node. With `takes_jobs`, it also runs Ray's job server."""
        command = ["-m", "ray.scripts.scripts", "start", "--head", "--block", *options]
        command += [f"--port={self.port}", f"--temp-dir={self._folder}"]
        command += [f"--include-dashboard={takes_jobs}", f"--dashboard-port={self._dashboard_port}"]
        command += ["--object-store-memory=100000000", "--dashboard-agent-listen-port=0"]
        self.head = self._start(*command, "--min-worker-port=0", "--max-worker-port=0")

    def add_node(self, **environment):
        # `ray start` refuses a second node while Ray is held to loopback.
        return self._start("-c", _NODE_SCRIPT, self.address, **environment)

    def _start(self, *arguments, **environment):
        """Starts Python with these arguments as a node, and returns its process once it is up."""
        home = Path(tempfile.mkdtemp(dir=self._folder))
        log = home / "log"
        with log.open("w") as output:
            node = subprocess.Popen(
                [*self._prefix, sys.executable, "-u", *arguments],
                env=self._node_environment | environment,
                cwd=home,
                stdout=output,
                stderr=output,
            )
        self._stack.callback(kill_tree, node)
        wait_until(lambda: "will now block" in log.read_text() or node.poll() is not None)
        assert node.poll() is None, log.read_text()
        return node


@contextmanager
def ray_cluster(environment, *options, takes_jobs=False, prefix=()):
    """Yields a cluster of one node, whose workers have `environment`.

    `prefix` goes before the command of each node.
    """
    # Not pytest's folder: Ray's socket paths must be short.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, ExitStack() as stack:
        cluster = RayCluster(stack, folder, environment, prefix)
        cluster.start_head(*options, takes_jobs=takes_jobs)
        yield cluster


def workers_under(process):
    """Returns the judging actors that descend from a process of ours."""
    workers = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            if "ray::JudgeWorker" in " ".join(child.cmdline()):
                workers.append(child)
    return workers
