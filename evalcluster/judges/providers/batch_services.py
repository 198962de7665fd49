"""The providers' batch services. Requests and replies are the adapter's own, as online."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, Literal, NamedTuple

import httpx2

from evalcluster.judges.providers.http import ServedAdapter
from evalcluster.judges.replies import Fault, Reply

_CLOCK_SLACK = 600  # seconds by which our clock and the provider's may differ
_FILE_LIFE = {"anchor": "created_at", "seconds": 3 * 86_400}  # in case we die before deleting it


class Status(NamedTuple):
    state: Literal["checking", "running", "ended", "overflowed", "failed"]
    message: str = ""


class ServiceError(Exception):
    def __init__(self, fault: Fault, status: int = 0) -> None:
        self.fault, self.status = fault, status


class BatchService(ABC):
    """Every method raises ServiceError when the service does not do as asked."""

    most_requests: int
    most_bytes: int

    def __init__(self, adapter: ServedAdapter) -> None:
        self.adapter = adapter

    @abstractmethod
    def line(self, custom_id: str, prompt: str) -> bytes: ...

    async def stage(self, name: str, lines: list[bytes]) -> str | None:
        """Whatever is free and must come before submitting. Returns a file's id, if any."""
        return None

    @abstractmethod
    async def submit(self, name: str, staged: str | None, lines: list[bytes]) -> str: ...

    @abstractmethod
    def candidates(self, name: str, requests: int, since: float) -> AsyncIterator[str]:
        """Batches that could be the one submitted under `name`."""

    @abstractmethod
    async def status(self, batch: str) -> Status: ...

    @abstractmethod
    async def results(self, batch: str) -> dict[str, Reply | Fault]: ...

    @abstractmethod
    async def discard(self, batch: str | None, staged: str | None) -> None:
        """Deletes the study's text at the provider."""

    async def _ask(self, method: str, path: str, **arguments: Any) -> httpx2.Response:
        adapter = self.adapter
        options = {"headers": adapter.headers(), "params": arguments.pop("params", {})}
        with self._explained():
            response: httpx2.Response = await getattr(adapter.client, method)(
                path, cast_to=httpx2.Response, options=options, **arguments
            )
        return response

    async def _json(self, method: str, path: str, **arguments: Any) -> Any:
        return self._parsed((await self._ask(method, path, **arguments)).content)

    async def _lines(self, path: str) -> Iterator[Any]:
        return map(self._parsed, filter(None, (await self._ask("get", path)).content.splitlines()))

    @staticmethod
    def _parsed(data: bytes) -> Any:
        try:
            return json.loads(data)
        except ValueError:
            raise ServiceError(
                Fault("lost", "The batch service's reply is not whole JSON.")
            ) from None

    async def _delete(self, path: str) -> None:
        try:
            await self._ask("delete", path)
        except ServiceError as error:
            if error.status != 404:
                raise

    async def _listed(self, path: str, cursor: str) -> AsyncIterator[Any]:
        """Newest first."""
        params: dict[str, Any] = {"limit": 100}
        while True:
            page = await self._json("get", path, params=params)
            for item in page["data"]:
                yield item
            if not page.get("has_more"):
                return
            params[cursor] = page["data"][-1]["id"]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        adapter = self.adapter
        try:
            yield
        except adapter.sdk.APIStatusError as error:
            response = error.response
            answer = adapter.answer(response.status_code, response.text, response.headers)
            if isinstance(answer, Reply) or response.status_code == 404:
                said = f"HTTP {response.status_code}: {adapter.redacted(response.text)[:400]}"
                answer = Fault("stop", f"The batch service refused. {said}")
            raise ServiceError(answer, response.status_code) from None
        except (adapter.sdk.APIConnectionError, httpx2.HTTPError) as error:
            raise ServiceError(adapter.broken(error)) from None

    def _answer(self, status: int, body: Any) -> Reply | Fault:
        return self.adapter.answer(status, json.dumps(body, ensure_ascii=False), {})


class OpenAIBatches(BatchService):
    most_requests, most_bytes = 50_000, 190_000_000

    @property
    def _endpoint(self) -> str:
        return (
            "/chat/completions"
            if self.adapter.judge.settings.api_version
            else "/v1/chat/completions"
        )

    def line(self, custom_id: str, prompt: str) -> bytes:
        line = {"custom_id": custom_id, "method": "POST", "url": self._endpoint}
        return json.dumps(
            line | {"body": self.adapter.request(prompt)}, ensure_ascii=False
        ).encode()

    async def stage(self, name: str, lines: list[bytes]) -> str:
        with self._explained():
            file = await self.adapter.client.files.create(
                file=(f"evalcluster-{name}.jsonl", b"\n".join(lines)),
                purpose="batch",
                expires_after=_FILE_LIFE,
                extra_headers=self.adapter.headers(),
            )
        return str(file.id)

    async def submit(self, name: str, staged: str | None, lines: list[bytes]) -> str:
        body = {"input_file_id": staged, "endpoint": self._endpoint, "completion_window": "24h"}
        batch = await self._json(
            "post", "/batches", body=body | {"metadata": {"evalcluster": name}}
        )
        return str(batch["id"])

    async def candidates(self, name: str, requests: int, since: float) -> AsyncIterator[str]:
        async for batch in self._listed("/batches", "after"):
            if batch["created_at"] < since - _CLOCK_SLACK:
                return
            if (batch.get("metadata") or {}).get("evalcluster") == name:
                yield batch["id"]

    async def status(self, batch: str) -> Status:
        found = await self._json("get", f"/batches/{batch}")
        if found["status"] == "failed":
            errors = self.adapter.redacted(json.dumps(found.get("errors")))
            return Status(
                "overflowed" if "token_limit_exceeded" in errors else "failed", errors[:400]
            )
        if found["status"] in ("completed", "expired", "cancelled"):
            return Status("ended")
        return Status("checking" if found["status"] == "validating" else "running")

    async def _files(self, batch: str) -> list[str]:
        found = await self._json("get", f"/batches/{batch}")
        return list(filter(None, (found.get("output_file_id"), found.get("error_file_id"))))

    async def results(self, batch: str) -> dict[str, Reply | Fault]:
        return {
            line["custom_id"]: self._answer(response["status_code"], response["body"])
            for file in reversed(await self._files(batch))  # a grade outranks an error
            for line in await self._lines(f"/files/{file}/content")
            if (response := line.get("response"))
        }

    async def discard(self, batch: str | None, staged: str | None) -> None:
        for file in filter(None, [staged, *(await self._files(batch) if batch else ())]):
            await self._delete(f"/files/{file}")


class AnthropicBatches(BatchService):
    most_requests, most_bytes = 100_000, 240_000_000
    _path = "/v1/messages/batches"
    _STATUSES = {
        "invalid_request_error": 400,
        "authentication_error": 401,
        "billing_error": 402,
        "permission_error": 403,
        "not_found_error": 404,
    }

    def line(self, custom_id: str, prompt: str) -> bytes:
        line = {"custom_id": custom_id, "params": self.adapter.request(prompt)}
        return json.dumps(line, ensure_ascii=False).encode()

    async def submit(self, name: str, staged: str | None, lines: list[bytes]) -> str:
        content = b'{"requests":[' + b",".join(lines) + b"]}"
        return str((await self._json("post", self._path, content=content))["id"])

    async def candidates(self, name: str, requests: int, since: float) -> AsyncIterator[str]:
        """These batches carry no name, so only their results can tell which one is ours."""
        async for batch in self._listed(self._path, "after_id"):
            if datetime.fromisoformat(batch["created_at"]).timestamp() < since - _CLOCK_SLACK:
                return
            if sum(batch["request_counts"].values()) == requests:
                yield batch["id"]

    async def status(self, batch: str) -> Status:
        found = await self._json("get", f"{self._path}/{batch}")
        return Status("ended" if found["processing_status"] == "ended" else "running")

    async def results(self, batch: str) -> dict[str, Reply | Fault]:
        answers: dict[str, Reply | Fault] = {}
        # Not by its results_url, which could name another host than the study does.
        for line in await self._lines(f"{self._path}/{batch}/results"):
            key, result = line["custom_id"], line["result"]
            if result["type"] == "succeeded":
                answers[key] = self._answer(200, result["message"])
            elif result["type"] == "errored":
                kind = result["error"].get("error", {}).get("type")
                answers.setdefault(
                    key, self._answer(self._STATUSES.get(kind, 500), result["error"])
                )
            else:
                answers.setdefault(key, UNANSWERED)
        return answers

    async def discard(self, batch: str | None, staged: str | None) -> None:
        if batch:
            await self._delete(f"{self._path}/{batch}")


UNANSWERED = Fault("busy", "The batch ended before it reached this pair.")
SERVICES: dict[str, Callable[[ServedAdapter], BatchService]] = {
    "openai": OpenAIBatches,
    "anthropic": AnthropicBatches,
}
