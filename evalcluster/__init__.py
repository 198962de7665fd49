"""Find the best retrieval system with pooled LLM judgments."""

from evalcluster.api import Campaign, Cluster, Study
from evalcluster.errors import SetupError

score = Study.score

__all__ = ["Campaign", "Cluster", "SetupError", "Study", "score"]
