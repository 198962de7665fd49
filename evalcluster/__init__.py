"""Find the best retrieval system with pooled LLM judgments."""

from evalcluster.api import Study
from evalcluster.errors import SetupError

score = Study.score

__all__ = ["SetupError", "Study", "score"]
