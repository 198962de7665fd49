"""Reads every file of a store, to find the damaged ones."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from evalcluster.store.parts import DamagedError, read_part
from evalcluster.store.schema import TABLES
from evalcluster.store.store import RESCORES, Store, table_of

_AREAS = (*TABLES, RESCORES, "checkpoints", "studies", "batches", "jobs", "forgotten")
_THREADS = 8
# Every part of a table must have this many of its schema's first columns.
_REQUIRED_COLUMNS = 3


def verify(store: Store) -> tuple[int, dict[str, str]]:
    """Returns how many files were read, and what is wrong with each damaged one, by key."""
    keys = [entry.key for area in _AREAS for entry in store.folder.list(area)]
    with ThreadPoolExecutor(_THREADS) as threads:
        problems = threads.map(partial(_find_problem, store), keys)
    return len(keys), {key: problem for key, problem in zip(keys, problems, strict=True) if problem}


def set_aside(store: Store, key: str) -> None:
    """Moves a file to damaged/, where no reader looks."""
    store.folder.write(f"damaged/{key}", store.folder.read(key))
    store.folder.delete(key)


def _find_problem(store: Store, key: str) -> str | None:
    """Returns what is wrong with a file, or None if nothing is."""
    try:
        if key.endswith(".json"):
            return _record_problem(store, key)
        if key.endswith(".parquet"):
            return _part_problem(store, key)
    except FileNotFoundError:  # compacted since the listing
        return None
    except DamagedError as error:
        return error.reason
    return None


def _record_problem(store: Store, key: str) -> str | None:
    """Reads a JSON record and, if it is a snapshot, the tables that it refers to."""
    record = store.read_json(key) or {}
    for table_key in record.get("tables", {}).values():
        try:
            read_part(store.folder, table_key)
        except (FileNotFoundError, DamagedError):
            return f"its table {table_key} is lost"
    return None


def _part_problem(store: Store, key: str) -> str | None:
    """Reads a part whole, and checks that it has the columns that identify a row."""
    table = read_part(store.folder, key)
    schema = TABLES.get(table_of(key))
    if schema is None:
        return None
    absent = set(schema.names[:_REQUIRED_COLUMNS]) - set(table.column_names)
    return f"it has no column {min(absent)}" if absent else None
