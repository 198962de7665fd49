"""A `Folder` in a bucket on S3, or on any S3-compatible server."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import botocore.loaders
import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from botocore.utils import parse_timestamp

from evalcluster.errors import StoreError
from evalcluster.folders.base import Entry

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_CONFIG = Config(
    # Several S3-compatible servers reject the newer checksum trailers.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
    max_pool_connections=32,
    connect_timeout=5,
    read_timeout=30,
)
# All sessions share this loader, which caches botocore's description of the S3 API. Each input file
# opens a folder, and parsing that description again would be most of the cost.
_LOADER = botocore.loaders.create_loader()
_READ_BUFFER_BYTES = 1 << 20


def _parse_timestamp(value: str) -> datetime:
    """Parses the usual form directly. botocore's parser would take most of a listing's time."""
    return datetime.fromisoformat(value) if value.endswith("Z") else parse_timestamp(value)


class S3Folder:
    """The objects under `s3://BUCKET/PREFIX`, reached with boto3's usual settings."""

    def __init__(self, location: str) -> None:
        self.location = location.rstrip("/")
        self._bucket, _, prefix = self.location.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        with self._as_store_error("open"):
            session = botocore.session.get_session()
            session.register_component("data_loader", _LOADER)
            session.get_component("response_parser_factory").set_parser_defaults(
                timestamp_parser=_parse_timestamp
            )
            if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
                # Instance metadata is contacted only when the user asks for it.
                session.get_component("credential_provider").remove("iam-role")
            self._s3 = cast("S3Client", session.create_client("s3", config=_CONFIG))

    def list(self, prefix: str = "", after: str = "") -> list[Entry]:
        with self._as_store_error("list"):
            folder = self._prefix
            if prefix:
                folder += f"{prefix.rstrip('/')}/"
            start: dict[str, Any] = {"StartAfter": folder + after} if after else {}
            paginator = self._s3.get_paginator("list_objects_v2")
            pages = paginator.paginate(Bucket=self._bucket, Prefix=folder, **start)
            entries = []
            for page in pages:
                for item in page.get("Contents", []):
                    if not item["Key"].endswith("/"):  # some tools mark folders with such objects
                        key = item["Key"][len(self._prefix) :]
                        entries.append(Entry(key, item["Size"], item["LastModified"].timestamp()))
            return sorted(entries)

    def read(self, key: str) -> bytes:
        return self.read_range(key)

    def read_range(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        """Returns the bytes from `start` up to `end`; with no `end`, the whole object."""
        byte_range: dict[str, Any] = {} if end is None else {"Range": f"bytes={start}-{end - 1}"}
        with self._as_store_error("read"):
            reply = self._s3.get_object(Bucket=self._bucket, Key=self._prefix + key, **byte_range)
            return reply["Body"].read()

    def open(self, key: str) -> BinaryIO:
        with self._as_store_error("read"):
            head = self._s3.head_object(Bucket=self._bucket, Key=self._prefix + key)
        return io.BufferedReader(_RangeReader(self, key, head["ContentLength"]), _READ_BUFFER_BYTES)

    def write(self, key: str, data: bytes) -> None:
        with self._as_store_error("write to"):
            self._s3.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data)

    def delete(self, key: str) -> None:
        with self._as_store_error("delete in"):
            self._s3.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    @contextmanager
    def _as_store_error(self, action: str) -> Iterator[None]:
        """Turns botocore's errors into FileNotFoundError, or a StoreError with advice."""
        problem = f"Cannot {action} {self.location}"
        try:
            yield
        except ClientError as error:
            code = error.response.get("Error", {}).get("Code", "")
            if code in ("NoSuchKey", "404"):
                raise FileNotFoundError(self.location) from error
            if code == "NoSuchBucket":
                raise StoreError(
                    f"{problem}: there is no bucket {self._bucket}. Create it, or correct the name."
                ) from error
            raise StoreError(
                f"{problem}: the server answered {code}. Check AWS_ACCESS_KEY_ID, "
                "AWS_SECRET_ACCESS_KEY and the bucket's policy."
            ) from error
        except NoCredentialsError as error:
            raise StoreError(
                f"{problem}: no AWS credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY "
                "or AWS_PROFILE; for an EC2 instance's role, set AWS_EC2_METADATA_DISABLED=false."
            ) from error
        except (BotoCoreError, ValueError) as error:
            raise StoreError(
                f"{problem}: {error}. Check AWS_ENDPOINT_URL, and that the server is up."
            ) from error


class _RangeReader(io.RawIOBase):
    """Reads an object by range requests, so that a reader of a few columns fetches only those."""

    def __init__(self, folder: S3Folder, key: str, size: int) -> None:
        self._folder = folder
        self._key = key
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + len(buffer), self._size)
        if end <= self._position:
            return 0
        data = self._folder.read_range(self._key, self._position, end)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
