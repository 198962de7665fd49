"""`[judges.NAME]`: a judge's provider, model and rubric, and how to call it."""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from evalcluster.settings.providers import MANAGED_KEYS, PROVIDERS, JudgeKind, Provider
from evalcluster.settings.server_args import check_server_args
from evalcluster.settings.validation import Amount, Count, SettingsTable, Text, Texts

_MAX_SERVERS = 1024
_VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*")
# A long run of letters and digits, not all in capitals, is more likely a key than a name.
_LOOKS_LIKE_A_KEY = re.compile(r"(?=\w*[a-z])[^\W_]{24}")


class PriceSettings(SettingsTable):
    """A price that the study states, in US dollars for a million tokens."""

    input: Amount
    output: Amount
    cached_input: Amount | None = None


class JudgeSettings(SettingsTable):
    """The settings of one judge. Its provider's entry says which of them it may and must have."""

    provider: str  # a key of PROVIDERS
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
    server_args: Annotated[list[Text], AfterValidator(check_server_args)] = []
    gpus: Annotated[int, Field(ge=0, le=1024)] = 1
    replicas: Annotated[int, Field(ge=1, le=_MAX_SERVERS)] | None = None
    start_minutes: Annotated[float, Field(gt=0, le=24 * 60)] = 30
    cuts: list[float] | None = None
    path: Text | None = None
    missing: Annotated[int, Field(ge=0)] | None = None

    @property
    def provider_spec(self) -> Provider:
        """The entry of this judge's provider in `PROVIDERS`."""
        return PROVIDERS[self.provider]

    @property
    def kind(self) -> JudgeKind:
        return self.provider_spec.kind

    @property
    def is_managed(self) -> bool:
        """Whether the job starts this judge's vLLM servers itself."""
        return self.provider_spec.uses_vllm and not self.base_url

    @field_validator("provider", mode="before")
    @classmethod
    def _check_provider(cls, name: Any) -> str:
        """Returns the provider's name in lower case, if `PROVIDERS` has it."""
        if isinstance(name, str) and name.lower() in PROVIDERS:
            return name.lower()
        *others, last = map(repr, PROVIDERS)
        raise ValueError(f"Input should be {', '.join(others)} or {last}")

    @field_validator("mode", "reasoning_effort", mode="before")
    @classmethod
    def _lower_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @field_validator("base_url", mode="before")
    @classmethod
    def _check_base_url(cls, value: Any) -> str | list[str]:
        """Returns the distinct addresses: a list if there are several, and otherwise a string."""
        listed = value if isinstance(value, list) else [value]
        urls = list(dict.fromkeys(map(_check_url, listed)))
        if not 1 <= len(urls) <= _MAX_SERVERS:
            raise ValueError(f"expected from 1 to {_MAX_SERVERS} addresses.")
        return urls if len(urls) > 1 else urls[0]

    @field_validator("api_key_env")
    @classmethod
    def _check_variable_name(cls, name: str) -> str:
        """Refuses a key that was pasted in place of its variable's name."""
        if not _VARIABLE_NAME.fullmatch(name) or _LOOKS_LIKE_A_KEY.search(name):
            raise ValueError("expected the name of an environment variable, never the key itself.")
        return name

    @model_validator(mode="after")
    def _check_against_provider(self) -> Self:
        """Refuses settings that the provider cannot use, and asks for those that it needs."""
        provider = self.provider_spec
        if unsupported := self.model_fields_set - provider.allowed_keys:
            raise ValueError(
                f"the provider {self.provider} does not take {min(unsupported)}. Remove it."
            )
        for key in provider.required_keys:
            if key not in self.model_fields_set:
                raise ValueError(f"the provider {self.provider} needs {key}.")
        if self.mode == "batch" and not provider.has_batches:
            raise ValueError(f"the provider {self.provider} has no batch service. Remove mode.")
        if self.is_managed:
            self._check_managed_vllm()
        elif provider.uses_vllm:
            self._check_running_vllm()
        elif isinstance(self.base_url, list):
            raise ValueError("only the provider vllm takes several addresses in base_url.")
        if self.api_version and not self.base_url:
            raise ValueError("api_version needs base_url, the address of your Azure resource.")
        return self

    def _check_managed_vllm(self) -> None:
        """Checks the settings of vLLM servers that the job starts."""
        if misplaced := self.model_fields_set & {"api_key_env", "snapshot"}:
            raise ValueError(f"{min(misplaced)} is for a running server. Give its base_url.")

    def _check_running_vllm(self) -> None:
        """Checks the settings of vLLM servers that already run at `base_url`."""
        if misplaced := self.model_fields_set & MANAGED_KEYS:
            raise ValueError(
                f"{min(misplaced)} is for servers that the job starts. Remove it, or base_url."
            )
        if not self.revision:
            raise ValueError(
                "a base_url needs revision, such as the weights' commit: a vLLM server does not "
                "report its weights."
            )


def _check_url(url: Any) -> str:
    """Returns `url` if it is an HTTP address with no password or query, which could be secret."""
    parts = urlsplit(url if isinstance(url, str) else "")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("expected an address such as http://localhost:8000/v1.")
    if "@" in parts.netloc or parts.query:
        raise ValueError(
            "an address cannot hold a password or a query. Name the key's variable in "
            "api_key_env, and give Azure's version as api_version."
        )
    return str(url)
