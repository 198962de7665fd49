"""OpenAI's Batch API and Anthropic's Message Batches."""

import itertools
import json
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import web

from tests.simulator import protocols
from tests.simulator.calls import Call, Rejected, require


@dataclass
class Batch:
    id: str
    provider: str
    requests: dict  # by custom id
    headers: dict
    asked: dict
    created: float = field(default_factory=time.time)
    state: str = "validating"
    results: list = field(default_factory=list)
    deleted: bool = False


class Batches:
    def __init__(self, simulator):
        self._simulator, self._ids = simulator, itertools.count(1)
        self.all, self.files = {}, {}
        self.held = False  # keeps batches running
        self.most_enqueued = float("inf")  # requests, standing in for tokens
        self.expires = lambda call: False
        self.on_create = lambda batch: None  # may raise Rejected, once the batch exists

    def routes(self):
        claude = "/v1/messages/batches"
        return [
            web.route(method, path, self._guarded(provider, handler))
            for provider, method, path, handler in (
                ("openai", "POST", "/v1/files", self._upload),
                ("openai", "GET", "/v1/files/{id}/content", self._download),
                ("openai", "DELETE", "/v1/files/{id}", self._delete_file),
                ("openai", "POST", "/v1/batches", self._create),
                ("openai", "GET", "/v1/batches", self._list),
                ("openai", "GET", "/v1/batches/{id}", self._retrieve),
                ("anthropic", "POST", claude, self._create),
                ("anthropic", "GET", claude, self._list),
                ("anthropic", "GET", claude + "/{id}", self._retrieve),
                ("anthropic", "GET", claude + "/{id}/results", self._results),
                ("anthropic", "DELETE", claude + "/{id}", self._delete),
            )
        ]

    def _guarded(self, provider, handler):
        async def handle(request):
            try:
                self._simulator.authenticate(provider, request.headers)
                answer = await handler(provider, request)
            except Rejected as error:
                return web.json_response(protocols.error_body(provider, error), status=error.status)
            return (
                web.Response(body=answer)
                if isinstance(answer, bytes)
                else web.json_response(answer)
            )

        return handle

    def _keep(self, data):
        name = f"file-{next(self._ids)}"
        self.files[name] = data
        return name

    async def _upload(self, provider, request):
        form = await request.post()
        data = form["file"].file.read()
        require(form["purpose"] == "batch" and len(data) <= 200e6, "invalid_file", "Bad file")
        return {"id": self._keep(data), "object": "file"}

    async def _download(self, provider, request):
        require(request.match_info["id"] in self.files, "not_found", "No such file", 404)
        return self.files[request.match_info["id"]]

    async def _delete_file(self, provider, request):
        await self._download(provider, request)
        del self.files[request.match_info["id"]]
        return {"id": request.match_info["id"], "deleted": True}

    async def _create(self, provider, request):
        asked = await request.json()
        if provider == "openai":
            lines = [json.loads(line) for line in self.files[asked["input_file_id"]].splitlines()]
            require(all(line["url"] == asked["endpoint"] for line in lines), "bad_url", "Bad url")
        else:
            require(set(asked) == {"requests"}, "", "Extra inputs are not permitted")
            lines = asked["requests"]
        requests = {line["custom_id"]: line.get("body") or line["params"] for line in lines}
        require(len(requests) == len(lines), "duplicate_custom_id", "custom_id is repeated")
        require(all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", key) for key in requests), "", "custom_id")
        require(
            len(lines) <= (50_000 if provider == "openai" else 100_000), "", "Too many requests"
        )
        full = self._enqueued() + len(lines) > self.most_enqueued
        require(provider == "openai" or not full, "", "The batch queue is full", 429)
        batch = self.add(
            provider, requests, {k.lower(): v for k, v in request.headers.items()}, asked
        )
        described = self._describe(batch)
        batch.state = "failed" if full else "running"
        self.on_create(batch)
        return described

    def add(self, provider, requests, headers, asked):
        batch = Batch(f"batch_{next(self._ids)}", provider, requests, headers, asked)
        self.all[batch.id] = batch
        return batch

    def _enqueued(self):
        return sum(len(batch.requests) for batch in self.all.values() if batch.state == "running")

    def _find(self, request):
        batch = self.all.get(request.match_info["id"])
        require(batch and not batch.deleted, "not_found", "No such batch", 404)
        return batch

    async def _retrieve(self, provider, request):
        batch = self._find(request)
        if batch.state == "running" and not self.held:
            self._finish(batch)
        return self._describe(batch)

    async def _list(self, provider, request):
        listed = [
            b for b in reversed(self.all.values()) if b.provider == provider and not b.deleted
        ]
        after = request.query.get("after") or request.query.get("after_id")
        start = [batch.id for batch in listed].index(after) + 1 if after else 0
        page = listed[start : start + 2]  # short pages, so that clients must follow them
        return {
            "data": [self._describe(batch) for batch in page],
            "has_more": start + 2 < len(listed),
            "last_id": page[-1].id if page else None,
        }

    async def _results(self, provider, request):
        return _lines(self._find(request).results)

    async def _delete(self, provider, request):
        self._find(request).deleted = True
        return {"id": request.match_info["id"], "type": "message_batch_deleted"}

    def _finish(self, batch):
        good, bad = [], []
        for key, body in batch.requests.items():
            call = Call(batch.provider, body, batch.headers, batch=True)
            status, reply = (None, None) if self.expires(call) else self._simulator.answer(call)[:2]
            (good if status == 200 else bad).append(_result(batch.provider, key, status, reply))
        good = good[::-1] + good[:1]  # in no order, and one of them twice
        batch.state, batch.results = "ended", good + bad
        if batch.provider == "openai":
            for name, results in (("output_file_id", good), ("error_file_id", bad)):
                batch.asked[name] = self._keep(_lines(results)) if results else None

    def _describe(self, batch):
        if batch.provider == "anthropic":
            ended, counts = (
                batch.state == "ended",
                dict.fromkeys(("errored", "canceled", "expired"), 0),
            )
            counts |= {"processing": 0, "succeeded": 0}
            counts["succeeded" if ended else "processing"] = len(batch.requests)
            results = f"{self._simulator.url('anthropic')}/v1/messages/batches/{batch.id}/results"
            return {
                "id": batch.id,
                "type": "message_batch",
                "created_at": datetime.fromtimestamp(batch.created, UTC).isoformat(),
                "processing_status": "ended" if ended else "in_progress",
                "request_counts": counts,
                "results_url": results if ended else None,
            }
        overflow = {"data": [{"code": "token_limit_exceeded", "message": "Enqueued token limit"}]}
        return {
            **batch.asked,
            "id": batch.id,
            "object": "batch",
            "created_at": int(batch.created),
            "status": {"running": "in_progress", "ended": "completed"}.get(
                batch.state, batch.state
            ),
            "errors": overflow if batch.state == "failed" else None,
        }


def _result(provider, key, status, body):
    if provider == "openai" and status is None:
        error = {"code": "batch_expired", "message": "This request could not be executed in time."}
        return {"id": "r", "custom_id": key, "response": None, "error": error}
    if provider == "openai":
        response = {"status_code": status, "request_id": "r", "body": body}
        return {"id": "r", "custom_id": key, "response": response, "error": None}
    result = (
        {"type": "succeeded", "message": body}
        if status == 200
        else {"type": "errored", "error": body}
    )
    return {"custom_id": key, "result": {"type": "expired"} if status is None else result}


def _lines(results):
    return "".join(json.dumps(result) + "\n" for result in results).encode()
