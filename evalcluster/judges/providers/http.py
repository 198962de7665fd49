"""What the adapters for HTTP services share: one call through an SDK, and how errors sort."""

import asyncio
import json
import math
import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from email.utils import parsedate_to_datetime
from typing import Any, ClassVar
from urllib.parse import quote

import httpx2
from aiohttp import ClientConnectorError, ConnectionTimeoutError
from pydantic_core import to_json

from evalcluster.judges import models
from evalcluster.judges.judge import Judge
from evalcluster.judges.keys import key_variable
from evalcluster.judges.prices import Usage
from evalcluster.judges.replies import Fault, Reply, failed
from evalcluster.judges.rubrics import user_prompt

_RAW_CHARACTERS = 100_000
_BILLING = re.compile(
    r"spend_limit|usage_limit|insufficient_quota|credit.balance|billing_|API usage limits"
)
_CONTEXT = re.compile(r"context.(length|window)|prompt is too long|request.too.large", re.I)
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt|content filtering")
_SETTINGS = re.compile(
    r"temperature|effort|thinking|max_(completion_)?tokens|response_format|output_config"
    r"|unsupported_(parameter|value)"
)


class ServedAdapter(ABC):
    """A subclass builds a request and reads a reply."""

    sdk: Any
    path: ClassVar[str]
    retirement_field: ClassVar[tuple[str, str]]  # where models are described, and the date's key
    limit_headers: ClassVar[dict[str, str]]  # header to kind of limit
    down: str | None = None

    def __init__(self, judge: Judge, client: Any, secrets: list[str | None]) -> None:
        self.judge, self.client = judge, client
        self._url = f"{str(client.base_url).rstrip('/')}{self.path}"
        self.limits: dict[str, float] = {}
        # Anything shorter is a placeholder, and may be an ordinary word.
        self._secrets = [
            _however_escaped(secret) for secret in secrets if secret and len(secret) >= 8
        ]

    @abstractmethod
    def request(self, prompt: str) -> dict[str, Any]: ...

    @abstractmethod
    def headers(self) -> dict[str, Any]: ...

    @abstractmethod
    def read_content(self, body: Any) -> Reply: ...

    @abstractmethod
    def read_usage(self, usage: Any) -> Usage: ...

    async def ready(self) -> None:  # noqa: B027
        """A judge's only server is never set aside: its calls are retried."""

    async def call(self, query: str, title: str, text: str, timeout: float) -> Reply | Fault:
        sent = self.as_posted(self.request(user_prompt(query, title, text)))
        try:
            async with asyncio.timeout(timeout):
                # post() skips the SDK's typed models, which would halve a worker's speed.
                response = await self.client.post(
                    **sent, cast_to=httpx2.Response, options={"headers": self.headers()}
                )
        except self.sdk.APIStatusError as error:
            response = error.response
        except TimeoutError:
            return Fault("lost", f"No reply within {timeout:.0f} s.")
        except (self.sdk.APIConnectionError, httpx2.HTTPError) as error:
            return self.broken(error)
        self._learn_limits(response.headers)
        return self.answer(response.status_code, response.text, response.headers)

    def as_posted(self, body: dict[str, Any]) -> dict[str, Any]:
        """Left to the SDK, the address and the JSON would take a tenth of a worker's time."""
        return {"path": self._url, "content": to_json(body)}

    def answer(self, status: int, text: str, headers: Mapping[str, str]) -> Reply | Fault:
        text = self.redacted(text)
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            body = None
        if status != 200 or (isinstance(body, dict) and body.get("error")):
            return self._classify(status, body, text[:_RAW_CHARACTERS], headers)
        if not isinstance(body, dict):
            return Fault("lost", f"The reply is not whole JSON: {text[:100]!r}")
        try:
            reply = self.read_content(body)
        except (LookupError, TypeError, AttributeError):
            reply = failed("malformed", "The reply does not have this protocol's shape.")
        try:
            reply.usage = self.read_usage(body["usage"])
        except (LookupError, TypeError, AttributeError, ValueError):
            reply.usage = None
        reply.model = body["model"] if isinstance(body.get("model"), str) else None
        if reply.failure:
            reply.raw = text[:_RAW_CHARACTERS]
        return reply

    def redacted(self, text: str) -> str:
        """Servers echo keys, in errors above all."""
        for secret in self._secrets:
            text = secret.sub("[key]", text)
        return text

    def broken(self, error: Exception) -> Fault:
        chain: list[BaseException] = [error]
        while chain[-1].__cause__:
            chain.append(chain[-1].__cause__)
        unsent = any(isinstance(c, ClientConnectorError | ConnectionTimeoutError) for c in chain)
        reason = self.redacted(str(chain[-1]) or type(chain[-1]).__name__)[:200]
        return Fault(
            "busy" if unsent else "lost", f"{self.client.base_url}: {reason}", None, unsent
        )

    def cut_off(self) -> Reply:
        return failed(
            "cut-off",
            f"The reply was cut off. Raise judges.{self.judge.name}.max_tokens "
            f"(now {self.judge.max_tokens}); if the server's context is short, lower window.",
        )

    def too_long(self, raw: str | None = None) -> Reply:
        return failed(
            "context",
            f"The prompt is too long for the model. Lower judges.{self.judge.name}.window "
            f"(now {self.judge.window} characters).",
            raw,
        )

    def _classify(
        self, status: int, body: Any, raw: str, headers: Mapping[str, str]
    ) -> Reply | Fault:
        """By the body first: one status can mean 'wait', 'stop' or 'not this pair'."""
        error = (body.get("error") or body) if isinstance(body, dict) else None
        message = error.get("message") if isinstance(error, dict) else None
        said = f"HTTP {status}: {str(message or raw)[:400].strip()}"
        judge, about = self.judge, f"The judge {self.judge.name}"
        if status == 402 or (status < 500 and _BILLING.search(raw)):
            return Fault(
                "stop",
                f"{about} has reached a spend limit at its provider. Raise it, and run "
                f"again. {said}",
            )
        if status in (401, 403) and not _FILTERED.search(raw):
            variable = key_variable(judge)
            remedy = f"Check {variable}." if variable else "Name the key's variable in api_key_env."
            refused = f"{about} was refused access. {remedy} {said}"
            return Fault("stop" if status == 401 else "forbidden", refused)
        if status in (404, 405, 410) or 300 <= status < 400 or "model_not_found" in raw:
            remedy = models.retirement(judge.pin.snapshot, judge.retires) or (
                f"It is retired or misspelt: check model and base_url under [judges.{judge.name}]."
            )
            return Fault("gone", f"{about} cannot find the model {judge.model}. {remedy} {said}")
        if status < 500 and _CONTEXT.search(raw):
            return self.too_long(raw)
        if status == 429:
            return Fault("throttled", said, _retry_after(headers))
        if status in (200, 408, 409) or status >= 500:
            return Fault("busy", said, _retry_after(headers))
        if _FILTERED.search(raw):
            return failed("filtered", said, raw)
        if _SETTINGS.search(raw):
            return Fault(
                "settings",
                f"{about} sent a setting that {judge.model} rejects. Check temperature, "
                f"reasoning_effort and max_tokens under [judges.{judge.name}]. {said}",
            )
        return failed("rejected", said, raw)

    def _learn_limits(self, headers: Mapping[str, str]) -> None:
        limits: dict[str, float] = {}
        for header, kind in self.limit_headers.items():
            value = headers.get(header, "")
            if value.isdecimal() and int(value):  # Azure may send -1
                limits[kind] = min(int(value), limits.get(kind, math.inf))
        self.limits = limits or self.limits

    async def retires(self) -> date | None:
        """What the provider says; where it says nothing, what the study or our table does."""
        judge, (path, field) = self.judge, self.retirement_field
        if judge.is_hosted and not judge.settings.retires:
            with suppress(self.sdk.APIError, httpx2.HTTPError, LookupError, TypeError, ValueError):
                options = {"headers": self.headers(), "timeout": 15}
                address = f"{path}/{quote(judge.pin.snapshot, safe='')}"
                response = await self.client.get(address, cast_to=httpx2.Response, options=options)
                stated = response.json()[field]
                return date.fromisoformat(stated[:10]) if stated else None
        return judge.retires

    async def close(self) -> None:
        await self.client.close()


def _however_escaped(secret: str) -> re.Pattern[str]:
    """JSON writers escape different characters, and a reply's JSON may lie inside another's."""
    forms = (rf"(?:\\{{0,3}}{re.escape(c)}|\\{{1,2}}u(?i:{ord(c):04x}))" for c in secret[1:])
    return re.compile(re.escape(secret[0]) + "".join(forms))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None


def client_options(sdk: Any, use_proxy: bool = True) -> dict[str, Any]:
    """A redirect would take the study's text to an address that the study does not name."""
    return {
        "max_retries": 0,
        "timeout": httpx2.Timeout(600, connect=10),
        "http_client": sdk.DefaultAioHttpClient(follow_redirects=False, trust_env=use_proxy),
    }


def without_ambient_headers(sdk: Any, variable: str) -> dict[str, Any]:
    """Drops the headers that an SDK reads from `variable`: they are not meant for a `base_url`."""
    lines = os.environ.get(variable, "").split("\n")
    return {line.partition(":")[0].strip(): sdk.Omit() for line in lines if ":" in line}
