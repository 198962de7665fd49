"""The adapter for each provider. Retries, quotas, budget and storage live outside them."""

from datetime import date
from importlib import import_module
from typing import Protocol

from evalcluster.judges.judge import Judge
from evalcluster.judges.replies import Fault, Reply


class Adapter(Protocol):
    judge: Judge
    limits: dict[str, float]  # per minute, as the latest reply stated them
    down: str | None  # why it can take no call until `ready`

    async def ready(self) -> None: ...

    async def call(self, query: str, title: str, text: str, timeout: float) -> Reply | Fault: ...

    async def retires(self) -> date | None: ...

    async def close(self) -> None: ...


def connect(judge: Judge, server: str | None = None) -> Adapter:
    """`server` is one of the judge's `listed_servers`."""
    if server or judge.is_managed:
        from evalcluster.judges.providers.vllm_servers import ListedServer, ManagedServer

        return ListedServer(judge, server) if server else ManagedServer(judge)
    module, name = judge.settings.provider_spec.adapter.split(".")
    adapter: Adapter = getattr(import_module(f"evalcluster.judges.providers.{module}"), name)(judge)
    return adapter
