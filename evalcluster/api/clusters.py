"""Running on a cluster."""

from evalcluster.api.base import StudyBase


class Clusters(StudyBase):
    pass
