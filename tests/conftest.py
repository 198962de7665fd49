import os

import pytest
from hypothesis import HealthCheck, settings

from tests.simulator import KEY, Simulator
from tests.support.servers import QUIET, S3Server, ray_cluster
from tests.support.studies import Folder, judge_on

# No test may reach a real account, whatever the contributor's shell holds.
for name in list(os.environ):
    if name.startswith(("OPENAI_", "ANTHROPIC_", "AZURE_OPENAI_", "AWS_", "RAY_")):
        del os.environ[name]
os.environ |= QUIET | {"JUDGE_KEY": KEY}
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
def shared_cluster(request):
    has_s3 = S3Server.program()
    environment = request.getfixturevalue("s3_server").environment if has_s3 else {}
    with ray_cluster(environment, "--num-cpus=2", "--num-gpus=0") as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster, monkeypatch):
    for name, value in shared_cluster.environment.items():
        monkeypatch.setenv(name, value)
    return shared_cluster
