"""Finds users' files, on disk or on S3, and streams their text."""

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
_MAX_WHOLE_BYTES = 1 << 30  # of a file that must be held in memory to be parsed
_MAX_COMPRESSION_RATIO = 200  # real runs and corpora compress less than twentyfold
_BLOCK_BYTES = 8 << 20  # how much of a file is read at once
_CLIENT_SECONDS = 60  # how long an S3 client is reused

# UTF-8 text in blocks of whole lines that end in LF, each with the number of its first line.
Blocks = Iterator[tuple[int, bytes]]


class MissingFileError(SetupError):
    """A file that the study names does not exist. Some commands can use the store instead."""


def locate(base: Path, path: str) -> str:
    """Returns the location that a path stands for, in a study file in the folder `base`."""
    if is_s3(path):
        return path
    if "://" in path:
        raise SetupError(f"{path}: give a path on disk, or one that starts with s3://.")
    return str(base / os.path.expanduser(path))  # noqa: PTH111 - Path's raises for ~unknown


def find(base: Path, pattern: str) -> list[str]:
    """Returns the locations of the files that a path or a glob pattern names, sorted."""
    location = locate(base, pattern)
    if not glob.has_magic(pattern) or Path(location).is_file():
        return [location]
    matches = _glob_s3(pattern) if is_s3(pattern) else _glob_disk(base, pattern)
    if not matches:
        raise MissingFileError(f"{shown(location)}: matches no file. Check the pattern.")
    return matches


def _glob_disk(base: Path, pattern: str) -> list[str]:
    names = glob.glob(os.path.expanduser(pattern), root_dir=base, recursive=True)  # noqa: PTH111, PTH207
    return sorted(str(base / name) for name in names if (base / name).is_file())


def _glob_s3(pattern: str) -> list[str]:
    """Lists the folder above the first wildcard, and returns the files in it that match."""
    parts = pattern.split("/")
    first_wildcard = next(index for index, part in enumerate(parts) if glob.has_magic(part))
    root = "/".join(parts[:first_wildcard])
    rest = "/".join(parts[first_wildcard:])
    return [
        f"{root}/{entry.key}"
        for entry in open_folder(root).list()
        if fnmatchcase(entry.key, rest)
        and ("**" in rest or entry.key.count("/") == rest.count("/"))
    ]


def is_file(location: str) -> bool:
    """Returns whether a file is there, as opposed to a folder or nothing.

    On S3 this needs no right to list the bucket.
    """
    if not is_s3(location):
        return Path(location).is_file()
    return location.count("/") > 2 and not location.endswith("/") and exists(location)


def list_folder(location: str) -> dict[str, int]:
    """Returns the size of each file below a folder, by relative path, leaving out hidden ones.

    Anything that is not a folder has no files.
    """
    if is_file(location) or not (is_s3(location) or Path(location).is_dir()):
        return {}
    entries = open_folder(location).list()
    return {entry.key: entry.size for entry in entries if "/." not in f"/{entry.key}"}


def folder_and_name(location: str) -> tuple[Folder, str]:
    """Returns the folder that a file lies in, and the file's name there."""
    parent, slash, name = location.rpartition("/")
    return open_folder(parent + slash), name


def _bucket_and_key(location: str) -> tuple[Folder, str]:
    """Returns an open bucket and the file's key in it.

    Making a client takes longer than reading a small file, so one is reused for a minute, as long
    as the credentials stay the same.
    """
    bucket, _, key = location.removeprefix("s3://").partition("/")
    credentials = sorted(item for item in os.environ.items() if item[0].startswith("AWS_"))
    period = time.monotonic() // _CLIENT_SECONDS
    return _open_bucket(f"s3://{bucket}", tuple(credentials), period), key


@lru_cache(maxsize=8)
def _open_bucket(bucket: str, *_cache_key: object) -> Folder:
    return open_folder(bucket)


@contextmanager
def open_file(location: str) -> Iterator[BinaryIO]:
    """Opens a file's raw bytes. A failure to read or decompress them becomes a `SetupError`."""
    folder, name = _bucket_and_key(location) if is_s3(location) else folder_and_name(location)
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
    with suppress(MissingFileError), open_file(location):
        return True
    return False


def fingerprint(location: str) -> str:
    """Returns the SHA-256 of a file's bytes, without decompressing them."""
    digest = hashlib.sha256()
    with open_file(location) as file:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def fingerprint_of(source: Source) -> str:
    """Returns the SHA-256 of a file, or of a table in memory."""
    if source.frame is None:
        return fingerprint(source.location)
    rows = source.frame.hash_rows().to_numpy().tobytes()
    return hashlib.sha256(f"{source.frame.columns}".encode() + rows).hexdigest()


def _decompressing(file: BinaryIO, location: str) -> Any:
    """Returns a stream of the file's bytes, decompressed as its last ending says."""
    compression = location.lower().rpartition(".")[2]
    if compression in ("zst", "lz4"):
        import pyarrow as pa

        return pa.CompressedInputStream(file, "zstd" if compression == "zst" else compression)
    openers: dict[str, Any] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
    return openers[compression](file) if compression in openers else file


def decompress(file: BinaryIO, location: str) -> io.BytesIO:
    """Returns all of a file's bytes, decompressed, for a reader that must seek in them."""
    compressed_size = file.seek(0, io.SEEK_END)
    file.seek(0)
    stream = _decompressing(file, location)
    data = io.BytesIO()
    while block := stream.read(_BLOCK_BYTES):
        data.write(block)
        check_compression_ratio(location, data.tell(), compressed_size)
    data.seek(0)
    return data


def check_compression_ratio(location: str, size: int, compressed_size: int) -> None:
    """Refuses a file that grows so much when decompressed that it could exhaust the memory."""
    if size > 2 * MAX_LINE_BYTES + _MAX_COMPRESSION_RATIO * compressed_size:
        raise SetupError(
            f"{shown(location)}: unpacks to more than the limit of {_MAX_COMPRESSION_RATIO} times "
            "its size. If it is genuine, save it unpacked."
        )


def read_chunks(source: Source) -> Iterator[str]:
    """Yields a file's text some megabytes at a time, with LF for every line end and no BOM."""
    encoding = source.settings.get("encoding", "UTF-8")
    size = 0
    with (
        open_file(source.location) as file,
        io.TextIOWrapper(_decompressing(file, source.location), encoding) as text,
    ):
        try:
            while chunk := text.read(_BLOCK_BYTES):
                yield chunk if size else chunk.removeprefix("\ufeff")
                size += len(chunk)
                check_compression_ratio(source.location, size, file.tell())
        except UnicodeError as error:
            raise _encoding_error(source, encoding, error) from None


def _encoding_error(source: Source, encoding: str, error: UnicodeError) -> SetupError:
    near = ""
    if isinstance(error, UnicodeDecodeError):
        near = f", near {error.object[max(0, error.start - 20) : error.end + 20]!r}"
    remedy = "Save it as UTF-8"
    if not source.location.endswith(".toml"):  # a study file cannot say what its own encoding is
        setting = 'encoding = "cp1252", "cp949", "utf-16" or the like'
        remedy += f", or {source.how_to_set(setting)}"
    return SetupError(
        f"{source.shown}: not {encoding} text{near}. {remedy}. "
        "If it is gzipped, end its name in .gz."
    )


def read_utf8(location: str) -> str:
    """Returns all the text of a file that has no settings, such as a study file."""
    return read_text(Source(location))


def read_text(source: Source) -> str:
    """Returns all the text of a file."""
    return join_chunks(read_chunks(source), source)


def join_chunks(chunks: Iterable[str], source: Source) -> str:
    """Returns a file's chunks as one string, for a format that cannot be read line by line."""
    kept = []
    size = 0
    for chunk in chunks:
        kept.append(chunk)
        size += len(chunk)
        if size > _MAX_WHOLE_BYTES:
            raise SetupError(
                f"{source.shown}: past the limit of 1 GB for a file that is read whole. "
                "Save it as JSON Lines or Parquet."
            )
    return "".join(kept)


def line_blocks(chunks: Iterable[str], source: Source) -> Blocks:
    """Regroups a file's chunks into blocks of whole lines."""
    line = 1
    unfinished = b""  # the start of a line that a later chunk ends
    for chunk, next_chunk in pairwise(chain(map(str.encode, chunks), [b""])):
        if not next_chunk and not chunk.endswith(b"\n"):
            chunk += b"\n"
        first_end = chunk.find(b"\n")
        if len(unfinished) + (len(chunk) if first_end < 0 else first_end) > MAX_LINE_BYTES:
            raise SetupError(f"{source.at(line)}: longer than the limit of 32 MB for a line.")
        if first_end < 0:
            unfinished += chunk
            continue
        end = chunk.rfind(b"\n") + 1
        block = unfinished + memoryview(chunk)[:end] if unfinished else chunk[:end]
        yield line, block
        if next_chunk:
            line += count_lines(block)
            unfinished = chunk[end:]


def count_lines(block: bytes) -> int:
    """Returns the number of line ends in a block.

    This is three times as fast as `bytes.count`, and lets other threads work meanwhile. The block
    is taken half a megabyte at a time, which fits in the processor's cache.
    """
    parts = np.array_split(np.frombuffer(block, np.uint8), 1 + (len(block) >> 19))
    return sum(int(np.count_nonzero(part == ord("\n"))) for part in parts)


def pad_for_polars(block: bytes) -> tuple[bytes, int]:
    """Returns a block that Polars will read as text, and how many blank lines were put before it.

    Polars takes bytes that start with `x^` for a zlib stream.
    """
    if block.startswith(b"x"):
        return b"\n" + block, 1
    return block, 0
