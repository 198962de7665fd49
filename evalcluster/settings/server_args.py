"""`server_args`: the flags that a study may pass to `vllm serve`, and which can change a grade."""

import re

_FLAG = re.compile(r"--?(?P<name>[A-Za-z][\w.-]*)(?:=(?P<value>.*))?", re.DOTALL)

# Flags that a study may not pass, mostly because the job sets them, each with the advice to give.
_RESERVED_FLAGS = {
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
_PERFORMANCE_FLAGS = {
    *("max-model-len", "max-num-seqs", "max-num-batched-tokens", "max-num-queued-reqs"),
    *("gpu-memory-utilization", "kv-cache-memory-bytes", "cpu-offload-gb", "download-dir"),
    *("enforce-eager", "enable-prefix-caching", "no-enable-prefix-caching"),
}


def check_server_args(arguments: list[str]) -> list[str]:
    """Returns `arguments` unchanged, unless they are malformed or hold a reserved flag."""
    if reserved := _parse_flags(arguments).keys() & _RESERVED_FLAGS.keys():
        flag = min(reserved)
        raise ValueError(f"remove {flag}. {_RESERVED_FLAGS[flag]}")
    return arguments


def flags_affecting_grades(arguments: list[str]) -> dict[str, list[str]]:
    """Returns the flags that belong in the checkpoint: all that are not known to be harmless."""
    flags = _parse_flags(arguments)
    return {flag: values for flag, values in flags.items() if flag not in _PERFORMANCE_FLAGS}


def _parse_flags(arguments: list[str]) -> dict[str, list[str]]:
    """Returns the values of each flag, by its name with hyphens for underscores."""
    flags: dict[str, list[str]] = {}
    current_values: list[str] | None = None
    for argument in arguments:
        if flag := _FLAG.fullmatch(argument):
            current_values = [] if flag["value"] is None else [flag["value"]]
            flags[flag["name"].replace("_", "-")] = current_values
        elif current_values is None or argument.startswith("--"):
            raise ValueError('give each word on its own, as in ["--max-model-len", "8192"].')
        else:
            current_values.append(argument)
    return flags
