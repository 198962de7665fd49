"""The base class of the adapters that call an HTTP service through its SDK."""

import asyncio
import json
import math
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from typing import Any, ClassVar
from urllib.parse import quote

import httpx2
from aiohttp import ClientConnectorError, ConnectionTimeoutError
from pydantic_core import to_json

from evalcluster.judges.judge import Judge
from evalcluster.judges.prices import Usage
from evalcluster.judges.providers.http_errors import classify_error
from evalcluster.judges.replies import Fault, Reply, failed
from evalcluster.judges.rubrics import user_prompt

_MAX_RAW_CHARACTERS = 100_000  # of a response that is stored with a failure
_MIN_SECRET_LENGTH = 8  # a shorter key is a placeholder, and may be an ordinary word


class HttpAdapter(ABC):
    """An adapter for an HTTP service whose SDK is shaped like OpenAI's.

    A subclass sets the class attributes, creates the SDK's client, and writes the four abstract
    methods. This class sends the calls, classifies errors and keeps keys out of all messages.
    """

    sdk: Any  # the SDK's module, for its error classes
    path: ClassVar[str]  # where calls are posted, below the client's base URL
    models_path: ClassVar[str]  # where the service describes its models
    retirement_key: ClassVar[str]  # the key of the shutdown date in a model's description
    limit_headers: ClassVar[dict[str, str]]  # the kind of rate limit that each header states
    down: str | None = None

    def __init__(self, judge: Judge, client: Any, secrets: list[str | None]) -> None:
        """`secrets` are the credentials to remove from whatever the server sends back."""
        if not judge.is_llm:
            raise TypeError(
                f"{type(self).__name__} sends a prompt, which the checkpoint of a "
                f"{judge.kind.value} judge leaves out. Correct the kind of the provider "
                f"{judge.settings.provider} in PROVIDERS."
            )
        self.judge = judge
        self.client = client
        self.limits: dict[str, float] = {}
        self._url = f"{str(client.base_url).rstrip('/')}{self.path}"
        self._secret_patterns = [
            _secret_pattern(secret)
            for secret in secrets
            if secret and len(secret) >= _MIN_SECRET_LENGTH
        ]

    @abstractmethod
    def request(self, prompt: str) -> dict[str, Any]:
        """Returns the JSON body of a call whose user message is `prompt`."""

    @abstractmethod
    def headers(self) -> dict[str, Any]:
        """Returns the headers to add to, or remove from, those that the SDK sends."""

    @abstractmethod
    def read_content(self, body: Any) -> Reply:
        """Returns the grade or the failure in the JSON body of a successful response."""

    @abstractmethod
    def read_usage(self, usage: Any) -> Usage:
        """Returns the counts of tokens in a response's `usage` field."""

    async def ready(self) -> None:  # noqa: B027
        """Does nothing: a judge's only server is never marked as down. Its calls are retried."""

    async def call(self, query: str, title: str, text: str, timeout: float) -> Reply | Fault:
        """Makes one attempt to grade a pair, within `timeout` seconds."""
        arguments = self.post_arguments(self.request(user_prompt(query, title, text)))
        try:
            async with asyncio.timeout(timeout):
                # post() skips the SDK's typed models, which would halve a worker's speed.
                response = await self.client.post(
                    **arguments, cast_to=httpx2.Response, options={"headers": self.headers()}
                )
        except self.sdk.APIStatusError as error:
            response = error.response
        except TimeoutError:
            return Fault("lost", f"No reply within {timeout:.0f} s.")
        except (self.sdk.APIConnectionError, httpx2.HTTPError) as error:
            return self.connection_fault(error)
        self._update_limits(response.headers)
        return self.read_response(response.status_code, response.text, response.headers)

    def post_arguments(self, body: dict[str, Any]) -> dict[str, Any]:
        """Returns the arguments with which the SDK's `post` sends `body`.

        The URL and the JSON are built here, since the SDK would take a tenth of a worker's time.
        """
        return {"path": self._url, "content": to_json(body)}

    def read_response(self, status: int, text: str, headers: Mapping[str, str]) -> Reply | Fault:
        """Returns what a response means, whether it came online or in a batch."""
        text = self.redact(text)
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            body = None
        if status != 200 or (isinstance(body, dict) and body.get("error")):
            return classify_error(self.judge, status, body, text[:_MAX_RAW_CHARACTERS], headers)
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
            reply.raw = text[:_MAX_RAW_CHARACTERS]
        return reply

    def redact(self, text: str) -> str:
        """Returns `text` without the judge's keys, which servers echo, above all in errors."""
        for pattern in self._secret_patterns:
            text = pattern.sub("[key]", text)
        return text

    def connection_fault(self, error: Exception) -> Fault:
        """Returns the fault for a connection that could not be made, or that broke."""
        causes: list[BaseException] = [error]
        while causes[-1].__cause__:
            causes.append(causes[-1].__cause__)
        is_unsent = any(
            isinstance(cause, ClientConnectorError | ConnectionTimeoutError) for cause in causes
        )
        root_cause = causes[-1]
        reason = self.redact(str(root_cause) or type(root_cause).__name__)[:200]
        message = f"{self.client.base_url}: {reason}"
        return Fault("busy" if is_unsent else "lost", message, is_unsent=is_unsent)

    def _update_limits(self, headers: Mapping[str, str]) -> None:
        """Keeps the rate limits that a response states, and of two for one kind the lower."""
        limits: dict[str, float] = {}
        for header, kind in self.limit_headers.items():
            value = headers.get(header, "")
            if value.isdecimal() and int(value):  # Azure may send -1
                limits[kind] = min(int(value), limits.get(kind, math.inf))
        if limits:
            self.limits = limits

    async def retires(self) -> date | None:
        """Returns the model's shutdown date: the study's, the provider's, or else our table's."""
        judge = self.judge
        if judge.is_hosted and not judge.settings.retires:
            with suppress(self.sdk.APIError, httpx2.HTTPError, LookupError, TypeError, ValueError):
                options = {"headers": self.headers(), "timeout": 15}
                path = f"{self.models_path}/{quote(judge.pin.snapshot, safe='')}"
                response = await self.client.get(path, cast_to=httpx2.Response, options=options)
                timestamp = response.json()[self.retirement_key]
                return date.fromisoformat(timestamp[:10]) if timestamp else None
        return judge.retires

    async def close(self) -> None:
        await self.client.close()


def _secret_pattern(secret: str) -> re.Pattern[str]:
    """Returns a pattern that matches `secret`, however its characters are escaped in JSON.

    JSON writers escape different characters, and a reply's JSON may lie inside another's.
    """
    pattern = re.escape(secret[0])
    for character in secret[1:]:
        after_backslashes = rf"\\{{0,3}}{re.escape(character)}"
        as_unicode_escape = rf"\\{{1,2}}u(?i:{ord(character):04x})"
        pattern += f"(?:{after_backslashes}|{as_unicode_escape})"
    return re.compile(pattern)


def client_options(sdk: Any, *, use_proxy: bool = True) -> dict[str, Any]:
    """Returns the options for an SDK's client: no retries of its own, and no redirects.

    A redirect would take the study's text to an address that the study does not name.
    """
    return {
        "max_retries": 0,
        "timeout": httpx2.Timeout(600, connect=10),
        "http_client": sdk.DefaultAioHttpClient(follow_redirects=False, trust_env=use_proxy),
    }


def omit_environment_headers(sdk: Any, variable: str) -> dict[str, Any]:
    """Returns overrides that remove the headers which the SDK reads from an environment variable.

    Those are meant for the provider's own service, and not for a study's `base_url`.
    """
    lines = os.environ.get(variable, "").split("\n")
    return {line.partition(":")[0].strip(): sdk.Omit() for line in lines if ":" in line}
