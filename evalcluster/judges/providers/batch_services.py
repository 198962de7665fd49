"""The interface of a provider's batch service, and the HTTP calls that all such services share.

A batch holds the same requests and replies as online calls do, so the judge's adapter builds and
reads them.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

import httpx2

from evalcluster.judges.providers.http import HttpAdapter
from evalcluster.judges.replies import Fault, Reply

MAX_CLOCK_SKEW_SECONDS = 600  # by how much our clock and the provider's may differ
UNANSWERED = Fault("busy", "The batch ended before it reached this pair.")


class BatchStatus(NamedTuple):
    """How far the provider is with a batch.

    It is "checking" while the provider validates it, "overflowed" if it was rejected because the
    account has too many tokens queued, and "failed" if it was rejected for another reason.
    """

    state: Literal["checking", "running", "ended", "overflowed", "failed"]
    message: str = ""  # the provider's reason for rejecting it


class BatchServiceError(Exception):
    """A request to a batch service failed. `status` is its HTTP status, or 0 if it has none."""

    def __init__(self, fault: Fault, status: int = 0) -> None:
        self.fault = fault
        self.status = status


class BatchService(ABC):
    """A provider's batch service. Any method may raise BatchServiceError.

    In the methods, `name` is our name for a batch, `batch` is the provider's id for it, and
    `staged` is the id that `stage` returned.
    """

    # The largest batch that the service accepts.
    most_requests: int
    most_bytes: int

    def __init__(self, adapter: HttpAdapter) -> None:
        self.adapter = adapter

    @abstractmethod
    def line(self, custom_id: str, prompt: str) -> bytes:
        """Returns one request of a batch, as JSON. Its result will carry the same `custom_id`."""

    async def stage(self, name: str, lines: list[bytes]) -> str | None:
        """Uploads the requests, at no cost, if they must be a file first. Returns the file's id."""
        return None

    @abstractmethod
    async def submit(self, name: str, staged: str | None, lines: list[bytes]) -> str:
        """Creates the batch, which will be billed, and returns its id."""

    @abstractmethod
    def candidates(self, name: str, requests: int, since: float) -> AsyncIterator[str]:
        """Yields the ids of batches that could be `name`, for when `submit` got no answer.

        That batch had `requests` requests, and was submitted after the Unix time `since`.
        """

    @abstractmethod
    async def status(self, batch: str) -> BatchStatus:
        """Returns how far the provider is with a batch."""

    @abstractmethod
    async def results(self, batch: str) -> dict[str, Reply | Fault]:
        """Returns the outcomes of a batch that has ended, by `custom_id`."""

    @abstractmethod
    async def discard(self, batch: str | None, staged: str | None) -> None:
        """Deletes the study's text at the provider."""

    async def _request(self, method: str, path: str, **arguments: Any) -> httpx2.Response:
        """Sends a request with the SDK's method of that name, and returns the raw response."""
        send = getattr(self.adapter.client, method)
        options = {"headers": self.adapter.headers(), "params": arguments.pop("params", {})}
        with self._raising_service_errors():
            response: httpx2.Response = await send(
                path, cast_to=httpx2.Response, options=options, **arguments
            )
        return response

    async def _request_json(self, method: str, path: str, **arguments: Any) -> Any:
        """Sends a request, and returns the parsed body of the response."""
        response = await self._request(method, path, **arguments)
        return _parse_json(response.content)

    async def _get_json_lines(self, path: str) -> Iterator[Any]:
        """Downloads a JSON Lines file, and returns an iterator that parses it line by line."""
        response = await self._request("get", path)
        return (_parse_json(line) for line in response.content.splitlines() if line)

    async def _delete(self, path: str) -> None:
        """Deletes a file or a batch. One that is already gone is no error."""
        try:
            await self._request("delete", path)
        except BatchServiceError as error:
            if error.status != 404:
                raise

    async def _list_all(self, path: str, cursor_parameter: str) -> AsyncIterator[Any]:
        """Yields the items on every page of a list, newest first."""
        params: dict[str, Any] = {"limit": 100}
        while True:
            page = await self._request_json("get", path, params=params)
            for item in page["data"]:
                yield item
            if not page.get("has_more"):
                return
            params[cursor_parameter] = page["data"][-1]["id"]

    @contextmanager
    def _raising_service_errors(self) -> Iterator[None]:
        """Turns the SDK's errors into BatchServiceError."""
        adapter = self.adapter
        try:
            yield
        except adapter.sdk.APIStatusError as error:
            response = error.response
            outcome = adapter.read_response(response.status_code, response.text, response.headers)
            # Here no single pair can be the cause, and a 404 does not mean that the model is gone.
            if isinstance(outcome, Reply) or response.status_code == 404:
                detail = f"HTTP {response.status_code}: {adapter.redact(response.text)[:400]}"
                outcome = Fault("stop", f"The batch service refused. {detail}")
            raise BatchServiceError(outcome, response.status_code) from None
        except (adapter.sdk.APIConnectionError, httpx2.HTTPError) as error:
            raise BatchServiceError(adapter.connection_fault(error)) from None

    def _read_result(self, status: int, body: Any) -> Reply | Fault:
        """Returns the outcome of one request in a batch, read as an online response would be."""
        return self.adapter.read_response(status, json.dumps(body, ensure_ascii=False), {})


def _parse_json(data: bytes) -> Any:
    try:
        return json.loads(data)
    except ValueError:
        raise BatchServiceError(
            Fault("lost", "The batch service's reply is not whole JSON.")
        ) from None


def open_batch_service(adapter: HttpAdapter) -> BatchService:
    """Returns the batch service that the judge's provider names in its entry."""
    class_name = adapter.judge.settings.provider_spec.batch_service
    assert class_name, "the settings refuse batch mode for a provider with no batch service"
    service: BatchService = resolve_name(class_name)(adapter)
    return service
