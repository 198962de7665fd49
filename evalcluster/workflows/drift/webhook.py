"""Telling someone of an alarm. The address is a secret, and the message holds no study text."""

import os
import re
from collections.abc import Sequence

import httpx2

from evalcluster.errors import SetupError
from evalcluster.settings import DriftSettings
from evalcluster.workflows.drift.result import Check

_SENT = ("judge", "time", "pairs", "kappa", "rho", "agreement", "alarm", "alarms")


def webhook_of(settings: DriftSettings) -> str | None:
    url = os.environ.get(settings.webhook_env, "") if settings.webhook_env else settings.webhook
    if url is not None and not re.fullmatch(r"https?://\S+", url.strip()):
        place = settings.webhook_env or "drift.webhook"
        raise SetupError(f"{place} must hold the webhook's address, starting with https://.")
    return url and url.strip()


def call_webhook(url: str, study: str, checks: Sequence[Check]) -> list[str]:
    """Returns a note if it fails: the alarm itself must still be reported."""
    lines = (f"{check.judge}: {alarm}" for check in checks for alarm in check.alarms.values())
    text = "\n".join([f"evalcluster drift alarm in {study}", *lines])
    body = {
        "text": text.replace("&", "&amp;").replace(
            "<", "&lt;"
        ),  # chat tools read <!here> as markup
        "study": study,
        "checks": [{name: getattr(check, name) for name in _SENT} for check in checks],
    }
    try:
        status = httpx2.post(url, json=body, timeout=15).status_code
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        return [f"The webhook could not be called ({type(error).__name__})."]
    return [] if status < 300 else [f"The webhook answered HTTP {status}."]
