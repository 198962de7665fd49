"""The port that Prometheus scrapes."""

import errno
import re
import socket
import time
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalcluster.errors import SetupError

if TYPE_CHECKING:
    from wsgiref.types import StartResponse, WSGIEnvironment

    from prometheus_client import CollectorRegistry

# How many ports are tried, from the given one up. Jobs on one machine take the next that is free.
_PORTS = 4


class MetricsServer:
    """prometheus_client's HTTP server, with a note of when it was last scraped."""

    def __init__(self, host: str, port: int, registry: "CollectorRegistry") -> None:
        from prometheus_client import make_wsgi_app, start_http_server

        # When the latest finished scrape began; before the first, when the server started.
        self.scraped_at = time.monotonic()
        self._metrics_app = make_wsgi_app(registry)
        # Left to itself, the library may take a name such as localhost for its IPv6 address.
        self._server, _ = start_http_server(port, socket.gethostbyname(host), registry)
        self._server.set_app(self._serve_scrape)

    def _serve_scrape(
        self, environ: "WSGIEnvironment", start_response: "StartResponse"
    ) -> Iterator[bytes]:
        """Serves the metrics, and notes the scrape only once its reply has been sent."""
        began = time.monotonic()
        yield from self._metrics_app(environ, start_response)
        self.scraped_at = began

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def listen(address: str, registry: "CollectorRegistry") -> MetricsServer | None:
    """Returns a server on HOST:PORT or one of the next ports. If all are taken, it only warns."""
    parts = re.fullmatch(r"([\w.-]+):([1-9][0-9]{0,4})", address)
    if not parts:
        raise SetupError(f"EVALCLUSTER_METRICS takes HOST:PORT (127.0.0.1:9464), not {address}.")
    host = parts[1]
    first_port = int(parts[2])
    for port in range(first_port, first_port + _PORTS):
        try:
            return MetricsServer(host, port, registry)
        except (OSError, OverflowError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise SetupError(
                    f"EVALCLUSTER_METRICS: cannot listen on {address} ({error}). Give an address "
                    "of this machine."
                ) from None
    warnings.warn(f"This job has no metrics: {address} and the next ports are taken.", stacklevel=1)
    return None
