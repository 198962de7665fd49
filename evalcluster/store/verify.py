"""Reading every file of the store, to find the damaged ones."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from evalcluster.folders import Entry
from evalcluster.store.parts import DamagedError, read_part
from evalcluster.store.schema import TABLES
from evalcluster.store.store import RESCORES, Store, table_of

_AREAS = (*TABLES, RESCORES, "checkpoints", "studies", "batches", "jobs", "forgotten")


def verify(store: Store) -> tuple[int, dict[str, str]]:
    """How many files were read, and what is wrong with which."""
    entries = [entry for area in _AREAS for entry in store.folder.list(area)]
    with ThreadPoolExecutor(8) as threads:
        problems = threads.map(lambda entry: _problem(store, entry), entries)
    found = {
        entry.key: problem for entry, problem in zip(entries, problems, strict=True) if problem
    }
    return len(entries), found


def _problem(store: Store, entry: Entry) -> str | None:
    try:
        with suppress(FileNotFoundError):  # compacted since the listing
            if entry.key.endswith(".json"):
                record = store.read_json(entry.key) or {}
                for key in record.get("tables", {}).values():
                    if _is_missing_or_damaged(store, key):
                        return f"its table {key} is lost"
            elif entry.key.endswith(".parquet"):
                table = read_part(store.folder, entry.key)
                needed = TABLES.get(table_of(entry.key))
                if needed and (absent := set(needed.names[:3]) - set(table.column_names)):
                    return f"it has no column {min(absent)}"
    except DamagedError as error:
        return error.reason
    return None


def _is_missing_or_damaged(store: Store, key: str) -> bool:
    try:
        read_part(store.folder, key)
    except (FileNotFoundError, DamagedError):
        return True
    return False


def set_aside(store: Store, key: str) -> None:
    """Moves a file to damaged/, where no reader looks."""
    store.folder.write(f"damaged/{key}", store.folder.read(key))
    store.folder.delete(key)
