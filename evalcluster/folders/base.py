from typing import BinaryIO, NamedTuple, Protocol


class Entry(NamedTuple):
    key: str
    size: int
    modified: float  # by the folder's own clock


class Folder(Protocol):
    """A missing key raises FileNotFoundError; any other trouble, StoreError."""

    location: str

    def list(self, prefix: str = "", after: str = "") -> list[Entry]:
        """The files below a subfolder, sorted by key; those that sort `after` a name in it."""

    def read(self, key: str) -> bytes: ...

    def open(self, key: str) -> BinaryIO:
        """A seekable reader, for files too large to read whole."""

    def write(self, key: str, data: bytes) -> None:
        """Readers see the whole file or none of it, and it is durable on return."""

    def delete(self, key: str) -> None: ...


def is_s3(location: str) -> bool:
    return location.startswith("s3://")
