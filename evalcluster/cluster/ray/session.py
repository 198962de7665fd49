"""Starts a private Ray on this machine, or joins a cluster."""

import logging
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from evalcluster.errors import SetupError

# Environment variables. None means that the variable is not set.
Environment = Mapping[str, str | None]

_PROXY_VARIABLES = ("http_proxy", "HTTP_PROXY", "no_proxy", "NO_PROXY")
_QUIET_OPTIONS = {"logging_level": logging.ERROR, "log_to_driver": False}
_CONNECT_SECONDS = 10


def set_environment(values: Environment) -> None:
    """Sets or removes each variable in this process."""
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextmanager
def _temporary_environment(values: Environment) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    set_environment(values)
    try:
        yield
    finally:
        set_environment(before)


@contextmanager
def ray_session(address: str) -> Iterator[Environment]:
    """Connects to Ray for the length of the block. "local" starts a private one.

    Yields the environment variables that workers must restore, because Ray was started with other
    values. If the caller is already connected to a Ray, that one is used and left running.
    """
    import ray
    from ray._private import ray_constants

    if ray.is_initialized():
        yield {}
        return
    # Under `uv run`, Ray would upload the current folder, with the study's text in it.
    ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    with ExitStack() as stack:
        stack.callback(ray.shutdown)
        to_restore: Environment = {}
        try:
            if address == "local":
                to_restore = {name: os.environ.get(name) for name in _PROXY_VARIABLES}
                stack.enter_context(_on_loopback(ray_constants))
                with _temporary_environment(_refusing_proxy(stack)):
                    ray.init("local", include_dashboard=False, **_QUIET_OPTIONS)
            else:
                _check_reachable(address)
                ray.init(address, **_QUIET_OPTIONS)
        except SetupError:
            raise
        except Exception as error:  # Ray has no one type for a failed start
            reason = (str(error).strip() or type(error).__name__).splitlines()[0][:300]
            raise SetupError(
                f"Cannot use Ray at {address}: {reason} Check the address, RAY_AUTH_TOKEN, and "
                "that the cluster has the same Ray and Python."
            ) from None
        yield to_restore


@contextmanager
def _on_loopback(ray_constants: Any) -> Iterator[None]:
    """Makes Ray listen on loopback only, by its switch for single-machine use.

    Ray reads the switch's variable on import, which may be long past, so its constant is set too.
    """
    before = ray_constants.ENABLE_RAY_CLUSTER
    ray_constants.ENABLE_RAY_CLUSTER = False
    try:
        with _temporary_environment(
            {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
        ):
            yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


def _refusing_proxy(stack: ExitStack) -> Environment:
    """Returns variables that send all HTTP, except to loopback, to a port that refuses it.

    Ray asks cloud metadata servers where it is running, and has no switch to turn that off.
    """
    bound_not_listening = stack.enter_context(socket.socket())
    bound_not_listening.bind(("127.0.0.1", 0))
    proxy = f"http://127.0.0.1:{bound_not_listening.getsockname()[1]}"
    loopback = "127.0.0.1,localhost"
    return {"http_proxy": proxy, "HTTP_PROXY": proxy, "no_proxy": loopback, "NO_PROXY": loopback}


def _check_reachable(address: str) -> None:
    """Raises SetupError if nothing listens at the address, which Ray would retry for minutes."""
    if address == "auto":
        return
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not port.isdecimal() or not host or "/" in host:
        raise SetupError(f"--ray takes local, auto, or the head's HOST:PORT (6379), not {address}.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=_CONNECT_SECONDS).close()
    except (OSError, OverflowError) as error:
        raise SetupError(
            f"No Ray cluster answers at {address} ({error}). Start one, or use --ray local."
        ) from None
