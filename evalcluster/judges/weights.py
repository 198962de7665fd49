"""Identifies the exact open weights that a judge's model name stands for."""

import hashlib
import os
import re
from pathlib import Path

from evalcluster.errors import SetupError
from evalcluster.inputs.files import fingerprint
from evalcluster.judges.judge import Judge

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

# The files that a folder's hash covers. Changing these would rename checkpoints.
_CROSS_ENCODER_SUFFIXES = (".safetensors", ".bin", ".json", ".txt", ".model")
_LLM_SUFFIXES = (*_CROSS_ENCODER_SUFFIXES, ".jinja", ".gguf")
_FULL_COMMIT = re.compile("[0-9a-f]{40}")


def is_folder(judge: Judge) -> bool:
    """Returns whether the model is a folder of weights, and not a name on the Hugging Face hub."""
    return Path(judge.model).is_absolute()


def revision_of(judge: Judge) -> str:
    """Returns the model's commit on the hub, or for a folder a hash of its files."""
    revision = judge.pin.revision
    if not is_folder(judge) and revision and _FULL_COMMIT.fullmatch(revision):
        return revision
    try:
        return _folder_hash(judge) if is_folder(judge) else _hub_commit(judge)
    except Exception as error:  # the hub, its HTTP client and the files each raise their own types
        raise load_error(judge, error) from None


def _hub_commit(judge: Judge) -> str:
    """Returns the commit that the judge's revision means, which names its folder in the cache."""
    from huggingface_hub import hf_hub_download

    config = hf_hub_download(judge.model, "config.json", revision=judge.pin.revision)
    return Path(config).parent.name


def _folder_hash(judge: Judge) -> str:
    """Returns a hash of the model's files that is as long as a commit."""
    suffixes = _LLM_SUFFIXES if judge.is_llm else _CROSS_ENCODER_SUFFIXES
    files = sorted(path for path in Path(judge.model).iterdir() if path.suffix in suffixes)
    fingerprints = "".join(fingerprint(str(file)) for file in files)
    return hashlib.sha256(fingerprints.encode()).hexdigest()[:40]


def load_error(judge: Judge, cause: Exception) -> SetupError:
    """Returns the error for a model that could not be found or loaded."""
    reason = (str(cause) or type(cause).__name__).splitlines()[0][:300]
    return SetupError(
        f"Cannot load {judge.model} for the judge {judge.name}. Check its name, and that "
        f"huggingface.co can be reached. {reason}"
    )
