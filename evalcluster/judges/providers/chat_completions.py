"""The adapter for Chat Completions, the protocol of OpenAI, Azure, gateways and most servers."""

from collections.abc import Mapping
from typing import Any, ClassVar

import openai

from evalcluster.judges import models
from evalcluster.judges.judge import Judge
from evalcluster.judges.keys import read_key
from evalcluster.judges.prices import Usage
from evalcluster.judges.providers.http import (
    HttpAdapter,
    client_options,
    omit_environment_headers,
)
from evalcluster.judges.providers.http_errors import cut_off_failure
from evalcluster.judges.replies import Fault, Reply, failed, read_grade, read_probabilities


class ChatAdapter(HttpAdapter):
    """Calls a Chat Completions server through OpenAI's SDK.

    With no address it calls OpenAI, so another hosted provider needs a subclass that gives its own.
    """

    sdk = openai
    path = "/chat/completions"
    models_path = "/models"
    retirement_key = "shutdown_date"
    limit_headers: ClassVar = {
        "x-ratelimit-limit-requests": "requests",
        "x-ratelimit-limit-tokens": "tokens",
        "x-ratelimit-limit-project-tokens": "tokens",
    }

    def __init__(self, judge: Judge, address: str | None = None, key: str | None = None) -> None:
        """`address` and `key` replace the judge's `base_url` and its key from the environment."""
        address = address or judge.base_url
        key = key or read_key(judge)
        azure_version = judge.settings.api_version
        # A server that the job started is on this machine, where a proxy could not reach it.
        options = client_options(openai, use_proxy=not judge.is_managed)
        options["api_key"] = key or "none"  # given none, the SDK would read OPENAI_API_KEY
        self._server_gives_logprobs = True
        self._headers: dict[str, Any] = {}
        if address:
            self._headers = _headers_for_address(key, is_azure=bool(azure_version))
        client: openai.AsyncOpenAI
        if azure_version and address:
            client = openai.AsyncAzureOpenAI(
                azure_endpoint=address.rstrip("/").removesuffix("/openai"),
                api_version=azure_version,
                **options,
            )
        else:
            client = openai.AsyncOpenAI(base_url=address, **options)
        super().__init__(judge, client, secrets=[key])

    def headers(self) -> dict[str, Any]:
        return self._headers

    def post_arguments(self, body: dict[str, Any]) -> dict[str, Any]:
        if isinstance(self.client, openai.AsyncAzureOpenAI):
            # Azure's client builds the URL from the deployment's name, which it finds in the body.
            return {"path": self.path, "body": body}
        return super().post_arguments(body)

    def request(self, prompt: str) -> dict[str, Any]:
        judge = self.judge
        decoding = judge.decoding
        schema = {"name": "judgment", "strict": True, "schema": judge.reply_schema}
        body: dict[str, Any] = {
            "model": judge.model,
            "messages": [
                {"role": "system", "content": judge.system_prompt},
                {"role": "user", "content": prompt},
            ],
            "response_format": {"type": "json_schema", "json_schema": schema},
            "max_completion_tokens": judge.max_tokens,
        }
        if decoding.temperature is not None:
            body["temperature"] = decoding.temperature
        if decoding.effort:
            body |= self.effort_fields(decoding.effort)
        if self._wants_logprobs and self._server_gives_logprobs:
            body["logprobs"] = True
            body["top_logprobs"] = self.top_logprobs(judge.rubric.top_grade + 1)
        if judge.is_hosted:
            body["store"] = False  # asks the provider not to keep the call
            if not judge.base_url and models.charges_for_cache_writes(judge.pin.snapshot):
                # No prompt is sent twice, so caching it would only add a quarter to its price.
                body["prompt_cache_options"] = {"mode": "explicit"}
        return body

    def effort_fields(self, effort: str) -> dict[str, Any]:
        """Returns the fields of a request that set the reasoning effort."""
        return {"reasoning_effort": effort}

    def top_logprobs(self, grade_count: int) -> int:
        """Returns how many alternatives to ask for at each token. Some hosts allow only five."""
        return max(5, grade_count)

    @property
    def _wants_logprobs(self) -> bool:
        """Whether logprobs would give each grade's probability.

        They say little after reasoning or thinking, and the grade 10 can be two tokens.
        """
        judge = self.judge
        return not (judge.settings.reasoning or judge.decoding.thinks or judge.rubric.top_grade > 9)

    def read_response(self, status: int, text: str, headers: Mapping[str, str]) -> Reply | Fault:
        if status in (400, 403, 422) and self._wants_logprobs and "logprobs" in text:
            # The call is retried without logprobs, which do not change the grade.
            self._server_gives_logprobs = False
            return Fault("busy", f"HTTP {status}: the server does not give logprobs.")
        return super().read_response(status, text, headers)

    def read_content(self, body: Any) -> Reply:
        choice = body["choices"][0]
        if choice.get("finish_reason") == "length":
            return cut_off_failure(self.judge)
        if choice.get("finish_reason") == "content_filter":
            return failed("filtered", "The provider's filter withheld the reply.")
        if refusal := choice["message"].get("refusal"):
            return failed("refusal", str(refusal)[:400])
        top_grade = self.judge.rubric.top_grade
        reply = read_grade(choice["message"].get("content"), top_grade)
        if reply.grade is not None and self._wants_logprobs:
            reply.probabilities = read_probabilities(choice.get("logprobs"), reply.grade, top_grade)
        return reply

    def read_usage(self, usage: Any) -> Usage:
        details = usage.get("prompt_tokens_details") or {}
        return Usage(
            input=int(usage["prompt_tokens"]),
            output=int(usage["completion_tokens"]),
            cache_read=int(details.get("cached_tokens") or 0),
            cache_written=int(details.get("cache_write_tokens") or 0),
        )


def _headers_for_address(key: str | None, *, is_azure: bool) -> dict[str, Any]:
    """Returns headers that send `key` to a server, and nothing of the user's OpenAI account."""
    headers = omit_environment_headers(openai, "OPENAI_CUSTOM_HEADERS")
    headers["OpenAI-Organization"] = openai.Omit()
    headers["OpenAI-Project"] = openai.Omit()
    headers["Authorization"] = f"Bearer {key}" if key and not is_azure else openai.Omit()
    if is_azure:
        headers["api-key"] = key or "none"
    return headers
