"""Where a judge's key comes from, and which servers get it."""

import json

import pytest

from evalcluster import SetupError
from tests.simulator import KEY
from tests.support.judges import ONE_PAIR
from tests.support.studies import judge_on

# What the SDKs would read from the environment by themselves.
SDK_CREDENTIAL_VARIABLES = [
    "OPENAI_API_KEY",
    "OPENAI_ADMIN_KEY",
    "OPENAI_ORG_ID",
    "OPENAI_PROJECT_ID",
    "AZURE_OPENAI_API_KEY",
    "AZURE_OPENAI_AD_TOKEN",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
]


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_without_a_base_url_the_sdks_usual_variables_apply(make, simulator, monkeypatch, provider):
    model = judge_on(simulator, provider)["model"]
    folder = make({"provider": provider, "model": model}, **ONE_PAIR)
    monkeypatch.setenv(f"{provider.upper()}_BASE_URL", simulator.url(provider))
    monkeypatch.setenv("HOME", str(folder.path))
    with pytest.raises(SetupError, match=f"{provider.upper()}_API_KEY is not set"):
        folder.run()
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY + "\n")
    assert folder.run().pool.judged == 1


@pytest.mark.parametrize("study_names_a_key", [True, False])
@pytest.mark.parametrize("provider", ["openai", "anthropic", "vllm", "azure"])
def test_a_base_url_gets_only_the_key_that_the_study_names(
    make, simulator, monkeypatch, provider, study_names_a_key
):
    for name in SDK_CREDENTIAL_VARIABLES:
        monkeypatch.setenv(name, "ambient-secret")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Gateway: ambient-secret\nauthorization: ambient-secret")
    if provider == "azure":
        judge = judge_on(simulator, base_url=simulator.url("azure"), api_version="1")
    else:
        judge = judge_on(simulator, provider, api_key_env="JUDGE_KEY")
    if not study_names_a_key:
        del judge["api_key_env"]
    simulator.needs_key = False
    make(judge, **ONE_PAIR).run()
    headers = json.dumps(simulator.calls[0].headers)
    assert "ambient-secret" not in headers
    assert (KEY in headers) == study_names_a_key
