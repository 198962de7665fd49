from types import SimpleNamespace

import pytest

from evalcluster.cluster.online import worker_groups
from tests.support import virtual_time as virtual_time_module
from tests.support.scripted_provider import MortalWorker, ScriptedProvider
from tests.support.studies import MODELS, Folder, judge_on


@pytest.fixture
def virtual_time(monkeypatch):
    """Puts the jobs that run in the test's own process on virtual time."""
    virtual_time_module.install(monkeypatch)


@pytest.fixture
def provider(virtual_time, monkeypatch):
    """A scripted provider, which gets all online calls, on virtual time."""
    virtual_clock = SimpleNamespace(monotonic=virtual_time_module.elapsed)
    monkeypatch.setattr("tests.simulator.limits.time", virtual_clock)
    provider = ScriptedProvider()
    monkeypatch.setattr("evalcluster.cluster.worker.connect", provider.connect)
    return provider


@pytest.fixture
def make_pool(provider, tmp_path):
    """Makes a study for the scripted provider, with one system and `queries` × `depth` pairs."""

    def make_pool(queries, depth=10, *, protocol="openai", judge=None, folder="study", **settings):
        # Nothing connects to the address.
        main = {"provider": protocol, "model": MODELS[protocol], "base_url": "http://127.0.0.1:9"}
        main |= {"revision": "abc123"} if protocol == "vllm" else {"api_key_env": "JUDGE_KEY"}
        sizes = {"queries": queries, "systems": 1, "depth": depth, "documents": depth}
        settings = {"budget_usd": 1000} | settings  # so that no estimate needs a yes
        return Folder(tmp_path / folder, main | (judge or {}), **sizes, **settings)

    return make_pool


@pytest.fixture
def use_workers(monkeypatch):
    """Gives each job this many workers that can be killed, in place of Ray's, and returns them."""

    def use_workers(count):
        workers = [MortalWorker() for _ in range(count)]

        def new_group(groups, request):
            for worker in workers:
                worker.job = groups._job
            return worker_groups.WorkerGroup(workers)

        monkeypatch.setattr(worker_groups.WorkerGroups, "_new_group", new_group)
        monkeypatch.setattr(worker_groups, "require_shared_store", lambda store: None)
        return workers

    return use_workers


@pytest.fixture(params=["openai", "anthropic"])
def protocol(request):
    return request.param


@pytest.fixture
def batched(make, simulator, protocol):
    """Makes a study whose judge uses the simulator's batch service, once for each protocol."""
    return lambda **options: make(judge_on(simulator, protocol, mode="batch"), **options)
