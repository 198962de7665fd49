"""Checks that a cluster's nodes can do a job, before any of them starts on it."""

import hashlib
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalcluster.errors import SetupError
from evalcluster.folders import is_s3

if TYPE_CHECKING:
    from evalcluster.judges.judge import Judge

REBUILD_ADVICE = "Build the nodes' image from the code that you run here (infra/Dockerfile)."
# A node that has not answered a check by then is not waited for.
_CHECK_SECONDS = 120


@cache
def build_id() -> str:
    """Returns a hash of evalcluster's source: two checkouts can differ under one version number."""
    root = Path(__file__).parents[2]
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(root).as_posix() for path in root.rglob("*.py")):
        digest.update(f"{name}\0{(root / name).read_text('utf-8')}\0".encode())
    return digest.hexdigest()[:12]


def require_build(wanted: str, who: str = "It") -> None:
    """Raises SetupError unless this process runs the wanted build. `who` starts the message."""
    if build_id() != wanted:
        raise SetupError(
            f"{who} has another evalcluster: build {build_id()}, not {wanted}. {REBUILD_ADVICE}"
        )


def _count_nodes() -> int:
    import ray

    return sum(node["Alive"] for node in ray.nodes())


def require_shared_store(store: str, count_nodes: Callable[[], int] = _count_nodes) -> None:
    """Raises SetupError if the store is a local folder and the cluster has several nodes."""
    if not is_s3(store) and (count := count_nodes()) > 1:
        raise SetupError(
            f"The cluster has {count} nodes, which cannot all see the folder {store}. "
            'Set store = "s3://BUCKET/PREFIX".'
        )


def check_nodes(judges: Collection["Judge"], stores: Collection[str]) -> None:
    """Checks that each node that can hold a worker has our code, the keys, and the stores."""
    for store in stores:
        require_shared_store(store)
    # The build comes first, since another build may not even unpickle a judge.
    _on_every_node(require_build, build_id())
    _on_every_node(_require_access, list(judges), list(stores))


def _require_access(judges: list["Judge"], stores: list[str]) -> None:
    """Raises SetupError unless this node has each judge's key, and can open each store."""
    from evalcluster.judges.adapters import connect
    from evalcluster.judges.keys import read_key
    from evalcluster.store.store import Store

    for judge in judges:
        if read_key(judge) is None and judge.settings.provider_spec.sdk_finds_credentials:
            connect(judge)  # its SDK knows of other credentials, and raises if it finds none
    for store in stores:
        Store(store)


def _on_every_node(check: Callable[..., None], *arguments: Any) -> None:
    """Runs `check` on each live node that has CPUs or GPUs, and raises the first one's error."""
    import ray
    from ray.exceptions import RayError, RayTaskError
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    task = ray.remote(num_cpus=0, max_retries=0)(lambda function, *args: function(*args))
    address_by_result = {}
    for node in ray.nodes():
        if node["Alive"] and {"CPU", "GPU"} & node["Resources"].keys():
            on_this_node = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            result = task.options(scheduling_strategy=on_this_node).remote(check, *arguments)
            address_by_result[result] = node["NodeManagerAddress"]
    results = list(address_by_result)
    finished, _ = ray.wait(results, num_returns=len(results), timeout=_CHECK_SECONDS)
    for result in finished:
        try:
            ray.get(result)
        except RayTaskError as error:
            if isinstance(error.cause, SetupError):
                problem = str(error.cause)
            elif lacks_evalcluster(error):
                problem = f"It lacks evalcluster, or has an older one. {REBUILD_ADVICE}"
            else:
                problem = last_line(error)
            address = address_by_result[result]
            raise SetupError(f"The Ray node {address} cannot work. {problem}") from None
        except RayError:  # a node that dies is no reason to stop
            continue


def lacks_evalcluster(ray_error: Exception) -> bool:
    """Returns whether the error means that a node cannot import our code."""
    return "No module named 'evalcluster" in str(ray_error)


def last_line(ray_error: Exception) -> str:
    """Returns the cause of an error of Ray's, without the traceback before it."""
    return str(ray_error).strip().splitlines()[-1][:300]
