"""The study file, as pydantic models."""

from evalcluster.study.judges import JudgeSettings, PriceSettings
from evalcluster.study.settings import FILE_NAME, DriftSettings, StudySettings, study_path
from evalcluster.study.tables import Count, Table, Text, read_toml

__all__ = [
    "FILE_NAME",
    "Count",
    "DriftSettings",
    "JudgeSettings",
    "PriceSettings",
    "StudySettings",
    "Table",
    "Text",
    "read_toml",
    "study_path",
]
