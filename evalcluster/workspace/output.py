"""Writes the files that users ask for, such as exports and reports, without harming the study."""

from collections.abc import Iterable
from pathlib import Path

from evalcluster.errors import SetupError
from evalcluster.folders import is_s3
from evalcluster.inputs.files import folder_and_name, locate
from evalcluster.inputs.sources import shown


def write_output(
    output: str, data: bytes, input_files: Iterable[str], store: str, study_folder: Path
) -> None:
    """Writes `data` to a path or an s3:// address, unless that is an input or lies in the store."""
    target = locate(Path.cwd(), output)
    real_target = _resolved(target)
    if real_target in map(_resolved, input_files):
        raise SetupError(f"{shown(target)} is an input of this study. Choose another name.")
    # A store may be the study's own folder, or above it. Outputs must then be allowed within it.
    real_store = _resolved(store)
    if real_target.is_relative_to(real_store) and not study_folder.is_relative_to(real_store):
        raise SetupError(f"{shown(target)} lies in the store. Choose another place.")
    if not is_s3(target) and Path(target).exists() and not Path(target).is_file():
        raise SetupError(f"{shown(target)} is not an ordinary file. Choose another name.")
    folder, name = folder_and_name(target if is_s3(target) else str(real_target))
    folder.write(name, data)


def _resolved(location: str) -> Path:
    """Returns a location with its links followed, so that two names of one file are equal."""
    return Path(location) if is_s3(location) else Path(location).resolve()
