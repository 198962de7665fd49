"""What `submit` hands to a job. It lies in the store only until the job has picked it up."""

from contextlib import suppress

from evalcluster.errors import SetupError, StoreError
from evalcluster.store.store import Store

_AREA = "staged"
_STALE_SECONDS = 86_400  # Ray gives up on a job that has not started long before


def _key(job: str) -> str:
    return f"{_AREA}/{job}.zip"


def put(store: Store, job: str, bundle: bytes) -> None:
    store.prepare()
    store.folder.write(_key(job), bundle)
    entries = store.folder.list(_AREA)
    now = max((entry.modified for entry in entries), default=0)
    for entry in entries:
        if now - entry.modified > _STALE_SECONDS:
            store.folder.delete(entry.key)


def take(store: Store, job: str) -> bytes:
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
    with suppress(StoreError):  # a later `put` clears it
        store.folder.delete(_key(job))
