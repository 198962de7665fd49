"""`[files."PATH"]`: how to read an input file whose layout cannot be detected."""

import io
from typing import Literal

from pydantic import field_validator

from evalcluster.settings.validation import SettingsTable, Text


class FileSettings(SettingsTable):
    """The settings of one input file. A setting left at None is detected from the file."""

    # The column that has each role. An empty name says that the file has no such column.
    query_id: str | None = None
    query: str | None = None
    doc_id: str | None = None
    title: str | None = None
    text: str | list[Text] | None = None
    score: str | None = None
    rank: str | None = None
    system: str | None = None
    grade: str | None = None

    header: list[str] | None = None  # the column names, for a file that has no header line
    order: Literal["highest", "lowest", "listed"] | None = None  # which results rank first
    between: Text | None = None  # the separator between several results in one cell
    split: Text | None = None  # which split of a BEIR folder, or of MTEB's predictions
    decimal: Literal[".", ","] | None = None
    quoted: bool | None = None
    encoding: Text | None = None

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), name)
        except LookupError:
            raise ValueError('not a known encoding, such as "cp1252" or "utf-16"') from None
        return name
