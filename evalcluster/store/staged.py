"""Passes a study's bundle from `submit` to its job, through the store.

The bundle stays in the store only until the job has picked it up.
"""

from contextlib import suppress

from evalcluster.errors import SetupError, StoreError
from evalcluster.store.store import Store

_AREA = "staged"
# A bundle of this age is deleted. Long before that, Ray gives up on a job that has not started.
_STALE_SECONDS = 86_400


def _key(job: str) -> str:
    return f"{_AREA}/{job}.zip"


def put(store: Store, job: str, bundle: bytes) -> None:
    """Writes a job's bundle, and deletes the bundles of jobs that never started."""
    store.prepare()
    store.folder.write(_key(job), bundle)
    entries = store.folder.list(_AREA)
    now = max((entry.modified for entry in entries), default=0)  # by the store's clock
    for entry in entries:
        if now - entry.modified > _STALE_SECONDS:
            store.folder.delete(entry.key)


def take(store: Store, job: str) -> bytes:
    """Returns a job's bundle, and deletes it from the store."""
    try:
        bundle = store.folder.read(_key(job))
    except FileNotFoundError:
        raise SetupError(
            f"The head node does not find this job's study in {store.location}. It must see the "
            'same store as you do: set store = "s3://BUCKET/PREFIX", and check its '
            "AWS_ENDPOINT_URL."
        ) from None
    discard(store, job)
    return bundle


def discard(store: Store, job: str) -> None:
    """Deletes a job's bundle, if it can."""
    with suppress(StoreError):  # a later `put` deletes it
        store.folder.delete(_key(job))
