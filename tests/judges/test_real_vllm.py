"""A job that runs a real vLLM server on a CPU: make test-real VLLM=PATH"""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.real_vllm import ENVIRONMENT, JUDGE, real_pairs, servers_under
from tests.support.servers import LOOPBACK, still_running, wait_until
from tests.support.studies import Folder, finish, needs_data

SECONDS = 3600  # the server takes minutes to start, and it starts twice

pytestmark = [pytest.mark.real, needs_data, pytest.mark.timeout(SECONDS)]


@pytest.fixture
def program():
    name = os.environ.get("EVALCLUSTER_TEST_VLLM")
    if name is None:
        pytest.skip("no vLLM was named: make test-real VLLM=PATH")
    path = shutil.which(name)
    assert path, f"There is no program {name}. Give its path: make test-real VLLM=PATH"
    return str(Path(path).absolute())


@pytest.fixture
def folder(program, s3, tmp_path):
    """A study of 100 real pairs, whose document d0-0 is beyond the server's 2,048 tokens."""
    # This model is too small to end its reasoning reliably, so it gives the grade alone.
    judge = JUDGE | {"command": program, "reasoning": False, "window": 3000}
    folder = Folder(tmp_path / "study", judge, queries=0, systems=0, depth=10, store=s3.new_store())
    folder.documents = {}
    folder.runs = {"real": {}}
    for number, (query, texts) in enumerate(real_pairs(10, 10).items()):
        documents = {f"d{number}-{rank}": text for rank, text in enumerate(texts)}
        folder.queries[f"q{number}"] = query
        folder.documents |= documents
        folder.runs["real"][f"q{number}"] = list(documents)
    folder.documents["d0-0"] = " ".join(list(folder.documents.values())[:40])
    return folder.save()


def test_a_real_server_grades_every_pair_though_it_is_killed_and_leaves_no_process(folder, launch):
    job = launch(folder, "run", "--json", env=os.environ | ENVIRONMENT)

    def server_after(rows):
        """Returns the server's processes, once the store has that many judgments."""
        assert job.poll() is None, finish(job)
        return servers_under(job) if len(folder.rows()) >= rows else []

    first = wait_until(lambda: server_after(20), SECONDS, interval=1)
    links = [link for process in first for link in process.net_connections()]
    listening = {link.laddr.ip for link in links if link.status == "LISTEN"}
    assert listening
    assert listening <= LOOPBACK
    first[0].kill()
    wait_until(lambda: not still_running([first[0].pid]))
    # More than the killed server can have answered and the job not yet saved.
    enough = len(folder.rows()) + 25
    second = wait_until(lambda: server_after(enough), SECONDS, interval=1)

    output = finish(job)
    assert output.status == 0, output.err
    rows = folder.rows()
    assert sorted((row["query_id"], row["doc_id"]) for row in rows) == sorted(folder.pairs)
    assert all(row["probabilities"] for row in rows)
    (long_document,) = (row for row in rows if row["doc_id"] == "d0-0")
    assert long_document["windows"] > 1
    assert still_running(process.pid for process in first + second) == []
