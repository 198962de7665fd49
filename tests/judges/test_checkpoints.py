"""The names of checkpoints and the keys of pins, which users' stores depend on.

A changed name here orphans every pool that users have paid for. Never update one.
"""

import pytest

from tests.support.judges import TEN_PAIRS, judge_from
from tests.support.studies import judge_on


@pytest.mark.parametrize(
    ("provider", "settings", "temperature", "checkpoint"),
    [
        ("openai", {}, 0, "gpt-4.1-2025-04-14-aa74660e51a3"),
        ("openai", {"rubric": "four-level"}, 0, "gpt-4.1-2025-04-14-cefc28da67f3"),
        ("openai", {"model": "gpt-6-luna"}, 0, "gpt-6-luna-d54473550208"),
        (
            "openai",
            {"model": "gpt-6-luna", "reasoning_effort": "high"},
            None,
            "gpt-6-luna-01befd52bb8e",
        ),
        ("openai", {"model": "gpt-6.1-terra"}, 0, "gpt-6.1-terra-2c24e49762e7"),
        ("openai", {"model": "gpt-6-astra"}, None, "gpt-6-astra-39c695a5b400"),
        ("anthropic", {}, 0, "claude-sonnet-4-6-dbe20e6d9b9c"),
        ("anthropic", {"model": "claude-haiku-4-5"}, 0, "claude-haiku-4-5-20251001-a750c4da12bf"),
        ("anthropic", {"model": "claude-haiku-5-5"}, None, "claude-haiku-5-5-e33abaf52bfe"),
        ("anthropic", {"model": "claude-sonnet-5"}, None, "claude-sonnet-5-4af9a28aa98c"),
        ("anthropic", {"model": "claude-sonnet-5-5"}, None, "claude-sonnet-5-5-b5f1a7e4990f"),
        ("vllm", {}, 0, "open-8b-557b99554695"),
        ("vllm", {"revision": "def456"}, 0, "open-8b-eb9cf42d50b2"),
        ("vllm", {"model": "7B/x:Y=z"}, 0, "x-y-z-988dc852e722"),
    ],
)
def test_each_model_works_under_its_checkpoint(
    make, simulator, provider, settings, temperature, checkpoint
):
    folder = make(judge_on(simulator, provider, **settings), **TEN_PAIRS)
    result = folder.run()
    top_grade = 3 if settings.get("rubric") == "four-level" else 2
    assert folder.grades() == folder.expected_grades(simulator, top_grade)
    assert len(simulator.calls) == len(folder.pairs)
    assert {call.body.get("temperature") for call in simulator.calls} == {temperature}
    assert result.checkpoint == checkpoint


def test_the_cross_encoders_checkpoint():
    judge = judge_from(
        {"provider": "local", "revision": "233902d25c440f23af6f7d6e94d2946bac0bee0a"}
    )
    assert judge.checkpoint.name == "ms-marco-minilm-l6-v2-19637bb4dd91"


def test_a_vllm_server_that_the_job_starts_has_another_pin_than_a_running_one():
    table = {"provider": "vllm", "model": "org/open-8b", "revision": "main"}
    running = judge_from(table | {"base_url": "http://gpu.invalid/v1"})
    assert judge_from(table).pin_key == ["vllm replica", "org/open-8b", "main", None]
    assert running.pin_key == ["vllm", "org/open-8b", "main", None]
