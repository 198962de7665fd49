"""API keys, which are read from the environment and sent only where the study says."""

import os
import re

from evalcluster.errors import SetupError
from evalcluster.judges.judge import Judge

_VISIBLE_ASCII = re.compile(r"[!-~]*")


def key_variable(judge: Judge) -> str | None:
    """Returns the environment variable that holds the judge's key, or None if it sends no key.

    The provider's usual key never goes to a `base_url`, which may be someone else's server. That
    gets only the key that `api_key_env` names.
    """
    settings = judge.settings
    if settings.api_key_env:
        return settings.api_key_env
    return None if settings.base_url else settings.provider_spec.key_variable


def read_key(judge: Judge) -> str | None:
    """Returns the judge's key, or None if it can do without. Raises if a needed key is unset."""
    variable = key_variable(judge)
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not _VISIBLE_ASCII.fullmatch(key):
        raise SetupError(f"{variable} holds spaces or letters that no key has. Set it again.")
    if key:
        return key
    if judge.settings.provider_spec.sdk_finds_credentials and not judge.settings.api_key_env:
        return None  # the SDK may find a token or a profile, and the adapter raises if it does not
    raise missing_key_error(judge)


def missing_key_error(judge: Judge) -> SetupError:
    """Returns the error for a judge whose key is not in the environment."""
    return SetupError(
        f"The judge {judge.name} needs a key, and {key_variable(judge)} is not set. Set it in "
        "the environment (on a cluster, in that of every node)."
    )
