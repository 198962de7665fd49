"""Ray's Jobs REST API. Ray's own client has no timeouts, and takes seconds to import."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx2

from evalcluster.errors import SetupError

_ADDRESS = re.compile(r"https?://[^\s@?#/]+(/[^\s?#]*)?")
_WHERE = "--address takes the head's dashboard, such as http://127.0.0.1:8265."


class Unreachable(SetupError):
    """It may pass."""


def _token() -> str:
    """From where Ray itself looks."""
    token = os.environ.get("RAY_AUTH_TOKEN", "")
    if os.environ.get("RAY_AUTH_MODE", "").lower() == "disabled":
        return ""
    if not token:
        with suppress(FileNotFoundError):
            file = os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token"
            token = Path(file).read_text("latin-1")
    if not re.fullmatch(r"[!-~]*", token.strip()):
        raise SetupError("Ray's token holds spaces or letters that no token has. Set it again.")
    return token.strip()


class JobServer:
    def __init__(self, address: str) -> None:
        if not _ADDRESS.fullmatch(address):
            raise SetupError(f"{_WHERE} A token goes in RAY_AUTH_TOKEN.")
        self.address = address.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}"} if (token := _token()) else {}

    def check_reachable(self) -> None:
        self._ask("GET", "version")

    def count_nodes(self) -> int:
        alive = "filter_keys=state&filter_predicates=%3D&filter_values=ALIVE"
        return len(self._ask("GET", f"v0/nodes?{alive}")["data"]["result"]["result"])

    def submit(self, job: str, **fields: Any) -> None:
        self._ask("POST", "jobs/", body={"submission_id": job, **fields})

    def jobs(self) -> list[dict[str, Any]]:
        return list(self._ask("GET", "jobs/"))

    def job(self, job: str) -> dict[str, Any]:
        return dict(self._ask("GET", "jobs/{}", job))

    def log(self, job: str) -> str:
        return str(self._ask("GET", "jobs/{}/logs", job)["logs"])

    def stop(self, job: str) -> None:
        self._ask("POST", "jobs/{}/stop", job)

    def _ask(self, method: str, path: str, job: str = "", body: Any = None) -> Any:
        url = f"{self.address}/api/{path.format(quote(job, safe=''))}"
        try:
            reply = httpx2.request(method, url, json=body, headers=self._headers, timeout=60)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise Unreachable(
                f"No Ray job server answers at {self.address} ({error}). {_WHERE}"
            ) from None
        if reply.status_code in (401, 403):
            raise SetupError(
                f"{self.address} refused {'the' if self._headers else 'a call with no'} token. Set "
                "RAY_AUTH_TOKEN to the cluster's; if it has none, set RAY_AUTH_MODE=disabled."
            )
        if reply.status_code == 404 and job:
            raise SetupError(f"{self.address} has no job {job}. `submit status` lists its jobs.")
        if reply.status_code >= 500:
            said = reply.text.strip().rpartition("\n")[2][:300]
            raise Unreachable(f"{self.address} answered HTTP {reply.status_code}: {said}")
        with suppress(ValueError):
            if reply.is_success:
                return reply.json()
        raise SetupError(
            f"{self.address} is no Ray job server (HTTP {reply.status_code}). {_WHERE}"
        )
