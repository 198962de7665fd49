"""A `Folder` on the local file system."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from evalcluster.errors import StoreError
from evalcluster.folders.base import Entry


class LocalFolder:
    """A folder on disk. Listings leave out hidden files, which include unfinished writes."""

    def __init__(self, location: str) -> None:
        self.location = location
        self._root = Path(location)

    def list(self, prefix: str = "", after: str = "") -> list[Entry]:
        with self._as_store_error("list"):
            return sorted(self._walk(prefix.rstrip("/"), after))

    def _walk(self, key: str, after: str = "") -> Iterator[Entry]:
        """Yields the files under the subfolder `key`, skipping its own entries up to `after`."""
        with suppress(FileNotFoundError), os.scandir(self._root / key) as entries:
            for entry in entries:
                if entry.name <= after:
                    continue
                child_key = f"{key}/{entry.name}".lstrip("/")
                if entry.is_dir():
                    yield from self._walk(child_key)
                elif not entry.name.startswith("."):
                    with suppress(FileNotFoundError):  # deleted since the scan
                        stat = entry.stat()
                        yield Entry(child_key, stat.st_size, stat.st_mtime)

    def read(self, key: str) -> bytes:
        with self._as_store_error("read"):
            return (self._root / key).read_bytes()

    def open(self, key: str) -> BinaryIO:
        with self._as_store_error("read"):
            return (self._root / key).open("rb")

    def write(self, key: str, data: bytes) -> None:
        path = self._root / key
        temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with temporary.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
            _sync_directory(path.parent)
        except OSError as error:
            with suppress(OSError):
                temporary.unlink()
            raise StoreError(f"Cannot write {path}: {error.strerror}.") from error

    def delete(self, key: str) -> None:
        with self._as_store_error("delete in"):
            (self._root / key).unlink(missing_ok=True)

    @contextmanager
    def _as_store_error(self, action: str) -> Iterator[None]:
        """Turns any OS error but a missing file into a StoreError that names the action."""
        try:
            yield
        except FileNotFoundError:
            raise
        except OSError as error:
            path = error.filename or self.location
            raise StoreError(f"Cannot {action} {path}: {error.strerror}.") from error


def _sync_directory(path: Path) -> None:
    """Flushes a directory to disk, which makes the name of a new file in it durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
