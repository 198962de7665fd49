"""A provider is one entry in PROVIDERS and at most one adapter, and all else follows from those."""

from dataclasses import replace
from pkgutil import resolve_name

import pytest

from evalcluster import SetupError
from evalcluster.judges.adapters import connect
from evalcluster.judges.providers.batch_services import BatchService
from evalcluster.judges.providers.vllm_chat import VllmChatAdapter
from evalcluster.settings import JudgeSettings
from evalcluster.settings.providers import MANAGED_KEYS, PROVIDERS, JudgeKind
from tests.simulator import KEY
from tests.support.judges import TEN_PAIRS, judge_from
from tests.support.toy_providers import TOY_PROVIDERS, ToyCloudAdapter

ALL_PROVIDERS = PROVIDERS | TOY_PROVIDERS
UNUSED_URL = "http://toy.invalid/v1"  # for judges that make no call


@pytest.fixture(autouse=True)
def _add_toy_providers(monkeypatch):
    for name, provider in TOY_PROVIDERS.items():
        monkeypatch.setitem(PROVIDERS, name, provider)


@pytest.fixture
def toy_tables(simulator, monkeypatch):
    """A [judges.NAME] table for each toy provider, both served by the simulator.

    The simulator's OpenAI route rejects any field that is not in the standard protocol.
    """
    url = simulator.url("openai")
    monkeypatch.setattr(ToyCloudAdapter, "address", url)
    monkeypatch.setenv("TOY_API_KEY", KEY)
    cloud = {"price": {"input": 1, "output": 4}}
    server = {"base_url": url, "revision": "abc123", "api_key_env": "TOY_API_KEY"}
    return {
        "toy-cloud": {"provider": "toy-cloud", "model": "house-model"} | cloud,
        "toy-server": {"provider": "toy-server", "model": "house-model"} | server,
    }


def smallest_table(name):
    """Returns a [judges.NAME] table with only the keys that the provider requires."""
    values = {"model": "house-model", "base_url": UNUSED_URL, "revision": "abc", "path": "qrels"}
    return {"provider": name} | {key: values[key] for key in PROVIDERS[name].required_keys}


def write_rubric(folder, instructions):
    (folder / "rubric.toml").write_text(
        f'instructions = "{instructions}"\ngrades = ["a", "b", "c"]'
    )


@pytest.mark.parametrize("name", TOY_PROVIDERS)
def test_a_toy_provider_judges_and_a_new_prompt_is_judged_anew(make, simulator, toy_tables, name):
    folder = make(toy_tables[name] | {"rubric": "rubric.toml"}, **TEN_PAIRS)
    write_rubric(folder.path, "Is it relevant?")
    first = folder.run()
    assert folder.grades() == folder.expected_grades(simulator)
    assert first.calls == len(folder.pairs)
    assert (first.cost_usd > 0) == (name == "toy-cloud")
    assert folder.run().calls == 0

    write_rubric(folder.path, "Is it binding?")
    second = folder.run(yes=True)
    assert second.checkpoint != first.checkpoint
    assert second.calls == len(folder.pairs)
    assert "Is it binding?" in simulator.calls[-1].prompt


def test_a_toy_provider_uses_the_batch_service_that_its_entry_names(make, simulator, toy_tables):
    folder = make(toy_tables["toy-cloud"] | {"mode": "batch"}, **TEN_PAIRS)
    folder.run()
    assert folder.grades() == folder.expected_grades(simulator)
    assert any(call.batch for call in simulator.calls)


@pytest.mark.parametrize("effort", [None, "none"])
def test_a_self_hosted_provider_is_sent_no_field_of_vllms(toy_tables, effort):
    table = toy_tables["toy-server"] | {"reasoning": False}
    if effort:
        table["reasoning_effort"] = effort
    body = connect(judge_from(table)).request("a pair")
    assert "chat_template_kwargs" not in body
    assert (body.get("reasoning_effort"), body["top_logprobs"]) == (effort, 5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"base_url": None}, "toy-server needs base_url"),
        ({"revision": None}, "toy-server needs revision"),
        ({"base_url": [UNUSED_URL, f"{UNUSED_URL}/2"]}, "only the provider vllm takes several"),
        ({"command": "vllm"}, "toy-server does not take command"),
        ({"gpus": 2}, "toy-server does not take gpus"),
        ({"mode": "batch"}, "toy-server has no batch service"),
    ],
)
def test_the_job_neither_starts_nor_watches_a_self_hosted_providers_servers(changes, message):
    table = smallest_table("toy-server") | changes
    with pytest.raises(SetupError, match=message):
        judge_from({key: value for key, value in table.items() if value is not None})


def test_an_entry_of_the_wrong_kind_cannot_send_a_prompt(monkeypatch):
    mistaken = replace(PROVIDERS["toy-server"], kind=JudgeKind.CROSS_ENCODER)
    monkeypatch.setitem(PROVIDERS, "toy-server", mistaken)
    with pytest.raises(TypeError, match="Correct the kind of the provider toy-server"):
        connect(judge_from({"provider": "toy-server"}))


@pytest.mark.parametrize("name", ALL_PROVIDERS)
def test_the_checkpoint_covers_the_prompt_for_every_language_model(tmp_path, name):
    def checkpoint(instructions):
        write_rubric(tmp_path, instructions)
        return judge_from(smallest_table(name) | {"rubric": "rubric.toml"}, tmp_path).checkpoint

    has_prompt = PROVIDERS[name].kind in (JudgeKind.HOSTED, JudgeKind.SELF_HOSTED)
    first, second = checkpoint("Is it relevant?"), checkpoint("Is it binding?")
    assert (first.name != second.name) == has_prompt
    assert ("cuts" in first.definition) != has_prompt


@pytest.mark.parametrize("name", ALL_PROVIDERS)
def test_every_entry_is_consistent(name):
    provider = PROVIDERS[name]
    assert name == name.lower()
    assert set(provider.required_keys) <= provider.allowed_keys <= set(JudgeSettings.model_fields)
    assert (provider.adapter is None) == (provider.kind is JudgeKind.LABELS)
    assert judge_from(smallest_table(name)).is_managed == provider.uses_vllm
    assert bool(provider.allowed_keys & MANAGED_KEYS) == provider.uses_vllm
    if provider.uses_vllm:
        assert provider.kind is JudgeKind.SELF_HOSTED
    if provider.kind.is_llm:  # a cross-encoder's adapter would import torch, which takes seconds
        assert issubclass(resolve_name(provider.adapter), VllmChatAdapter) == provider.uses_vllm
    if provider.has_batches:
        assert issubclass(resolve_name(provider.batch_service), BatchService)


def test_each_hosted_provider_has_an_adapter_of_its_own():
    """The adapter knows the address, so a shared one would send a key and text to another firm."""
    adapters = [entry.adapter for entry in PROVIDERS.values() if entry.kind is JudgeKind.HOSTED]
    assert len(adapters) == len(set(adapters))
