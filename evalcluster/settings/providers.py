"""The providers, as data."""

from dataclasses import dataclass
from enum import Enum

_SERVED = frozenset(
    {
        *("model", "base_url", "api_key_env", "revision", "snapshot", "price", "retires", "mode"),
        *("window", "reasoning", "temperature", "reasoning_effort", "max_tokens"),
        *("requests_per_minute", "tokens_per_minute"),
    }
)
MANAGED_KEYS = {"command", "server_args", "gpus", "replicas", "start_minutes"}
SERVER_KEYS = MANAGED_KEYS | {"revision", "quantization"}  # with the model, what a replica is


class JudgeKind(Enum):
    """Where a judge's grades come from. This decides what its checkpoint covers."""

    HOSTED = "hosted"  # a language model on someone else's service: priced, pinned by its replies
    SELF_HOSTED = "self-hosted"  # a language model on the user's own servers
    CROSS_ENCODER = "cross-encoder"  # a reranker that runs inside the worker, with no prompt
    LABELS = "labels"  # a file of grades


@dataclass(frozen=True)
class Provider:
    kind: JudgeKind
    takes: frozenset[str]  # the keys of its [judges.NAME] table
    needs: tuple[str, ...] = ("model",)
    adapter: str = ""  # in `judges`; named, since the libraries behind it take seconds to load
    key_variable: str | None = None
    sdk_finds_credentials: bool = False  # besides the key, such as a token or a profile
    quota_counts_max_tokens: bool = False  # a call counts as its prompt or max_tokens, if larger
    has_batches: bool = False  # a service in `judges/batch_services.py`
    calls_per_minute: int = 500  # for a first estimate of time


PROVIDERS = {
    "openai": Provider(
        JudgeKind.HOSTED,
        _SERVED | {"api_version"},
        adapter="chat_completions.ChatAdapter",
        key_variable="OPENAI_API_KEY",
        quota_counts_max_tokens=True,
        has_batches=True,
    ),
    "anthropic": Provider(
        JudgeKind.HOSTED,
        _SERVED,
        adapter="anthropic_messages.MessagesAdapter",
        key_variable="ANTHROPIC_API_KEY",
        sdk_finds_credentials=True,
        has_batches=True,
    ),
    "vllm": Provider(
        JudgeKind.SELF_HOSTED,
        _SERVED | SERVER_KEYS,
        adapter="chat_completions.ChatAdapter",
        calls_per_minute=1_200,
    ),
    "local": Provider(
        JudgeKind.CROSS_ENCODER,
        frozenset({"model", "revision", "window", "cuts"}),
        needs=(),
        adapter="cross_encoder.CrossEncoderAdapter",
        calls_per_minute=2_000,
    ),
    "labels": Provider(JudgeKind.LABELS, frozenset({"path", "missing"}), needs=("path",)),
}
