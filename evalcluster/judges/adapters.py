"""The interface that every adapter has, and how to get a judge's adapter.

An adapter builds a request, reads the reply and classifies an error. Retries, quotas, budget and
storage are written once, outside the adapters.
"""

from datetime import date
from pkgutil import resolve_name
from typing import Protocol

from evalcluster.judges.judge import Judge
from evalcluster.judges.replies import Fault, Reply


class Adapter(Protocol):
    """A connection to the model of one judge."""

    judge: Judge
    limits: dict[str, float]  # the provider's limits per minute, as its latest reply stated them
    down: str | None  # why it can take no calls until `ready` has run, or None if it can

    async def ready(self) -> None:
        """Starts the server or waits for it, if need be. Raises ServerDown if that fails."""

    async def call(self, query: str, title: str, text: str, timeout: float) -> Reply | Fault:
        """Makes one attempt to grade a document, or a window of it, within `timeout` seconds."""

    async def retires(self) -> date | None:
        """Returns the day on which the model is shut down, if that is known."""

    async def close(self) -> None:
        """Closes its connections, and stops any server that it started."""


def connect(judge: Judge, server: str | None = None) -> Adapter:
    """Returns a new adapter for `judge`. `server` chooses one of its `listed_servers`."""
    if server or judge.is_managed:  # the settings allow these only for vLLM
        from evalcluster.judges.providers.vllm_servers import ListedServer, ManagedServer

        return ListedServer(judge, server) if server else ManagedServer(judge)
    class_name = judge.settings.provider_spec.adapter
    assert class_name, "labels are read from their file, and never called"
    adapter: Adapter = resolve_name(class_name)(judge)
    return adapter
