"""Starting a private Ray, or joining a cluster."""

import logging
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from evalcluster.errors import SetupError

Environment = Mapping[str, str | None]

_PROXY_VARIABLES = ("http_proxy", "HTTP_PROXY", "no_proxy", "NO_PROXY")


def set_environment(values: Environment) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextmanager
def _environment(values: Environment) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    set_environment(values)
    try:
        yield
    finally:
        set_environment(before)


@contextmanager
def ray_session(address: str) -> Iterator[Environment]:
    """Yields the variables that workers must put back. A caller's own Ray is used, and left up."""
    import ray
    from ray._private import ray_constants

    if ray.is_initialized():
        yield {}
        return
    # Under `uv run`, Ray would upload the current folder, with the study's text in it.
    ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    with ExitStack() as stack:
        stack.callback(ray.shutdown)
        restore: Environment = {}
        try:
            if address == "local":
                restore = {name: os.environ.get(name) for name in _PROXY_VARIABLES}
                stack.enter_context(_on_loopback(ray_constants))
                with _environment(_no_way_out(stack)):
                    ray.init("local", include_dashboard=False, **quiet)
            else:
                _check_reachable(address)
                ray.init(address, **quiet)
        except SetupError:
            raise
        except Exception as error:  # Ray has no one type for a failed start
            reason = (str(error).strip() or type(error).__name__).splitlines()[0][:300]
            raise SetupError(
                f"Cannot use Ray at {address}: {reason} Check the address, RAY_AUTH_TOKEN, and "
                "that the cluster has the same Ray and Python."
            ) from None
        yield restore


@contextmanager
def _on_loopback(ray_constants: Any) -> Iterator[None]:
    """Ray's switch for single-machine use. It reads it on import, which may be long past."""
    before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        with _environment(
            {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
        ):
            yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


def _no_way_out(stack: ExitStack) -> Environment:
    """Ray asks cloud metadata servers where it is, with no switch. This proxy refuses it."""
    closed = stack.enter_context(socket.socket())
    closed.bind(("127.0.0.1", 0))
    proxy, direct = f"http://127.0.0.1:{closed.getsockname()[1]}", "127.0.0.1,localhost"
    return dict(zip(_PROXY_VARIABLES, (proxy, proxy, direct, direct), strict=True))


def _check_reachable(address: str) -> None:
    """Ray retries a dead address for many minutes."""
    if address == "auto":
        return
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not port.isdecimal() or not host or "/" in host:
        raise SetupError(f"--ray takes local, auto, or the head's HOST:PORT (6379), not {address}.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, OverflowError) as error:
        raise SetupError(
            f"No Ray cluster answers at {address} ({error}). Start one, or use --ray local."
        ) from None
