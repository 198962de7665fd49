"""Decides what an HTTP error means: wait and retry, stop the job, or fail this one pair."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from evalcluster.judges import models
from evalcluster.judges.judge import Judge
from evalcluster.judges.keys import key_variable
from evalcluster.judges.replies import Fault, Reply, failed

# What the providers' error bodies say for each cause.
_SPEND_LIMIT = re.compile(
    r"spend_limit|usage_limit|insufficient_quota|credit.balance|billing_|API usage limits"
)
_PROMPT_TOO_LONG = re.compile(
    r"context.(length|window)|prompt is too long|request.too.large", re.IGNORECASE
)
_CONTENT_FILTER = re.compile(r"content_filter|content_policy|invalid_prompt|content filtering")
_REJECTED_SETTING = re.compile(
    r"temperature|effort|thinking|max_(completion_)?tokens|response_format|output_config"
    r"|unsupported_(parameter|value)"
)


def classify_error(
    judge: Judge, status: int, body: Any, raw: str, headers: Mapping[str, str]
) -> Reply | Fault:
    """Returns a failed Reply if the pair caused the error, and otherwise a Fault.

    `raw` is the response's text, and `body` that text parsed as JSON, or None. The text is searched
    as well as the status, because providers use one status for several causes.
    """
    detail = _describe_error(status, body, raw)
    subject = f"The judge {judge.name}"
    if status == 402 or (status < 500 and _SPEND_LIMIT.search(raw)):
        return Fault(
            "stop",
            f"{subject} has reached a spend limit at its provider. Raise it, and run "
            f"again. {detail}",
        )
    if status in (401, 403) and not _CONTENT_FILTER.search(raw):
        variable = key_variable(judge)
        remedy = f"Check {variable}." if variable else "Name the key's variable in api_key_env."
        message = f"{subject} was refused access. {remedy} {detail}"
        return Fault("stop" if status == 401 else "forbidden", message)
    if status in (404, 405, 410) or 300 <= status < 400 or "model_not_found" in raw:
        remedy = models.retirement_note(judge.pin.snapshot, judge.retires) or (
            f"It is retired or misspelt: check model and base_url under [judges.{judge.name}]."
        )
        return Fault("gone", f"{subject} cannot find the model {judge.model}. {remedy} {detail}")
    if status < 500 and _PROMPT_TOO_LONG.search(raw):
        return context_failure(judge, raw)
    if status == 429:
        return Fault("throttled", detail, retry_after=_retry_after(headers))
    if status in (200, 408, 409) or status >= 500:  # a 200 comes here if its body is an error
        return Fault("busy", detail, retry_after=_retry_after(headers))
    if _CONTENT_FILTER.search(raw):
        return failed("filtered", detail, raw)
    if _REJECTED_SETTING.search(raw):
        return Fault(
            "settings",
            f"{subject} sent a setting that {judge.model} rejects. Check temperature, "
            f"reasoning_effort and max_tokens under [judges.{judge.name}]. {detail}",
        )
    return failed("rejected", detail, raw)


def cut_off_failure(judge: Judge) -> Reply:
    """Returns the failure for a reply that reached max_tokens before it was complete."""
    return failed(
        "cut-off",
        f"The reply was cut off. Raise judges.{judge.name}.max_tokens "
        f"(now {judge.max_tokens}); if the server's context is short, lower window.",
    )


def context_failure(judge: Judge, raw: str | None = None) -> Reply:
    """Returns the failure for a prompt that is longer than the model's context."""
    return failed(
        "context",
        f"The prompt is too long for the model. Lower judges.{judge.name}.window "
        f"(now {judge.window} characters).",
        raw,
    )


def _describe_error(status: int, body: Any, raw: str) -> str:
    """Returns the status with the server's own message, or else with the start of its text."""
    error = (body.get("error") or body) if isinstance(body, dict) else None
    message = error.get("message") if isinstance(error, dict) else None
    return f"HTTP {status}: {str(message or raw)[:400].strip()}"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Returns the seconds that the server asks us to wait, whether as a duration or a time."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
