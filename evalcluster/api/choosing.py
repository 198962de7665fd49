"""Choosing among systems with few judgments."""

from evalcluster.api.base import StudyBase


class Choosing(StudyBase):
    pass
