"""Finding users' files, on disk or on S3, and streaming their lines."""

import glob
import gzip
import hashlib
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import BinaryIO

from evalcluster.errors import SetupError
from evalcluster.folders import Folder, is_s3, open_folder

MAX_LINE_BYTES = 32 << 20
_BLOCK_BYTES = 8 << 20


class MissingFileError(SetupError):
    pass


def locate(base: Path, path: str) -> str:
    """Where a path in a study file points."""
    if is_s3(path):
        return path
    if "://" in path:
        raise SetupError(f"{path}: give a path on disk, or one that starts with s3://.")
    return str(base / os.path.expanduser(path))  # noqa: PTH111 - Path's raises for ~unknown


def shown(location: str) -> str:
    """A location as a user in the current folder would type it."""
    return location.removeprefix(f"{Path.cwd()}{os.sep}")


def find(base: Path, pattern: str) -> list[str]:
    """The files that a path or a glob pattern names, sorted."""
    location = locate(base, pattern)
    if not glob.has_magic(pattern) or Path(location).is_file():
        return [location]
    if files := _matches(base, pattern):
        return files
    raise MissingFileError(f"{shown(location)}: matches no file. Check the pattern.")


def _matches(base: Path, pattern: str) -> list[str]:
    if not is_s3(pattern):
        names = glob.glob(os.path.expanduser(pattern), root_dir=base, recursive=True)  # noqa: PTH111, PTH207
        return sorted(str(base / name) for name in names if (base / name).is_file())
    parts = pattern.split("/")
    fixed = next(index for index, part in enumerate(parts) if glob.has_magic(part))
    root, rest = "/".join(parts[:fixed]), "/".join(parts[fixed:])
    return [
        f"{root}/{entry.key}"
        for entry in open_folder(root).list()
        if fnmatchcase(entry.key, rest)
        and ("**" in rest or entry.key.count("/") == rest.count("/"))
    ]


def beside(location: str) -> tuple[Folder, str]:
    """The folder that a file lies in, and its name there."""
    parent, slash, name = location.rpartition("/")
    return open_folder(parent + slash), name


@contextmanager
def _opened(location: str) -> Iterator[BinaryIO]:
    folder, name = beside(location)
    try:
        with folder.open(name) as file:
            yield file
    except FileNotFoundError:
        raise MissingFileError(f"{shown(location)}: no such file. Check the path.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise SetupError(
            f"{shown(location)}: cannot be read ({error}). Was it copied whole?"
        ) from error


def exists(location: str) -> bool:
    with suppress(MissingFileError), _opened(location):
        return True
    return False


def fingerprint(location: str) -> str:
    """The SHA-256 of a file as it lies."""
    digest = hashlib.sha256()
    with _opened(location) as file:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def blocks(location: str) -> Iterator[tuple[int, str]]:
    """A text file in blocks of whole lines ending in LF, each with its first line's number."""
    number = 1
    with _opened(location) as file:
        unpacked = gzip.open(file) if location.lower().endswith(".gz") else file  # noqa: SIM115
        with io.TextIOWrapper(unpacked, encoding="utf-8-sig") as text:
            try:
                while block := text.read(_BLOCK_BYTES):
                    rest = text.readline(MAX_LINE_BYTES)
                    if len(rest) == MAX_LINE_BYTES:
                        where = at(location, number + block.count("\n"))
                        raise SetupError(f"{where}: longer than the limit of 32 MB for a line.")
                    block += rest
                    yield number, block
                    number += block.count("\n")
            except UnicodeDecodeError as error:
                near = error.object[max(0, error.start - 20) : error.end + 20]
                raise SetupError(
                    f"{shown(location)}: not UTF-8 text, near {near!r}. Save it as UTF-8; "
                    "if it is gzipped, end its name in .gz."
                ) from None


def lines(location: str) -> Iterator[tuple[int, str]]:
    """The lines of a text file that are not blank, with their numbers."""
    for first, block in blocks(location):
        for number, line in enumerate(block.split("\n"), first):
            if line and not line.isspace():
                yield number, line


def at(location: str, line: int) -> str:
    return f"{shown(location)}, line {line}"
