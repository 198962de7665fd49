"""Posts a drift alarm to a webhook. The address is a secret, and the message has no study text."""

import os
import re
from collections.abc import Sequence

import httpx2

from evalcluster.errors import SetupError
from evalcluster.settings import DriftSettings
from evalcluster.workflows.drift.result import Check

# Named one by one, so that a field with text or reasoning can never come along.
_FIELDS_SENT = ("judge", "time", "pairs", "kappa", "rho", "agreement", "alarm", "alarms")
_TIMEOUT_SECONDS = 15


def webhook_url(settings: DriftSettings) -> str | None:
    """Returns the webhook's address from the environment or the study, or None if there is none."""
    url = os.environ.get(settings.webhook_env, "") if settings.webhook_env else settings.webhook
    if url is None:
        return None
    if not re.fullmatch(r"https?://\S+", url.strip()):
        place = settings.webhook_env or "drift.webhook"
        raise SetupError(f"{place} must hold the webhook's address, starting with https://.")
    return url.strip()


def call_webhook(url: str, study: str, checks: Sequence[Check]) -> list[str]:
    """Posts the checks. A failure is returned as a note, since the alarm must still be shown."""
    lines = [f"{check.judge}: {alarm}" for check in checks for alarm in check.alarms.values()]
    text = "\n".join([f"evalcluster drift alarm in {study}", *lines])
    text = text.replace("&", "&amp;").replace("<", "&lt;")  # chat tools read <!here> as markup
    body = {
        "text": text,
        "study": study,
        "checks": [{name: getattr(check, name) for name in _FIELDS_SENT} for check in checks],
    }
    try:
        status = httpx2.post(url, json=body, timeout=_TIMEOUT_SECONDS).status_code
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        return [f"The webhook could not be called ({type(error).__name__})."]
    return [] if status < 300 else [f"The webhook answered HTTP {status}."]
