"""The batch service of OpenAI and Azure, in which requests and results are files."""

import json
from collections.abc import AsyncIterator

from evalcluster.judges.providers.batch_services import (
    MAX_CLOCK_SKEW_SECONDS,
    BatchService,
    BatchStatus,
)
from evalcluster.judges.replies import Fault, Reply

# An uploaded file expires after three days, in case the job dies before it can delete the file.
_FILE_EXPIRY = {"anchor": "created_at", "seconds": 3 * 86_400}


class OpenAIBatches(BatchService):
    """OpenAI's Batch API. Each batch carries our name for it in its metadata."""

    most_requests = 50_000
    most_bytes = 190_000_000

    @property
    def _endpoint(self) -> str:
        """The path that each request is for. Azure's has no version in it."""
        if self.adapter.judge.settings.api_version:
            return "/chat/completions"
        return "/v1/chat/completions"

    def line(self, custom_id: str, prompt: str) -> bytes:
        request = {
            "custom_id": custom_id,
            "method": "POST",
            "url": self._endpoint,
            "body": self.adapter.request(prompt),
        }
        return json.dumps(request, ensure_ascii=False).encode()

    async def stage(self, name: str, lines: list[bytes]) -> str:
        with self._raising_service_errors():
            file = await self.adapter.client.files.create(
                file=(f"evalcluster-{name}.jsonl", b"\n".join(lines)),
                purpose="batch",
                expires_after=_FILE_EXPIRY,
                extra_headers=self.adapter.headers(),
            )
        return str(file.id)

    async def submit(self, name: str, staged: str | None, lines: list[bytes]) -> str:
        body = {
            "input_file_id": staged,
            "endpoint": self._endpoint,
            "completion_window": "24h",
            "metadata": {"evalcluster": name},
        }
        batch = await self._request_json("post", "/batches", body=body)
        return str(batch["id"])

    async def candidates(self, name: str, requests: int, since: float) -> AsyncIterator[str]:
        async for batch in self._list_all("/batches", cursor_parameter="after"):
            if batch["created_at"] < since - MAX_CLOCK_SKEW_SECONDS:
                return
            if (batch.get("metadata") or {}).get("evalcluster") == name:
                yield batch["id"]

    async def status(self, batch: str) -> BatchStatus:
        details = await self._request_json("get", f"/batches/{batch}")
        match details["status"]:
            case "failed":
                errors = self.adapter.redact(json.dumps(details.get("errors")))
                overflowed = "token_limit_exceeded" in errors
                return BatchStatus("overflowed" if overflowed else "failed", errors[:400])
            case "completed" | "expired" | "cancelled":
                return BatchStatus("ended")
            case "validating":
                return BatchStatus("checking")
            case _:
                return BatchStatus("running")

    async def results(self, batch: str) -> dict[str, Reply | Fault]:
        outcomes: dict[str, Reply | Fault] = {}
        # The error file is read first, so that a grade replaces an error for the same request.
        for file_id in reversed(await self._result_files(batch)):
            for line in await self._get_json_lines(f"/files/{file_id}/content"):
                if response := line.get("response"):
                    outcome = self._read_result(response["status_code"], response["body"])
                    outcomes[line["custom_id"]] = outcome
        return outcomes

    async def discard(self, batch: str | None, staged: str | None) -> None:
        file_ids = [staged] if staged else []
        if batch:
            file_ids += await self._result_files(batch)
        for file_id in file_ids:
            await self._delete(f"/files/{file_id}")

    async def _result_files(self, batch: str) -> list[str]:
        """Returns the ids of the batch's output file and error file, where it has them."""
        details = await self._request_json("get", f"/batches/{batch}")
        return [details[key] for key in ("output_file_id", "error_file_id") if details.get(key)]
