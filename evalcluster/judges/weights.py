"""Which open weights a name means."""

import hashlib
import os
import re
from pathlib import Path

from evalcluster.errors import SetupError
from evalcluster.inputs.files import fingerprint
from evalcluster.judges.judge import Judge

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

# Frozen: these decide a folder's hash, and so its checkpoint.
_SUFFIXES = (".safetensors", ".bin", ".json", ".txt", ".model")
_CHAT_SUFFIXES = (*_SUFFIXES, ".jinja", ".gguf")


def is_folder(judge: Judge) -> bool:
    return Path(judge.model).is_absolute()


def revision_of(judge: Judge) -> str:
    """The hub's commit, or for a folder a hash of its files."""
    if not is_folder(judge) and re.fullmatch("[0-9a-f]{40}", judge.pin.revision or ""):
        return str(judge.pin.revision)
    try:
        return _hash(judge) if is_folder(judge) else _commit(judge)
    except Exception as error:  # the hub, its HTTP client and the files each have their own
        raise cannot_load(judge, error) from None


def _commit(judge: Judge) -> str:
    from huggingface_hub import hf_hub_download

    config = hf_hub_download(judge.model, "config.json", revision=judge.pin.revision)
    return Path(config).parent.name


def _hash(judge: Judge) -> str:
    suffixes = _CHAT_SUFFIXES if judge.is_llm else _SUFFIXES
    files = sorted(path for path in Path(judge.model).iterdir() if path.suffix in suffixes)
    return hashlib.sha256("".join(fingerprint(str(f)) for f in files).encode()).hexdigest()[:40]


def cannot_load(judge: Judge, error: Exception) -> SetupError:
    said = (str(error) or type(error).__name__).splitlines()[0][:300]
    return SetupError(
        f"Cannot load {judge.model} for the judge {judge.name}. Check its name, and that "
        f"huggingface.co can be reached. {said}"
    )
