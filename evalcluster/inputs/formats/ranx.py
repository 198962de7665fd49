"""The .lz4 files that ranx saves: a dictionary as CBOR, compressed twice."""

from typing import Any

import cbor2

from evalcluster.errors import SetupError
from evalcluster.inputs import files
from evalcluster.inputs.cells import Frames, convert_frames
from evalcluster.inputs.columns import Shape
from evalcluster.inputs.formats import text
from evalcluster.inputs.records import from_value
from evalcluster.inputs.sources import Source

_LZ4_SIGNATURE = b"\x04\x22\x4d\x18"
_MAX_NESTING = 200


def read(source: Source, shape: Shape) -> Frames:
    """Yields the file's rows. A file that was compressed only once is read as text."""
    value = _load(source)
    if value is None:
        return text.read(source, shape)
    return convert_frames([from_value(value, source, shape)], source, shape)


def _load(source: Source) -> Any:
    with files.open_file(source.location) as file:
        inner = files.decompress(file, source.location)
        if inner.read(len(_LZ4_SIGNATURE)) != _LZ4_SIGNATURE:
            return None
        try:
            return cbor2.load(files.decompress(inner, source.location), max_depth=_MAX_NESTING)
        except cbor2.CBORDecodeError as error:
            raise SetupError(f"{source.shown}: not a file that ranx saved ({error}).") from None
