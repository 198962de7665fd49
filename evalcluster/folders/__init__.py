"""One interface to a folder of files, whether it is on disk or on S3."""

from evalcluster.folders.base import Entry, Folder, is_s3
from evalcluster.folders.local import LocalFolder

__all__ = ["Entry", "Folder", "is_s3", "open_folder"]


def open_folder(location: str) -> Folder:
    """Returns the folder at a local path or at `s3://BUCKET/PREFIX`. It need not exist yet."""
    if is_s3(location):
        # Imported here, because botocore is slow to load.
        from evalcluster.folders.s3 import S3Folder

        return S3Folder(location)
    return LocalFolder(location)
