"""What each service accepts, and the shape of its replies and errors."""

import math
import re

from tests.simulator.calls import Rejected, require

OPENAI_EFFORTS = {  # model: the efforts it takes, its default first
    "gpt-4.1-2025-04-14": [],
    "gpt-4.1-2026-02-02": [],
    "gpt-4.1-mini-2025-04-14": [],
    "gpt-6-luna": ["medium", "none", "low", "high"],
    "gpt-6.1-terra": ["medium", "none", "low", "high"],
    "gpt-6-astra": ["medium", "low", "high"],
    "house-model": [],
}
CLAUDE_THINKING = {
    "claude-haiku-4-5-20251001": "off",
    "claude-sonnet-4-6": "off",
    "claude-haiku-5-5": "default",
    "claude-sonnet-5": "default",
    "claude-sonnet-5-5": "always",
}
_OPENAI_FIELDS = {
    *("model", "messages", "response_format", "max_completion_tokens", "max_tokens", "store"),
    *("temperature", "reasoning_effort", "prompt_cache_options", "seed", "top_p"),
    *("logprobs", "top_logprobs"),
}
_CLAUDE_FIELDS = {
    *("model", "system", "messages", "max_tokens", "output_config", "thinking", "temperature")
}


def _strict(schema):
    require(schema["type"] == "object", "invalid_schema", "response_format needs an object root")
    require(schema.get("additionalProperties") is False, "invalid_schema", "additionalProperties")
    require(set(schema["required"]) == set(schema["properties"]), "invalid_schema", "required")
    grade = schema["properties"]["grade"]
    require(not {"minimum", "maximum"} & set(grade), "invalid_schema", "bounds are not supported")
    return max(grade["enum"])


def check_chat(call, model):
    """Returns the top grade, and whether the model thinks."""
    body = call.body
    top = _strict(body["response_format"]["json_schema"]["schema"])
    require(body.get("top_logprobs", 0) <= 20, "invalid_value", "top_logprobs is at most 20")
    require(body.get("logprobs") or "top_logprobs" not in body, "invalid_value", "logprobs is off")
    if call.provider == "vllm":  # it ignores fields that it does not know
        return top, False
    require(model in OPENAI_EFFORTS, "model_not_found", f"The model {model} does not exist", 404)
    for key in body.keys() - _OPENAI_FIELDS:
        raise Rejected(400, "unknown_parameter", f"Unknown parameter: {key}")
    efforts = OPENAI_EFFORTS[model]
    effort = body.get("reasoning_effort", efforts[0] if efforts else None)
    require(effort in (efforts or [None]), "unsupported_value", f"reasoning_effort {effort}")
    thinks = effort not in (None, "none")
    require(not (thinks and "temperature" in body), "unsupported_value", "Only temperature 1")
    has_logprobs = not thinks and model != "house-model"
    require(has_logprobs or "logprobs" not in body, "unsupported_parameter", "logprobs")
    require(not (efforts and "max_tokens" in body), "unsupported_parameter", "max_tokens")
    require(efforts or "prompt_cache_options" not in body, "unsupported_parameter", "cache options")
    return top, thinks


def check_messages(call, model):
    body, invalid = call.body, "invalid_request_error"
    require(model in CLAUDE_THINKING, "not_found_error", f"model: {model}", 404)
    for key in body.keys() - _CLAUDE_FIELDS:
        raise Rejected(400, invalid, f"{key}: Extra inputs are not permitted")
    require("max_tokens" in body, invalid, "max_tokens: Field required")
    mode, off = CLAUDE_THINKING[model], body.get("thinking") == {"type": "disabled"}
    old = call.headers.get("anthropic-version") == "2023-06-01"
    require("temperature" not in body or (old and mode == "off"), invalid, "temperature is removed")
    require(not (off and mode == "always"), invalid, "thinking cannot be disabled")
    return _strict(body["output_config"]["format"]["schema"]), mode != "off" and not off


def _logprobs(call, text):
    """The grade given has 0.7, the next one 0.2, and a token that is no grade the rest."""
    top = _strict(call.body["response_format"]["json_schema"]["schema"])

    def entry(token):
        odds = {token: 1}
        if token.isdecimal():
            odds = {token: 0.7, str((int(token) + 1) % (top + 1)): 0.2, "\n": 0.1}
        ranked = [{"token": other, "logprob": math.log(p)} for other, p in odds.items()]
        return ranked[0] | {"top_logprobs": ranked[: call.body.get("top_logprobs", 0)]}

    tokens = re.findall(r"\d|[a-z]+|[^\da-z]+", text or "")
    return {"content": None if call.fault == "no-logprobs" else list(map(entry, tokens))}


def chat_reply(call, model, text, thinks):
    message = {"role": "assistant", "content": text, "refusal": None}
    if call.fault == "refusal":
        message |= {"content": None, "refusal": "I cannot help with that."}
    finish = {"cut-off": "length", "filtered": "content_filter"}.get(call.fault, "stop")
    logprobs = _logprobs(call, text) if call.body.get("logprobs") else None
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "choices": [
            {"index": 0, "message": message, "logprobs": logprobs, "finish_reason": finish}
        ],
        "usage": {
            "prompt_tokens": call.input_tokens,
            "completion_tokens": call.output_tokens,
            "total_tokens": call.input_tokens + call.output_tokens,
        },
    }


def messages_reply(call, model, text, thinks):
    content = [{"type": "thinking", "thinking": "Perhaps 0.", "signature": "s"}] * thinks
    content += [{"type": "text", "text": text}] * (text is not None)
    stops = {
        "cut-off": "max_tokens",
        "refusal": "refusal",
        "unenforced": "schema_enforcement_failed",
    }
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": stops.get(call.fault, "end_turn"),
        "usage": {"input_tokens": call.input_tokens, "output_tokens": call.output_tokens},
    }


def error_body(provider, error):
    if provider == "anthropic":
        kinds = {400: "invalid_request", 401: "authentication", 404: "not_found", 429: "rate_limit"}
        kind = f"{kinds.get(error.status, 'overloaded' if error.status == 529 else 'api')}_error"
        inner = {"type": kind, "message": error.message, "details": {"error_code": error.code}}
        return {"type": "error", "error": inner, "request_id": "req_1"}
    code = error.status if provider == "vllm" else error.code
    return {"error": {"message": error.message, "type": "error", "code": code, "param": None}}


def scripted_error(call, key):
    """The errors that a test can ask for by name."""
    claude = call.provider == "anthropic"
    if seconds := re.fullmatch(r"429 for ([\d.]+)", call.fault or ""):
        return Rejected(429, "rate_limit_exceeded", "Slow down", {"retry-after": seconds[1]})
    overlong = "prompt is too long" if claude else "This model's maximum context length is 2048"
    cap = "enforced_spend_limit_reached" if claude else "project_spend_limit_exceeded"
    errors = {
        "429": (429, "rate_limit_exceeded", "Rate limit reached"),
        "500": (500, "server_error", "The server had an error"),
        "529": (529 if claude else 503, "server_is_overloaded", "Overloaded"),
        "context": (400, "context_length_exceeded" * (not claude), overlong),
        "prompt-filter": (400, "content_filter", "The prompt was filtered"),
        "403": (403, "blocked", "The firewall dislikes this text"),
        "spend-cap": (429, cap, "No more this month"),
        "own-spend-cap": (400, "", "You have reached your specified API usage limits"),
        "echo-400": (400, "bad_request", f"Something is odd about Bearer {key}"),
        "echo-401": (401, "invalid_api_key", f"Incorrect API key provided: {key}"),
        "echo-500": (500, "server_error", f"Failed for {key}"),
    }
    return Rejected(*errors[call.fault]) if call.fault in errors else None
