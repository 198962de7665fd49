import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from evalcluster.errors import StoreError
from evalcluster.folders.base import Entry


class LocalFolder:
    def __init__(self, location: str) -> None:
        self.location = location
        self._root = Path(location)

    def list(self, prefix: str = "", after: str = "") -> list[Entry]:
        with self._explained("list"):
            return sorted(self._walk(prefix.rstrip("/"), after))

    def _walk(self, key: str, after: str = "") -> Iterator[Entry]:
        with suppress(FileNotFoundError), os.scandir(self._root / key) as entries:
            for entry in (entry for entry in entries if entry.name > after):
                inner = f"{key}/{entry.name}".lstrip("/")
                if entry.is_dir():
                    yield from self._walk(inner)
                elif not entry.name.startswith("."):
                    with suppress(FileNotFoundError):  # deleted since the scan
                        stat = entry.stat()
                        yield Entry(inner, stat.st_size, stat.st_mtime)

    def read(self, key: str) -> bytes:
        with self._explained("read"):
            return (self._root / key).read_bytes()

    def open(self, key: str) -> BinaryIO:
        with self._explained("read"):
            return (self._root / key).open("rb")

    def write(self, key: str, data: bytes) -> None:
        path = self._root / key
        partial = path.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
            directory = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(directory)  # makes the new name durable too
            finally:
                os.close(directory)
        except OSError as error:
            with suppress(OSError):
                partial.unlink()
            raise StoreError(f"Cannot write {path}: {error.strerror}.") from error

    def delete(self, key: str) -> None:
        with self._explained("delete in"):
            (self._root / key).unlink(missing_ok=True)

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise
        except OSError as error:
            place = error.filename or self.location
            raise StoreError(f"Cannot {action} {place}: {error.strerror}.") from error
