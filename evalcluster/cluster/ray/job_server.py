"""A client for Ray's Jobs REST API. Ray's own has no timeouts, and takes seconds to import."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx2

from evalcluster.errors import SetupError

# An address with no user name, password or query, any of which could hold a secret.
_ADDRESS = re.compile(r"https?://[^\s@?#/]+(/[^\s?#]*)?")
_ADDRESS_HINT = "--address takes the head's dashboard, such as http://127.0.0.1:8265."
_TIMEOUT_SECONDS = 60


class JobServerUnreachable(SetupError):
    """The job server did not answer, or had an error of its own. A later try may work."""


class JobServer:
    """The job server on a Ray cluster's head. Every method raises SetupError if it fails."""

    def __init__(self, address: str) -> None:
        if not _ADDRESS.fullmatch(address):
            raise SetupError(f"{_ADDRESS_HINT} A token goes in RAY_AUTH_TOKEN.")
        self.address = address.rstrip("/")
        token = _read_token()
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def check_reachable(self) -> None:
        """Checks the address and the token."""
        self._request("GET", "version")

    def count_nodes(self) -> int:
        """Returns how many of the cluster's nodes are alive."""
        only_alive = "filter_keys=state&filter_predicates=%3D&filter_values=ALIVE"
        return len(self._request("GET", f"v0/nodes?{only_alive}")["data"]["result"]["result"])

    def submit(self, job: str, **fields: Any) -> None:
        """Starts a job under the id `job`. The fields are those of Ray's JobSubmitRequest."""
        self._request("POST", "jobs/", body={"submission_id": job, **fields})

    def jobs(self) -> list[dict[str, Any]]:
        """Returns Ray's details of every job."""
        return list(self._request("GET", "jobs/"))

    def job(self, job: str) -> dict[str, Any]:
        """Returns Ray's details of one job."""
        return dict(self._request("GET", "jobs/{}", job))

    def log(self, job: str) -> str:
        """Returns all that the job has printed so far."""
        return str(self._request("GET", "jobs/{}/logs", job)["logs"])

    def stop(self, job: str) -> None:
        """Asks the job to stop, and does not wait for that."""
        self._request("POST", "jobs/{}/stop", job)

    def _request(self, method: str, path: str, job: str = "", body: Any = None) -> Any:
        """Returns the JSON reply to a request. A `{}` in the path stands for the job's id."""
        url = f"{self.address}/api/{path.format(quote(job, safe=''))}"
        try:
            reply = httpx2.request(
                method, url, json=body, headers=self._headers, timeout=_TIMEOUT_SECONDS
            )
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise JobServerUnreachable(
                f"No Ray job server answers at {self.address} ({error}). {_ADDRESS_HINT}"
            ) from None
        if reply.is_success:
            with suppress(ValueError):
                return reply.json()
        raise self._error_for(reply, job)

    def _error_for(self, reply: httpx2.Response, job: str) -> SetupError:
        """Returns the error for a reply that is not a success with JSON in it."""
        status = reply.status_code
        if status in (401, 403):
            return SetupError(
                f"{self.address} refused {'the' if self._headers else 'a call with no'} token. Set "
                "RAY_AUTH_TOKEN to the cluster's; if it has none, set RAY_AUTH_MODE=disabled."
            )
        if status == 404 and job:
            return SetupError(f"{self.address} has no job {job}. `submit status` lists its jobs.")
        if status >= 500:
            last_line = reply.text.strip().rpartition("\n")[2][:300]
            return JobServerUnreachable(f"{self.address} answered HTTP {status}: {last_line}")
        return SetupError(f"{self.address} is no Ray job server (HTTP {status}). {_ADDRESS_HINT}")


def _read_token() -> str:
    """Returns Ray's token from where Ray itself looks for it, or "" if there is none."""
    if os.environ.get("RAY_AUTH_MODE", "").lower() == "disabled":
        return ""
    token = os.environ.get("RAY_AUTH_TOKEN", "")
    if not token:
        with suppress(FileNotFoundError):
            file = os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token"
            token = Path(file).read_text("latin-1")
    token = token.strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise SetupError("Ray's token holds spaces or letters that no token has. Set it again.")
    return token
