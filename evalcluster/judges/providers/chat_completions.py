"""Chat Completions: OpenAI, Azure, gateways and vLLM."""

from collections.abc import Mapping
from typing import Any, ClassVar

import httpx2
import openai

from evalcluster.judges import models
from evalcluster.judges.judge import Judge
from evalcluster.judges.keys import read_key
from evalcluster.judges.prices import Usage
from evalcluster.judges.providers.http import ServedAdapter, client_options, without_ambient_headers
from evalcluster.judges.replies import Fault, Reply, failed, read_grade, read_probabilities


class ChatAdapter(ServedAdapter):
    sdk = openai
    path = "/chat/completions"
    retirement_field = ("/models", "shutdown_date")
    limit_headers: ClassVar = {
        "x-ratelimit-limit-requests": "requests",
        "x-ratelimit-limit-tokens": "tokens",
        "x-ratelimit-limit-project-tokens": "tokens",
    }

    def __init__(self, judge: Judge, address: str | None = None, key: str | None = None) -> None:
        settings, address, key = judge.settings, address or judge.base_url, key or read_key(judge)
        options = client_options(openai, use_proxy=not judge.is_managed)
        options["api_key"] = key or "none"
        self._headers: dict[str, Any] = {}
        self._has_logprobs = True
        if address:
            self._headers = without_ambient_headers(openai, "OPENAI_CUSTOM_HEADERS")
            self._headers |= dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), openai.Omit())
            bearer = key and not settings.api_version
            self._headers["Authorization"] = f"Bearer {key}" if bearer else openai.Omit()
        client: openai.AsyncOpenAI
        if settings.api_version and address:
            self._headers["api-key"] = key or "none"
            client = openai.AsyncAzureOpenAI(
                azure_endpoint=address.rstrip("/").removesuffix("/openai"),
                api_version=settings.api_version,
                **options,
            )
        else:
            client = openai.AsyncOpenAI(base_url=address, **options)
        super().__init__(judge, client, [key])

    def headers(self) -> dict[str, Any]:
        return self._headers

    def as_posted(self, body: dict[str, Any]) -> dict[str, Any]:
        if isinstance(self.client, openai.AsyncAzureOpenAI):  # it finds the deployment in the body
            return {"path": self.path, "body": body}
        return super().as_posted(body)

    async def is_healthy(self) -> bool:
        """A gateway may not pass vLLM's /health on, so any answer but a server error will do."""
        root = str(self.client.base_url).rstrip("/").removesuffix("/v1")
        return await self._status_of(f"{root}/health") < 500

    async def knows_key(self) -> bool:
        return await self._status_of("/models") == 200

    async def _status_of(self, path: str) -> int:
        options = {"headers": self.headers(), "timeout": 10}
        try:
            await self.client.get(path, cast_to=httpx2.Response, options=options)
        except openai.APIStatusError as error:
            return error.status_code
        except (openai.APIConnectionError, httpx2.HTTPError):
            return 503
        return 200

    def request(self, prompt: str) -> dict[str, Any]:
        judge, decoding = self.judge, self.judge.decoding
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
        if decoding.effort == "none" and not judge.is_hosted:
            body["chat_template_kwargs"] = {"enable_thinking": False}
        elif decoding.effort:
            body["reasoning_effort"] = decoding.effort
        if self._wants_logprobs and self._has_logprobs:
            # Some hosts allow only five. vLLM ranks tokens before the schema rules any out.
            grades = judge.rubric.top_grade + 1
            most = max(5, grades) if judge.is_hosted else grades + 5
            body |= {"logprobs": True, "top_logprobs": most}
        if judge.is_hosted:
            body["store"] = False
        if (
            judge.is_hosted
            and not judge.base_url
            and models.charges_for_cache_writes(judge.pin.snapshot)
        ):
            # No prompt is sent twice, so writing it to the cache would only add a quarter.
            body["prompt_cache_options"] = {"mode": "explicit"}
        return body

    @property
    def _wants_logprobs(self) -> bool:
        """They say little after reasoning or thinking, and the grade 10 can be two tokens."""
        judge = self.judge
        return not (judge.settings.reasoning or judge.decoding.thinks or judge.rubric.top_grade > 9)

    def answer(self, status: int, text: str, headers: Mapping[str, str]) -> Reply | Fault:
        if status in (400, 403, 422) and self._wants_logprobs and "logprobs" in text:
            self._has_logprobs = False  # the grade is the same without them
            return Fault("busy", f"HTTP {status}: the server does not give logprobs.")
        return super().answer(status, text, headers)

    def read_content(self, body: Any) -> Reply:
        choice = body["choices"][0]
        if choice.get("finish_reason") == "length":
            return self.cut_off()
        if choice.get("finish_reason") == "content_filter":
            return failed("filtered", "The provider's filter withheld the reply.")
        if refusal := choice["message"].get("refusal"):
            return failed("refusal", str(refusal)[:400])
        top = self.judge.rubric.top_grade
        reply = read_grade(choice["message"].get("content"), top)
        if reply.grade is not None and self._wants_logprobs:
            reply.probabilities = read_probabilities(choice.get("logprobs"), reply.grade, top)
        return reply

    def read_usage(self, usage: Any) -> Usage:
        details = usage.get("prompt_tokens_details") or {}
        return Usage(
            int(usage["prompt_tokens"]),
            int(usage["completion_tokens"]),
            int(details.get("cached_tokens") or 0),
            int(details.get("cache_write_tokens") or 0),
        )
