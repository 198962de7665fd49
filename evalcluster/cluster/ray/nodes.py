"""Whether a cluster's nodes can do a job, found out before any of them starts on it."""

import hashlib
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalcluster.errors import SetupError
from evalcluster.folders import is_s3

if TYPE_CHECKING:
    from evalcluster.judges.judge import Judge

REBUILD = "Build the nodes' image from the code that you run here (infra/Dockerfile)."
_ANSWER_SECONDS = 120


@cache
def build_id() -> str:
    """Names this very code: two checkouts can differ under one version number."""
    root, digest = Path(__file__).parents[2], hashlib.sha256()
    for name in sorted(path.relative_to(root).as_posix() for path in root.rglob("*.py")):
        digest.update(f"{name}\0{(root / name).read_text('utf-8')}\0".encode())
    return digest.hexdigest()[:12]


def require_build(wanted: str, who: str = "It") -> None:
    if build_id() != wanted:
        raise SetupError(
            f"{who} has another evalcluster: build {build_id()}, not {wanted}. {REBUILD}"
        )


def _count_nodes() -> int:
    import ray

    return sum(node["Alive"] for node in ray.nodes())


def require_shared(store: str, count_nodes: Callable[[], int] = _count_nodes) -> None:
    if not is_s3(store) and (count := count_nodes()) > 1:
        raise SetupError(
            f"The cluster has {count} nodes, which cannot all see the folder {store}. "
            'Set store = "s3://BUCKET/PREFIX".'
        )


def check_nodes(judges: Collection["Judge"], stores: Collection[str]) -> None:
    """Asks every node that can hold a worker for its code, its keys and its way to the store."""
    for store in stores:
        require_shared(store)
    # Another edition may not even unpickle a judge.
    _on_every_node(require_build, build_id())
    _on_every_node(_require_access, list(judges), list(stores))


def _require_access(judges: list["Judge"], stores: list[str]) -> None:
    from evalcluster.judges.adapters import connect
    from evalcluster.judges.keys import read_key
    from evalcluster.store.store import Store

    for judge in judges:
        if read_key(judge) is None and judge.settings.provider_spec.sdk_finds_credentials:
            connect(judge)  # its SDK knows other credentials, and has the last word
    for store in stores:
        Store(store)


def _on_every_node(check: Callable[..., None], *arguments: Any) -> None:
    import ray
    from ray.exceptions import RayError, RayTaskError
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    task = ray.remote(num_cpus=0, max_retries=0)(lambda check, *given: check(*given))
    asked = {
        task.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote(check, *arguments): node["NodeManagerAddress"]
        for node in ray.nodes()
        if node["Alive"] and {"CPU", "GPU"} & node["Resources"].keys()
    }
    answered, _ = ray.wait(list(asked), num_returns=len(asked), timeout=_ANSWER_SECONDS)
    for answer in answered:
        try:
            ray.get(answer)
        except RayTaskError as error:
            problem = str(error).strip().splitlines()[-1][:300]
            if isinstance(error.cause, SetupError):
                problem = str(error.cause)
            elif "No module named 'evalcluster" in str(error):
                problem = f"It lacks evalcluster, or has an older one. {REBUILD}"
            raise SetupError(f"The Ray node {asked[answer]} cannot work. {problem}") from None
        except RayError:  # a node that dies is no reason to stop
            continue
