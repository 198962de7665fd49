"""The port that Prometheus scrapes."""

import errno
import re
import threading
import time
import warnings
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from evalcluster.errors import SetupError

_PORTS = 4  # jobs on one machine take the next that is free


class MetricsServer(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, text: Callable[[], str]) -> None:
        super().__init__((host, port), _Handler)
        self.text = text
        self.scraped = time.monotonic()  # when the latest scrape began; at first, the start
        threading.Thread(target=self.serve_forever, args=[0.1], daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: MetricsServer
    timeout = 10

    def do_GET(self) -> None:
        began, body = time.monotonic(), self.server.text().encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        self.server.scraped = began

    def log_message(self, *_: object) -> None:
        pass


def listen(address: str, text: Callable[[], str]) -> MetricsServer | None:
    parts = re.fullmatch(r"([\w.-]+):([1-9][0-9]{0,4})", address)
    if not parts:
        raise SetupError(f"EVALCLUSTER_METRICS takes HOST:PORT (127.0.0.1:9464), not {address}.")
    for port in range(int(parts[2]), int(parts[2]) + _PORTS):
        try:
            return MetricsServer(parts[1], port, text)
        except (OSError, OverflowError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise SetupError(
                    f"EVALCLUSTER_METRICS: cannot listen on {address} ({error}). Give an address "
                    "of this machine."
                ) from None
    warnings.warn(f"This job has no metrics: {address} and the next ports are taken.", stacklevel=1)
    return None
