"""What the test and the benchmark on a real vLLM server share."""

import os
import random
from collections import defaultdict
from contextlib import suppress

import psutil

from tests.support.collections import dl21_pool

# A model that is small enough for a CPU. It proves the protocol, not the grades.
JUDGE = {
    "provider": "vllm",
    "model": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "gpus": 0,
    "server_args": ["--dtype", "float32", "--enforce-eager", "--max-model-len", "2048"],
}
# Gigabytes for the cache of a CPU build.
ENVIRONMENT = {"VLLM_CPU_KVCACHE_SPACE": os.environ.get("VLLM_CPU_KVCACHE_SPACE", "1")}


def real_pairs(queries, per_query):
    """Returns a sample of dl21's pooled texts, as {query: [documents]}."""
    documents = defaultdict(list)
    for query, document in sorted(set(dl21_pool()[1].values())):
        documents[query].append(document)
    chance = random.Random(0)
    sampled = chance.sample(list(documents), queries)
    return {query: chance.sample(documents[query], per_query) for query in sampled}


def servers_under(process):
    """Returns each vLLM server that descends from a process, followed by its own descendants."""
    members = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error, ProcessLookupError):
            if "serve" in child.cmdline() and os.getpgid(child.pid) == child.pid:
                members += [child, *child.children(recursive=True)]
    return members
