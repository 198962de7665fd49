"""API keys: read from the environment, and sent only where the study says."""

import os
import re

from evalcluster.errors import SetupError
from evalcluster.judges.judge import Judge


def key_variable(judge: Judge) -> str | None:
    """A `base_url` gets no key but the one that `api_key_env` names."""
    settings = judge.settings
    return settings.api_key_env or (
        None if settings.base_url else settings.provider_spec.key_variable
    )


def read_key(judge: Judge) -> str | None:
    variable = key_variable(judge)
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise SetupError(f"{variable} holds spaces or letters that no key has. Set it again.")
    # Anthropic's SDK also knows tokens and profiles, so its adapter has the last word.
    if not key and (judge.settings.api_key_env or judge.settings.provider != "anthropic"):
        raise missing_key(judge)
    return key or None


def missing_key(judge: Judge) -> SetupError:
    return SetupError(
        f"The judge {judge.name} needs a key, and {key_variable(judge)} is not set. Set it in "
        "the environment (on a cluster, in that of every node)."
    )
