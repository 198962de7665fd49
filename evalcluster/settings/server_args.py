"""What a study may pass on to `vllm serve`, and which of it can change a grade."""

import re

# Flags that the job sets itself, with what to do instead.
_OURS = {
    **dict.fromkeys(("host", "port", "uds", "api-key"), "A replica serves its own worker alone."),
    **dict.fromkeys(("model", "served-model-name"), "Set model."),
    **dict.fromkeys(("quantization", "q"), "Set quantization."),
    **dict.fromkeys(("tensor-parallel-size", "tp", "pipeline-parallel-size", "pp"), "Set gpus."),
    **dict.fromkeys(("data-parallel-size", "dp"), "Set replicas."),
    "revision": "Set revision.",
    "hf-token": "Set HF_TOKEN in the nodes' environment.",
    "config": "The checkpoint cannot see into a file, so list its flags here.",
}
# Flags that decide only speed and memory. Moving one into this set would rename checkpoints.
_NEUTRAL = {
    *("max-model-len", "max-num-seqs", "max-num-batched-tokens", "max-num-queued-reqs"),
    *("gpu-memory-utilization", "kv-cache-memory-bytes", "cpu-offload-gb", "download-dir"),
    *("enforce-eager", "enable-prefix-caching", "no-enable-prefix-caching"),
}


def _flags(words: list[str]) -> dict[str, list[str]]:
    flags: dict[str, list[str]] = {}
    values: list[str] | None = None
    for word in words:
        if flag := re.fullmatch(r"--?([A-Za-z][\w.-]*)(?:=(.*))?", word, re.DOTALL):
            values = flags[flag[1].replace("_", "-")] = [] if flag[2] is None else [flag[2]]
        elif values is None or word.startswith("--"):
            raise ValueError('give each word on its own, as in ["--max-model-len", "8192"].')
        else:
            values.append(word)
    return flags


def checked(words: list[str]) -> list[str]:
    for flag in sorted(_flags(words).keys() & _OURS.keys()):
        raise ValueError(f"remove {flag}. {_OURS[flag]}")
    return words


def affecting_grades(words: list[str]) -> dict[str, list[str]]:
    """Any flag that is not known to be neutral."""
    return {flag: values for flag, values in _flags(words).items() if flag not in _NEUTRAL}
