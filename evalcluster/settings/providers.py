"""The table of providers: everything that differs between them, as data.

Code never compares a provider's name. It reads the provider's `kind` or another field of its
entry, so a new provider is one entry in `PROVIDERS` and at most one adapter.
"""

from dataclasses import dataclass
from enum import Enum


class JudgeKind(Enum):
    """Where a judge's grades come from. This decides its settings and its checkpoint."""

    # A language model on someone else's service. It has a price, and its replies name the model.
    HOSTED = "hosted"
    SELF_HOSTED = "self-hosted"  # a language model on the user's own servers
    CROSS_ENCODER = "cross-encoder"  # a reranker that runs inside the worker, with no prompt
    LABELS = "labels"  # a file of grades

    @property
    def is_llm(self) -> bool:
        """Whether judges of this kind are sent a prompt, which their checkpoint must cover."""
        return self not in (JudgeKind.CROSS_ENCODER, JudgeKind.LABELS)


# The settings that apply only to vLLM servers that the job starts.
MANAGED_KEYS = {"command", "server_args", "gpus", "replicas", "start_minutes"}
# Two judges can share such a server if they agree on the model and on these settings.
SERVER_KEYS = MANAGED_KEYS | {"revision", "quantization"}

_COMMON_KEYS = {"provider", "rubric", "relevant_from"}
_LLM_KEYS = {
    *("model", "base_url", "api_key_env", "revision", "snapshot", "price", "retires", "mode"),
    *("window", "reasoning", "temperature", "reasoning_effort", "max_tokens"),
    *("requests_per_minute", "tokens_per_minute"),
}
_KEYS_BY_KIND = {
    JudgeKind.HOSTED: _LLM_KEYS,
    JudgeKind.SELF_HOSTED: _LLM_KEYS | {"quantization"},
    JudgeKind.CROSS_ENCODER: {"model", "revision", "window", "cuts"},
    JudgeKind.LABELS: {"path", "missing"},
}
_REQUIRED_KEYS_BY_KIND = {
    JudgeKind.HOSTED: ("model",),
    # A server reports its model's name but not its weights, so the study must state them.
    JudgeKind.SELF_HOSTED: ("model", "base_url", "revision"),
    JudgeKind.CROSS_ENCODER: (),
    JudgeKind.LABELS: ("path",),
}


@dataclass(frozen=True, kw_only=True)
class Provider:
    """One entry of `PROVIDERS`.

    Classes are given by name, as "module:Class", because their libraries take seconds to import.
    """

    kind: JudgeKind
    # The class that makes its calls (see `judges/adapters.py`). Only labels have none.
    adapter: str | None
    # The `BatchService` subclass that serves `mode = "batch"`, if the provider has such a service.
    batch_service: str | None = None
    # The keys that its [judges.NAME] table may have, besides those of its kind.
    extra_keys: tuple[str, ...] = ()
    # The environment variable that holds its API key, when the study gives no base_url.
    key_variable: str | None = None
    # Whether its SDK can find other credentials than that key, such as a token or a profile.
    sdk_finds_credentials: bool = False
    # Whether its token quota counts a call as the larger of the prompt and max_tokens.
    quota_counts_max_tokens: bool = False
    # Whether its servers are vLLM. If so, the job starts `vllm serve` when the study gives no
    # base_url, base_url may list several servers, and thinking is off by default.
    uses_vllm: bool = False
    # The speed that an estimate assumes until one has been measured.
    calls_per_minute: int = 500

    @property
    def has_batches(self) -> bool:
        return self.batch_service is not None

    @property
    def allowed_keys(self) -> set[str]:
        """The keys that its [judges.NAME] table may have."""
        keys = _COMMON_KEYS | _KEYS_BY_KIND[self.kind] | set(self.extra_keys)
        return keys | MANAGED_KEYS if self.uses_vllm else keys

    @property
    def required_keys(self) -> tuple[str, ...]:
        """The keys that its [judges.NAME] table must have."""
        if self.uses_vllm:
            return ("model",)  # the job can start the server, and then it knows the weights
        return _REQUIRED_KEYS_BY_KIND[self.kind]


PROVIDERS = {
    "openai": Provider(
        kind=JudgeKind.HOSTED,
        adapter="evalcluster.judges.providers.chat_completions:ChatAdapter",
        batch_service="evalcluster.judges.providers.openai_batches:OpenAIBatches",
        extra_keys=("api_version",),
        key_variable="OPENAI_API_KEY",
        quota_counts_max_tokens=True,
    ),
    "anthropic": Provider(
        kind=JudgeKind.HOSTED,
        adapter="evalcluster.judges.providers.anthropic_messages:MessagesAdapter",
        batch_service="evalcluster.judges.providers.anthropic_batches:AnthropicBatches",
        key_variable="ANTHROPIC_API_KEY",
        sdk_finds_credentials=True,
    ),
    "vllm": Provider(
        kind=JudgeKind.SELF_HOSTED,
        adapter="evalcluster.judges.providers.vllm_chat:VllmChatAdapter",
        uses_vllm=True,
        calls_per_minute=1_200,
    ),
    "local": Provider(
        kind=JudgeKind.CROSS_ENCODER,
        adapter="evalcluster.judges.providers.cross_encoder:CrossEncoderAdapter",
        calls_per_minute=2_000,
    ),
    "labels": Provider(kind=JudgeKind.LABELS, adapter=None),
}
