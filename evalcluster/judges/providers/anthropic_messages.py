"""The adapter for Anthropic's Messages API."""

from typing import Any, ClassVar

import anthropic

from evalcluster.errors import SetupError
from evalcluster.judges.judge import Judge
from evalcluster.judges.keys import missing_key_error, read_key
from evalcluster.judges.prices import Usage
from evalcluster.judges.providers.http import (
    HttpAdapter,
    client_options,
    omit_environment_headers,
)
from evalcluster.judges.providers.http_errors import context_failure, cut_off_failure
from evalcluster.judges.replies import Reply, failed, read_grade


class MessagesAdapter(HttpAdapter):
    """Calls Anthropic, or a gateway that speaks its protocol, through Anthropic's SDK."""

    sdk = anthropic
    path = "/v1/messages"
    models_path = "/v1/models"
    retirement_key = "retires_at"
    limit_headers: ClassVar = {
        "anthropic-ratelimit-requests-limit": "requests",
        "anthropic-ratelimit-input-tokens-limit": "input_tokens",
        "anthropic-ratelimit-output-tokens-limit": "output_tokens",
    }

    def __init__(self, judge: Judge) -> None:
        base_url = judge.base_url
        key = read_key(judge)
        self._headers: dict[str, Any] = {}
        if base_url:
            base_url = base_url.rstrip("/").removesuffix("/v1")
            self._headers = omit_environment_headers(anthropic, "ANTHROPIC_CUSTOM_HEADERS")
            self._headers["Authorization"] = f"Bearer {key}" if key else anthropic.Omit()
        # Given any key, even a placeholder, the SDK looks for no other credentials.
        placeholder = "none" if base_url else None
        try:
            client = anthropic.AsyncAnthropic(
                api_key=key or placeholder,
                base_url=base_url,
                open_telemetry=False,
                **client_options(anthropic),
            )
        except anthropic.AnthropicError as error:
            raise SetupError(f"The judge {judge.name} has no usable credentials: {error}") from None
        if not (client.api_key or client.auth_token or client.credentials):
            raise missing_key_error(judge)
        super().__init__(judge, client, secrets=[key, client.auth_token])

    def headers(self) -> dict[str, Any]:
        if self.judge.decoding.temperature is None:
            return self._headers
        # Later versions of the API reject a temperature on every model.
        return self._headers | {"anthropic-version": "2023-06-01"}

    def request(self, prompt: str) -> dict[str, Any]:
        judge = self.judge
        decoding = judge.decoding
        body: dict[str, Any] = {
            "model": judge.model,
            "system": judge.system_prompt,
            "messages": [{"role": "user", "content": prompt}],
            "output_config": {"format": {"type": "json_schema", "schema": judge.reply_schema}},
            "max_tokens": judge.max_tokens,
        }
        if decoding.temperature is not None:
            body["temperature"] = decoding.temperature
        if decoding.effort == "none":
            body["thinking"] = {"type": "disabled"}
        elif decoding.effort:
            body["output_config"]["effort"] = decoding.effort
        return body

    def read_content(self, body: Any) -> Reply:
        match body.get("stop_reason"):
            case "max_tokens":
                return cut_off_failure(self.judge)
            case "model_context_window_exceeded":
                return context_failure(self.judge)
            case "refusal":
                return failed("refusal", "The model declined to grade this pair.")
            case "schema_enforcement_failed":
                return failed("malformed", "The provider could not hold the reply to the schema.")
        # Blocks of thinking may come before the text.
        text = "".join(block["text"] for block in body["content"] or [] if block["type"] == "text")
        return read_grade(text, self.judge.rubric.top_grade)

    def read_usage(self, usage: Any) -> Usage:
        cache_read = int(usage.get("cache_read_input_tokens") or 0)
        cache_written = int(usage.get("cache_creation_input_tokens") or 0)
        # Anthropic leaves the cached tokens out of input_tokens.
        all_input = int(usage["input_tokens"]) + cache_read + cache_written
        return Usage(all_input, int(usage["output_tokens"]), cache_read, cache_written)
