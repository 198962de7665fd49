import asyncio
import json
import math
import threading
from contextlib import nullcontext

from aiohttp import web

from tests.simulator import protocols
from tests.simulator.batches import Batches
from tests.simulator.calls import Call, Rejected, hashed_grade, require
from tests.simulator.limits import Limits

KEY = "sk-planted-0123456789abcdefghij"
_ALIASES = {"gpt-4.1": "gpt-4.1-2025-04-14", "claude-haiku-4-5": "claude-haiku-4-5-20251001"}
_PATHS = {"openai": "/v1", "azure": "", "anthropic": "", "vllm": "/vllm/v1"}


class Simulator:
    """Tests steer it through its attributes, and read `calls`."""

    def __init__(self, host="127.0.0.1", port=0, vllm_key=None):
        """With `vllm_key` it is a vLLM server alone, at the paths that one has."""
        self._host, self.port, self._vllm_key = host, port, vllm_key
        self.healthy = True
        self.calls = []
        self.grade = hashed_grade  # (query, document, top grade)
        self.fault = lambda call: None  # names a scripted error or a bad reply
        self.text = lambda call: None  # replaces the reply's text
        self.latency = lambda call: 0
        self.limits = Limits()
        self.aliases = dict(_ALIASES)
        self.retirements = {}  # model: a date or None; the others are not described
        self.hooked = []  # what was posted to /hook
        self.needs_key = True
        self.slots = nullcontext()  # a semaphore here makes calls queue, as on a GPU
        self.in_flight = self.most_in_flight = 0
        self.batches = Batches(self)

    def url(self, provider):
        return f"http://127.0.0.1:{self.port}{_PATHS[provider]}"

    @property
    def billed(self):
        return [call for call in self.calls if call.input_tokens]

    def spent(self, input_price, output_price):
        return sum(
            (call.input_tokens * input_price + call.output_tokens * output_price)
            / (2e6 if call.batch else 1e6)
            for call in self.calls
        )

    def __enter__(self):
        app = web.Application(client_max_size=300 << 20)
        for provider, path in (
            ("vllm" if self._vllm_key else "openai", "/v1/chat/completions"),
            ("azure", "/openai/deployments/{deployment}/chat/completions"),
            ("vllm", "/vllm/v1/chat/completions"),
            ("anthropic", "/v1/messages"),
        ):
            app.router.add_post(path, self._handler(provider))
        app.add_routes([web.get("/v1/models/{name}", self._model), web.post("/hook", self._hook)])
        app.add_routes(web.get(path, self._health) for path in ("/health", "/vllm/health"))
        app.router.add_get("/v1/models", self._models)
        app.add_routes(self.batches.routes())
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
        self._loop = asyncio.new_event_loop()
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(
            web.TCPSite(self._runner, self._host, self.port, backlog=2048).start()
        )
        self.port = self._runner.addresses[0][1]
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _stop(self):
        await self._runner.cleanup()
        hanging = asyncio.all_tasks() - {asyncio.current_task()}
        for task in hanging:
            task.cancel()
        await asyncio.gather(*hanging, return_exceptions=True)

    async def _health(self, request):
        return web.Response(status=200 if self.healthy else 503)

    async def _models(self, request):
        known = request.headers.get("authorization") == f"Bearer {self._vllm_key}"
        return web.json_response({"data": []}, status=200 if known else 401)

    async def _model(self, request):
        name = request.match_info["name"]
        if name not in self.retirements:
            raise web.HTTPNotFound
        day = self.retirements[name]
        claude = {"retires_at": day and f"{day}T00:00:00Z"}
        return web.json_response(
            claude if "claude" in name else {"shutdown_date": day and str(day)}
        )

    async def _hook(self, request):
        self.hooked.append(await request.json())
        return web.Response()

    def authenticate(self, provider, headers):
        given = headers.get("api-key" if provider == "azure" else "authorization", "")
        if self._vllm_key or (self.needs_key and provider != "vllm"):
            right = given.removeprefix("Bearer ") == (self._vllm_key or KEY)
            require(right, "invalid_api_key", f"Incorrect API key provided: {given}", 401)

    def _handler(self, provider):
        async def handle(request):
            headers = {name.lower(): value for name, value in request.headers.items()}
            body = await request.json()
            if not body.get("messages"):  # some clients ask this way for the limits
                return web.json_response({}, status=400, headers=self.limits.headers(provider))
            call = Call(provider, body, headers)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            try:
                return await self._serve(call, request)
            finally:
                self.in_flight -= 1

        return handle

    async def _serve(self, call, request):
        try:
            self.authenticate(call.provider, call.headers)
            dated = call.provider != "azure" or "api-version" in request.query
            require(dated, "404", "Resource not found", 404)
            self._admit(call)
            status, body, headers = self.answer(call)
        except Rejected as error:
            self.calls.append(call)
            status, body, headers = self._refusal(call, error)
        headers = {**self.limits.headers(call.provider), **headers}
        if status == 200 and (seconds := 3600 if call.fault == "hang" else self.latency(call)):
            async with self.slots:
                await asyncio.sleep(seconds)
        self.limits.charge({"output_tokens": call.output_tokens})
        text = json.dumps(body)
        if call.fault == "reset":
            request.transport.abort()
        elif call.fault == "torn":
            text = text[: len(text) // 2]
        return web.Response(
            text=text, status=status, headers=headers, content_type="application/json"
        )

    def _admit(self, call):
        tokens = max(call.max_tokens, len(call.prompt) / 4)
        if wait := self.limits.admit(
            {"requests": 1, "tokens": tokens, "input_tokens": _count(call)}
        ):
            headers = {"retry-after": str(math.ceil(wait))}
            if call.provider != "anthropic":
                headers["retry-after-ms"] = str(math.ceil(wait * 1000))
            raise Rejected(429, "rate_limit_exceeded", "Rate limit reached", headers)

    def _refusal(self, call, error):
        call.status = error.status
        return error.status, protocols.error_body(call.provider, error), error.headers

    def answer(self, call):
        """Status, body and headers. Online calls and batches both end here."""
        self.calls.append(call)
        claude = call.provider == "anthropic"
        model = self.aliases.get(call.body["model"], call.body["model"])
        try:
            top, thinks = (protocols.check_messages if claude else protocols.check_chat)(
                call, model
            )
            call.fault = self.fault(call)
            if error := protocols.scripted_error(call, KEY):
                raise error
        except Rejected as error:
            return self._refusal(call, error)
        grade = 7 if call.fault == "off-scale" else self.grade(call.query, call.document, top)
        reasoning = f"On a scale of 0 to {top}, about '{call.document[:40]}'."
        reasons = {"reasoning": reasoning} if call.asks_for_reasoning else {}
        text = self.text(call) or json.dumps(reasons | {"grade": grade})
        call.status, call.input_tokens = 200, _count(call)
        call.output_tokens = len(text) // 4 + (30 if reasons else 3) + 500 * thinks
        if call.fault == "cut-off" or call.output_tokens > call.max_tokens > 0:
            call.fault, call.output_tokens, text = "cut-off", call.max_tokens, text[:25]
        shape = protocols.messages_reply if claude else protocols.chat_reply
        return 200, shape(call, model, None if call.fault == "null" else text, thinks), {}


def _count(call):
    return len(call.prompt.encode()) // 4 + 40
