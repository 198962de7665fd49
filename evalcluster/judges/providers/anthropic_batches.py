"""Anthropic's batch service, to which all of a batch's requests are posted at once."""

import json
from collections.abc import AsyncIterator
from datetime import datetime

from evalcluster.judges.providers.batch_services import (
    MAX_CLOCK_SKEW_SECONDS,
    UNANSWERED,
    BatchService,
    BatchStatus,
)
from evalcluster.judges.replies import Fault, Reply

_PATH = "/v1/messages/batches"
# A batch's errors have only a type. This is the HTTP status that each would have had online.
_STATUS_BY_ERROR_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
}


class AnthropicBatches(BatchService):
    """Anthropic's Message Batches API."""

    most_requests = 100_000
    most_bytes = 240_000_000

    def line(self, custom_id: str, prompt: str) -> bytes:
        request = {"custom_id": custom_id, "params": self.adapter.request(prompt)}
        return json.dumps(request, ensure_ascii=False).encode()

    async def submit(self, name: str, staged: str | None, lines: list[bytes]) -> str:
        content = b'{"requests":[' + b",".join(lines) + b"]}"
        batch = await self._request_json("post", _PATH, content=content)
        return str(batch["id"])

    async def candidates(self, name: str, requests: int, since: float) -> AsyncIterator[str]:
        """Yields the recent batches of the right size.

        These batches carry no name, so only their results can tell which one is ours.
        """
        async for batch in self._list_all(_PATH, cursor_parameter="after_id"):
            created = datetime.fromisoformat(batch["created_at"]).timestamp()
            if created < since - MAX_CLOCK_SKEW_SECONDS:
                return
            if sum(batch["request_counts"].values()) == requests:
                yield batch["id"]

    async def status(self, batch: str) -> BatchStatus:
        details = await self._request_json("get", f"{_PATH}/{batch}")
        return BatchStatus("ended" if details["processing_status"] == "ended" else "running")

    async def results(self, batch: str) -> dict[str, Reply | Fault]:
        outcomes: dict[str, Reply | Fault] = {}
        # The batch's results_url is not used: it could name another host than the study does.
        for line in await self._get_json_lines(f"{_PATH}/{batch}/results"):
            custom_id = line["custom_id"]
            result = line["result"]
            # If a request is listed twice, a reply replaces an error but never the reverse.
            if result["type"] == "succeeded":
                outcomes[custom_id] = self._read_result(200, result["message"])
            elif result["type"] == "errored":
                error_type = result["error"].get("error", {}).get("type")
                status = _STATUS_BY_ERROR_TYPE.get(error_type, 500)
                outcomes.setdefault(custom_id, self._read_result(status, result["error"]))
            else:
                outcomes.setdefault(custom_id, UNANSWERED)
        return outcomes

    async def discard(self, batch: str | None, staged: str | None) -> None:
        if batch:
            await self._delete(f"{_PATH}/{batch}")
