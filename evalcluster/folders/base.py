"""The interface that local folders and S3 folders share."""

from typing import BinaryIO, NamedTuple, Protocol


class Entry(NamedTuple):
    """A file in a folder's listing."""

    key: str  # its path within the folder, with "/" between the names
    size: int  # in bytes
    modified: float  # in seconds since the epoch, by the clock of the machine that holds the folder


class Folder(Protocol):
    """A folder of files, each named by a key.

    Reading a missing key raises FileNotFoundError. Any other failure raises StoreError.
    """

    location: str

    def list(self, prefix: str = "", after: str = "") -> list[Entry]:
        """Returns all files under the subfolder `prefix`, sorted by key. A missing one is empty.

        With `after`, it returns only those whose names within the subfolder sort after that.
        """

    def read(self, key: str) -> bytes:
        """Returns the whole file."""

    def open(self, key: str) -> BinaryIO:
        """Returns a seekable reader, for files too large to read whole."""

    def write(self, key: str, data: bytes) -> None:
        """Writes a file atomically, so that readers see all of it or none, and durably."""

    def delete(self, key: str) -> None:
        """Deletes a file, if it exists."""


def is_s3(location: str) -> bool:
    return location.startswith("s3://")
