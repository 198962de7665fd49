"""The real cross-encoder that the slow tests use."""

from pathlib import Path

import pytest

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"


def downloaded_weights():
    """Returns the model's folder in the hub's cache, or skips the test if it is not there."""
    hub = pytest.importorskip("huggingface_hub", reason="the `local` extra is not installed")
    file = hub.try_to_load_from_cache(MODEL, "model.safetensors")
    if not isinstance(file, str):
        pytest.skip(f"{MODEL} is not downloaded; `make test-all` does that")
    return Path(file).parent
