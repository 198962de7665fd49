"""The [judges.NAME] tables."""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    field_validator,
    model_validator,
)

from evalcluster.settings.providers import MANAGED_KEYS, PROVIDERS, JudgeKind, Provider
from evalcluster.settings.server_args import checked
from evalcluster.settings.validation import Amount, Count, SettingsTable, Text, Texts


class PriceSettings(SettingsTable):
    """US dollars for a million tokens."""

    input: Amount
    output: Amount
    cached_input: Amount | None = None


MOST_SERVERS = 1024


class JudgeSettings(SettingsTable):
    provider: Literal[*PROVIDERS]  # type: ignore[valid-type]
    model: Text = "cross-encoder/ms-marco-MiniLM-L6-v2"
    rubric: Text = "three-level"
    relevant_from: Count | None = None
    revision: Text | None = None
    snapshot: Text | None = None
    base_url: Text | list[Text] | None = None
    api_key_env: Text | None = None
    retires: date | None = None
    api_version: Text | None = None
    price: PriceSettings | None = None
    mode: Literal["online", "batch"] = "online"
    requests_per_minute: Count | None = None
    tokens_per_minute: Count | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    reasoning: bool = True
    reasoning_effort: Text | None = None
    max_tokens: Count | None = None
    window: Annotated[int, Field(ge=32, le=64_000)] | None = None
    quantization: Text | None = None
    command: Annotated[Texts, Field(min_length=1)] | None = None
    server_args: Annotated[list[Text], AfterValidator(checked)] = []
    gpus: Annotated[int, Field(ge=0, le=1024)] = 1
    replicas: Annotated[int, Field(ge=1, le=MOST_SERVERS)] | None = None
    start_minutes: Annotated[float, Field(gt=0, le=24 * 60)] = 30
    cuts: list[float] | None = None
    path: Text | None = None
    missing: Annotated[int, Field(ge=0)] | None = None

    @property
    def provider_spec(self) -> Provider:
        """What its provider is like."""
        return PROVIDERS[self.provider]

    @property
    def kind(self) -> JudgeKind:
        return self.provider_spec.kind

    @field_validator("provider", "mode", "reasoning_effort", mode="before")
    @classmethod
    def _any_case(cls, word: Any) -> Any:
        return word.lower() if isinstance(word, str) else word

    @field_validator("base_url", mode="before")
    @classmethod
    def _plain_addresses(cls, given: Any) -> str | list[str]:
        urls = list(dict.fromkeys(map(_plain, given if isinstance(given, list) else [given])))
        if not 1 <= len(urls) <= MOST_SERVERS:
            raise ValueError(f"expected from 1 to {MOST_SERVERS} addresses.")
        return urls if len(urls) > 1 else urls[0]

    @field_validator("api_key_env")
    @classmethod
    def _not_a_key(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z_]\w*", name) or re.search(r"(?=\w*[a-z])[^\W_]{24}", name):
            raise ValueError("expected the name of an environment variable, never the key itself.")
        return name

    @model_validator(mode="after")
    def _fits_provider(self) -> Self:
        takes, needs = self.provider_spec.takes, self.provider_spec.needs
        for key in sorted(self.model_fields_set - takes - {"provider", "rubric", "relevant_from"}):
            raise ValueError(f"the provider {self.provider} does not take {key}. Remove it.")
        for key in needs:
            if key not in self.model_fields_set:
                raise ValueError(f"the provider {self.provider} needs {key}.")
        if self.mode == "batch" and not self.provider_spec.has_batches:
            raise ValueError(f"the provider {self.provider} has no batch service. Remove mode.")
        if self.provider == "vllm":
            self._fits_vllm()
        elif isinstance(self.base_url, list):
            raise ValueError("only the provider vllm takes several addresses in base_url.")
        if self.api_version and not self.base_url:
            raise ValueError("api_version needs base_url, the address of your Azure resource.")
        return self

    def _fits_vllm(self) -> None:
        if not self.base_url:
            for key in sorted(self.model_fields_set & {"api_key_env", "snapshot"}):
                raise ValueError(f"{key} is for a running server. Give its base_url.")
            return
        for key in sorted(self.model_fields_set & MANAGED_KEYS):
            raise ValueError(f"{key} is for servers that the job starts. Remove it, or base_url.")
        if not self.revision:
            raise ValueError(
                "a base_url needs revision, such as the weights' commit: a vLLM server does not "
                "report its weights."
            )


def _plain(url: Any) -> str:
    parts = urlsplit(url if isinstance(url, str) else "")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("expected an address such as http://localhost:8000/v1.")
    if "@" in parts.netloc or parts.query:
        raise ValueError(
            "an address cannot hold a password or a query. Name the key's variable in "
            "api_key_env, and give Azure's version as api_version."
        )
    return str(url)
