"""The settings of a self-hosted judge, and one whose servers the study lists."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from evalcluster import SetupError
from tests.simulator import Simulator
from tests.simulator.vllm import COMMIT, StandIn
from tests.support.docs import blocks
from tests.support.running_jobs import HeldCalls
from tests.support.servers import free_ports, wait_until
from tests.support.studies import judge_on

SMALL = {"queries": 2, "systems": 1}


@pytest.fixture
def vllm(tmp_path):
    return StandIn(tmp_path / "vllm")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"command": "bin/vllm"}, "has no program .*study/bin/vllm. Install .* `vllm` extra"),
        ({"server_args": ["--host=0.0.0.0"]}, "server_args: remove host"),
        ({"server_args": ["--tensor_parallel_size", "2"]}, "Set gpus"),
        ({"server_args": ["--dtype float16"]}, "each word on its own"),
        ({"base_url": "http://127.0.0.1:9/v1"}, "command is for servers that the job starts"),
        ({"base_url": []}, "base_url: expected from 1 to"),
        ({"base_url": ["http://127.0.0.1:9/v1", 9]}, "base_url: expected an address"),
    ],
)
def test_bad_settings_are_refused_before_anything_starts(make, vllm, settings, message):
    with pytest.raises(SetupError, match=message):
        make(vllm.judge(**settings), **SMALL).run()
    assert vllm.starts == []


def test_only_what_can_change_a_grade_renames_the_checkpoint(make, simulator, vllm):
    folder = make(judge_on(simulator, "vllm", revision=COMMIT), **SMALL)
    folder.run()

    def to_buy(**settings):
        folder.settings["judges"] = {"main": vllm.judge(**settings)}
        return folder.save().study.plan().calls

    assert to_buy(gpus=2, replicas=3, server_args=["--max-model-len=99", "--enforce-eager"]) == 0
    assert to_buy(quantization="fp8") == to_buy(revision="f" * 40) == len(folder.pairs)
    assert to_buy(server_args=["--kv-cache-dtype", "fp8"]) == len(folder.pairs)


def test_the_judges_in_the_docs_can_be_planned(make):
    folder, shown = make(**SMALL), "".join(blocks("self-hosted.md", "toml"))
    folder.file.write_text(folder.file.read_text() + shown)
    plans = [folder.study.plan(judge=name) for name in re.findall(r"\[judges\.(\w+)]", shown)]
    assert [(plan.calls, plan.estimate_usd) for plan in plans] == [(len(folder.pairs), 0)] * 3


def test_listed_servers_take_over_from_one_that_fails_and_may_start_late(make, simulator):
    (port,) = free_ports(1)
    late = Simulator(port=port)
    held = HeldCalls(simulator, after=1)  # so that it leaves work for the other two

    def fail_after_30_calls(call):
        failing.healthy = len(failing.calls) <= 30
        return None if failing.healthy else "500"

    with Simulator() as failing, ThreadPoolExecutor() as thread:
        failing.fault = fail_after_30_calls
        servers = (simulator, failing, late)
        urls = [server.url("vllm") for server in servers]
        folder = make(judge_on(simulator, "vllm", base_url=urls))
        running = thread.submit(folder.run)
        wait_until(lambda: not failing.healthy)
        with late:
            wait_until(lambda: late.billed)
            held.release()
            assert running.result().exit_status == 0
    assert folder.grades() == folder.expected_grades(simulator)
    assert len(failing.billed) == 30
    assert sum(len(server.billed) for server in servers) == len(folder.pairs)
