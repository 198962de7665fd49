"""Find the best retrieval system with pooled LLM judgments."""

from evalcluster.api import Study
from evalcluster.api.clusters import Campaign, Cluster
from evalcluster.errors import SetupError

score = Study.score

__all__ = ["Campaign", "Cluster", "SetupError", "Study", "score"]
