"""The providers, as data."""

from dataclasses import dataclass

_SERVED = frozenset(
    {
        *("model", "base_url", "api_key_env", "revision", "snapshot", "price", "retires", "mode"),
        *("window", "reasoning", "temperature", "reasoning_effort", "max_tokens"),
        *("requests_per_minute", "tokens_per_minute"),
    }
)
MANAGED_KEYS = {"command", "server_args", "gpus", "replicas", "start_minutes"}
SERVER_KEYS = MANAGED_KEYS | {"revision", "quantization"}  # with the model, what a replica is


@dataclass(frozen=True)
class Provider:
    takes: frozenset[str]  # the keys of its [judges.NAME] table
    needs: tuple[str, ...] = ("model",)
    adapter: str = ""  # in `judges`; named, since the libraries behind it take seconds to load
    key_variable: str | None = None
    is_hosted: bool = False  # someone else's service: priced, and pinned by its replies
    has_batches: bool = False  # a service in `judges/batch_services.py`
    calls_per_minute: int = 500  # for a first estimate of time


PROVIDERS = {
    "openai": Provider(
        _SERVED | {"api_version"},
        adapter="chat.ChatAdapter",
        key_variable="OPENAI_API_KEY",
        is_hosted=True,
        has_batches=True,
    ),
    "anthropic": Provider(
        _SERVED,
        adapter="messages.MessagesAdapter",
        key_variable="ANTHROPIC_API_KEY",
        is_hosted=True,
        has_batches=True,
    ),
    "vllm": Provider(_SERVED | SERVER_KEYS, adapter="chat.ChatAdapter", calls_per_minute=1_200),
    "local": Provider(
        frozenset({"model", "revision", "window", "cuts"}),
        needs=(),
        adapter="cross_encoder.CrossEncoderAdapter",
        calls_per_minute=2_000,
    ),
    "labels": Provider(frozenset({"path", "missing"}), needs=("path",)),
}
