"""One loopback server that stands in for OpenAI, Azure, Anthropic and vLLM.

It rejects what those services document that they reject, keeps their rate limits, and bills.
"""

from tests.simulator.calls import Call, hashed_grade
from tests.simulator.server import KEY, Simulator

__all__ = ["KEY", "Call", "Simulator", "hashed_grade"]
