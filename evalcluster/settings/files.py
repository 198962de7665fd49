"""`[files."PATH"]`: how to read a file that leaves room for doubt."""

import io
from typing import Literal

from pydantic import field_validator

from evalcluster.settings.validation import SettingsTable, Text


class FileSettings(SettingsTable):
    # Columns, by role. An empty name says that the file has no such column.
    query_id: str | None = None
    query: str | None = None
    doc_id: str | None = None
    title: str | None = None
    text: str | list[Text] | None = None
    score: str | None = None
    rank: str | None = None
    system: str | None = None
    grade: str | None = None

    header: list[str] | None = None  # for a file that has none
    order: Literal["highest", "lowest", "listed"] | None = None
    between: Text | None = None  # what parts the results within a cell
    split: Text | None = None  # of a BEIR folder, or of MTEB's predictions
    decimal: Literal[".", ","] | None = None
    quoted: bool | None = None
    encoding: Text | None = None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), name)
        except LookupError:
            raise ValueError('not a known encoding, such as "cp1252" or "utf-16"') from None
        return name
