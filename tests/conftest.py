"""Fixtures for all tests, and an environment that reaches no real account."""

import os
import socket

import pytest
from hypothesis import HealthCheck, settings

from tests.simulator import KEY, Simulator
from tests.support.running_jobs import Screen
from tests.support.servers import QUIET, S3Server, kill_tree, ray_cluster
from tests.support.studies import Folder, judge_on

# No test may reach a real account, whatever the contributor's shell holds.
for name in list(os.environ):
    if name.startswith(("OPENAI_", "ANTHROPIC_", "AZURE_OPENAI_", "AWS_", "RAY_")):
        del os.environ[name]
os.environ |= QUIET | {"JUDGE_KEY": KEY}
# Ray gives its workers a low priority, so on a busy machine they would take minutes to start.
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112
os.environ |= dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull)
os.environ |= dict.fromkeys(("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"), "http://127.0.0.1:9")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

CLUSTER_SIZE = ("--num-cpus=2", "--num-gpus=0")


@pytest.hookimpl(tryfirst=True)  # before `-m` and xdist read the marks
def pytest_collection_modifyitems(items):
    """Marks tests that use S3 as slow, and sends those that share a cluster to one process."""
    for item in items:
        uses_s3 = "s3_server" in item.fixturenames
        if uses_s3:
            item.add_marker(pytest.mark.slow)
        if "cluster" in item.fixturenames and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group("cluster_with_s3" if uses_s3 else "cluster"))


@pytest.fixture
def simulator():
    with Simulator() as server:
        yield server


@pytest.fixture
def make(tmp_path, simulator):
    """Makes a study folder, by default with an OpenAI judge on the simulator."""

    def make(judge=None, folder="study", **options):
        return Folder(tmp_path / folder, judge or judge_on(simulator), **options)

    return make


@pytest.fixture
def launch():
    """Starts a command on a study folder, and kills it if the test leaves it running."""
    processes = []

    def launch(folder, *words, **options):
        processes.append(folder.spawn(*words, **options))
        return processes[-1]

    yield launch
    for process in processes:
        kill_tree(process)


@pytest.fixture
def screen(monkeypatch):
    """A terminal, wide enough for a whole progress line, to give a command as its stderr."""
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "300")
    screen = Screen()
    yield screen
    screen.close()


@pytest.fixture
def closed_address():
    """A HOST:PORT that refuses connections, and that nothing else can take during the test."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    if not S3Server.program():
        pytest.skip("no S3 server: put minio or weed (SeaweedFS) on PATH")
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    return s3_server


@pytest.fixture(scope="session")
def shared_cluster():
    with ray_cluster({}, *CLUSTER_SIZE) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def shared_cluster_with_s3(s3_server):
    with ray_cluster(s3_server.environment, *CLUSTER_SIZE) as cluster:
        yield cluster


@pytest.fixture
def cluster(request, monkeypatch):
    """A Ray cluster that tests share. Its workers can reach S3 if the test uses `s3` too."""
    uses_s3 = "s3_server" in request.fixturenames
    shared = request.getfixturevalue("shared_cluster_with_s3" if uses_s3 else "shared_cluster")
    for name, value in shared.environment.items():
        monkeypatch.setenv(name, value)
    return shared
