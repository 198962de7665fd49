"""Ways to fill and inspect the store of a test study."""

import pytest

# For `parametrize("on_s3", FOLDER_AND_S3)`.
FOLDER_AND_S3 = [
    pytest.param(False, id="folder"),
    pytest.param(True, id="s3", marks=pytest.mark.slow),
]


def store_location(request, *, on_s3):
    """Returns the location of a new, empty store."""
    if on_s3:
        return request.getfixturevalue("s3").new_store()
    return str(request.getfixturevalue("tmp_path") / "shared-store")


def part_paths(folder, table="judgments"):
    """Returns the Parquet files of one table in the study's local store."""
    return sorted((folder.path / "store" / table).rglob("*.parquet"))


def store_files(folder):
    """Returns the content of every file in the study's local store, by path."""
    return {path: path.read_bytes() for path in folder.path.glob("store/**/*") if path.is_file()}


def add_systems_and_run(folder, count=3):
    """Adds systems one run at a time, which leaves several parts. Returns the last result."""
    for number in range(count):
        folder.add_system(f"added{number}")
        result = folder.save().run()
    return result
