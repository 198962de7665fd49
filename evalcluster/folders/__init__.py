"""One type for a folder of files, on disk or on S3."""

from evalcluster.folders.base import Entry, Folder, is_s3
from evalcluster.folders.local import LocalFolder

__all__ = ["Entry", "Folder", "is_s3", "open_folder"]


def open_folder(location: str) -> Folder:
    if is_s3(location):
        from evalcluster.folders.s3 import S3Folder

        return S3Folder(location)
    return LocalFolder(location)
