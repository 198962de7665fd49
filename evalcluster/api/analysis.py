"""Follow-up questions, which cost nothing."""

from evalcluster.api.base import StudyBase


class Analysis(StudyBase):
    pass
