"""The study file and the campaign file, as pydantic models.

The names and the order of the models' fields are part of stored snapshots and keys. Do not change
them.
"""

from evalcluster.settings.judges import JudgeSettings, PriceSettings
from evalcluster.settings.study import FILE_NAME, DriftSettings, StudySettings, study_path
from evalcluster.settings.validation import Count, SettingsTable, Text, read_toml

__all__ = [
    "FILE_NAME",
    "Count",
    "DriftSettings",
    "JudgeSettings",
    "PriceSettings",
    "SettingsTable",
    "StudySettings",
    "Text",
    "read_toml",
    "study_path",
]
