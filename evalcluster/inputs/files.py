"""Finding users' files, on disk or on S3, and streaming their text."""

import bz2
import glob
import gzip
import hashlib
import io
import lzma
import os
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from evalcluster.errors import SetupError
from evalcluster.folders import Folder, is_s3, open_folder
from evalcluster.inputs.sources import Source, shown

MAX_LINE_BYTES = 32 << 20
_MAX_WHOLE_BYTES = 1 << 30
_MAX_PACKING = 200  # real runs and corpora pack less than twentyfold
_BLOCK_BYTES = 8 << 20

Blocks = Iterator[tuple[int, bytes]]


class MissingFileError(SetupError):
    pass


def locate(base: Path, path: str) -> str:
    """Where a path in a study file points."""
    if is_s3(path):
        return path
    if "://" in path:
        raise SetupError(f"{path}: give a path on disk, or one that starts with s3://.")
    return str(base / os.path.expanduser(path))  # noqa: PTH111 - Path's raises for ~unknown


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


def is_file(location: str) -> bool:
    """Rather than a folder, or nothing. On S3 this needs no right to list the bucket."""
    if not is_s3(location):
        return Path(location).is_file()
    return location.count("/") > 2 and not location.endswith("/") and exists(location)


def inside(location: str) -> dict[str, int]:
    """The files below a folder, by relative path, with their sizes. A file has none."""
    if is_file(location) or not (is_s3(location) or Path(location).is_dir()):
        return {}
    entries = open_folder(location).list()
    return {entry.key: entry.size for entry in entries if "/." not in f"/{entry.key}"}


def beside(location: str) -> tuple[Folder, str]:
    """The folder that a file lies in, and its name there."""
    parent, slash, name = location.rpartition("/")
    return open_folder(parent + slash), name


def _bucket_of(location: str) -> tuple[Folder, str]:
    """Making a client takes longer than reading a small file, so one serves for a minute."""
    bucket, _, key = location.removeprefix("s3://").partition("/")
    account = sorted(item for item in os.environ.items() if item[0].startswith("AWS_"))
    return _client(f"s3://{bucket}", tuple(account), time.monotonic() // 60), key


@lru_cache(maxsize=8)
def _client(bucket: str, *_: object) -> Folder:
    return open_folder(bucket)


@contextmanager
def opened(location: str) -> Iterator[BinaryIO]:
    folder, name = _bucket_of(location) if is_s3(location) else beside(location)
    try:
        with folder.open(name) as file:
            yield file
    except FileNotFoundError:
        raise MissingFileError(f"{shown(location)}: no such file. Check the path.") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise SetupError(
            f"{shown(location)}: cannot be read ({error}). Was it copied whole?"
        ) from error


def exists(location: str) -> bool:
    with suppress(MissingFileError), opened(location):
        return True
    return False


def fingerprint(location: str) -> str:
    """The SHA-256 of a file as it lies."""
    digest = hashlib.sha256()
    with opened(location) as file:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def fingerprint_of(source: Source) -> str:
    """Returns the SHA-256 of a file, or of a table in memory."""
    if source.frame is None:
        return fingerprint(source.location)
    rows = source.frame.hash_rows().to_numpy().tobytes()
    return hashlib.sha256(f"{source.frame.columns}".encode() + rows).hexdigest()


def unpacking(file: BinaryIO, location: str) -> Any:
    """A file's bytes, unpacked as its ending says."""
    packing = location.lower().rpartition(".")[2]
    if packing in ("zst", "lz4"):
        import pyarrow as pa

        return pa.CompressedInputStream(file, "zstd" if packing == "zst" else packing)
    openers: dict[str, Any] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
    return openers[packing](file) if packing in openers else file


def limit_unpacking(location: str, unpacked: int, packed: int) -> None:
    if unpacked > 2 * MAX_LINE_BYTES + _MAX_PACKING * packed:
        raise SetupError(
            f"{shown(location)}: unpacks to more than the limit of {_MAX_PACKING} times its size. "
            "If it is genuine, save it unpacked."
        )


def pieces(source: Source) -> Iterator[str]:
    """A text file, some megabytes at a time, with LF for every line end."""
    location = source.location
    encoding, size = source.settings.get("encoding", "UTF-8"), 0
    with opened(location) as file, io.TextIOWrapper(unpacking(file, location), encoding) as text:
        try:
            while piece := text.read(_BLOCK_BYTES):
                yield piece if size else piece.removeprefix("\ufeff")
                size += len(piece)
                limit_unpacking(location, size, file.tell())
        except UnicodeError as error:
            near = ""
            if isinstance(error, UnicodeDecodeError):
                near = f", near {error.object[max(0, error.start - 20) : error.end + 20]!r}"
            remedy = source.how_to_set('encoding = "cp1252", "cp949", "utf-16" or the like')
            remedy = "" if location.endswith(".toml") else f", or {remedy}"
            raise SetupError(
                f"{shown(location)}: not {encoding} text{near}. Save it as UTF-8{remedy}. "
                "If it is gzipped, end its name in .gz."
            ) from None


def whole(location: str) -> str:
    """Returns all of a UTF-8 file."""
    return read_text(Source(location))


def read_text(source: Source, text: Iterable[str] | None = None) -> str:
    """All of a file that cannot be read line by line."""
    kept, size = [], 0
    for piece in pieces(source) if text is None else text:
        kept.append(piece)
        if (size := size + len(piece)) > _MAX_WHOLE_BYTES:
            raise SetupError(
                f"{source.shown}: past the limit of 1 GB for a file that is read whole. "
                "Save it as JSON Lines or Parquet."
            )
    return "".join(kept)


def blocks(source: Source, text: Iterable[str] | None = None) -> Blocks:
    """A text file as UTF-8, in blocks of whole lines ending in LF, each with its first's number."""
    number, rest = 1, b""
    encoded = map(str.encode, pieces(source) if text is None else text)
    for piece, following in pairwise(chain(encoded, [b""])):
        if not following and not piece.endswith(b"\n"):
            piece += b"\n"
        if len(rest) + piece.find(b"\n") % (len(piece) + 1) > MAX_LINE_BYTES:
            raise SetupError(f"{source.at(number)}: longer than the limit of 32 MB for a line.")
        if end := piece.rfind(b"\n") + 1:
            block = rest + memoryview(piece)[:end] if rest else piece[:end]
            yield number, block
            if following:
                number, rest = number + count_lines(block), piece[end:]
        else:
            rest += piece


def count_lines(block: bytes) -> int:
    """Thrice as fast as `count`, and other threads can work meanwhile."""
    parts = np.array_split(np.frombuffer(block, np.uint8), 1 + (len(block) >> 19))
    return sum(int(np.count_nonzero(part == ord("\n"))) for part in parts)


def unmistakable(block: bytes) -> tuple[bytes, int]:
    """Polars takes text that starts with x^ for zlib's. Also gives the lines put before it."""
    return (b"\n" + block, 1) if block.startswith(b"x") else (block, 0)
