"""What the order of prompts and `reasoning = false` are worth on a real vLLM server, on a CPU.

python -m benchmarks.real_vllm VLLM
"""

import asyncio
import dataclasses
import os
import random
import sys
import time
from pathlib import Path

import psutil

from benchmarks.common import table
from evalcluster.judges.adapters import connect
from evalcluster.judges.judge import make_judge
from evalcluster.judges.replies import Reply
from evalcluster.settings import JudgeSettings
from tests.support.real_vllm import ENVIRONMENT, JUDGE, real_pairs, servers_under

IN_FLIGHT = 16


async def measure(server, judge, pairs, label):
    """Returns the table's row for one pass over the pairs.

    A first line of its own keeps each pass out of the others' cached prefixes.
    """
    rubric = judge.rubric.model_copy(
        update={"instructions": f"{label}.\n{judge.rubric.instructions}"}
    )
    server.judge = dataclasses.replace(judge, rubric=rubric)
    slots = asyncio.Semaphore(IN_FLIGHT)

    async def call(query, text):
        async with slots:
            for _ in range(3):
                answer = await server.call(query, "", text, 600)
                if isinstance(answer, Reply):
                    return answer
                print("Sent again:", answer.message)
        raise answer.as_error()

    def cpu():
        return sum(sum(process.cpu_times()[:2]) for process in servers_under(psutil.Process()))

    await call("warm", "up")
    began = time.monotonic()
    cpu_before = cpu()
    replies = await asyncio.gather(*(call(*pair) for pair in pairs))
    seconds = time.monotonic() - began
    cpu_seconds = cpu() - cpu_before
    count = len(pairs)
    read, written, cached, _ = map(sum, zip(*(reply.usage for reply in replies), strict=True))
    graded = sum(reply.grade is not None for reply in replies)
    return [
        *(label, f"{graded}/{count}", f"{cached / read:.1%}", f"{(read - cached) / count:.0f}"),
        *(f"{written / count:.1f}", f"{cpu_seconds / count:.2f}", f"{count / seconds:.2f}"),
    ]


async def compare_prompts(command):
    """Starts vLLM with `command`, and prints a row for each way of sending the same pairs."""
    grouped = [(query, text) for query, texts in real_pairs(12, 8).items() for text in texts]
    shuffled = random.Random(0).sample(grouped, len(grouped))
    # The cache works in blocks: 128 tokens by default on a CPU, 16 on a GPU.
    judge = JUDGE | {"server_args": [*JUDGE["server_args"], "--block-size", "32"]}
    quick, reasoned = (
        make_judge("real", JudgeSettings(**judge, command=command, **settings), Path.cwd())
        for settings in ({"reasoning": False}, {"max_tokens": 120})
    )
    server = connect(quick)
    try:
        await server.ready()
        rows = [
            await measure(server, quick, grouped, "Grouped, grade only"),
            await measure(server, quick, shuffled, "Shuffled, grade only"),
            await measure(server, reasoned, grouped, "Reasoning, grouped"),
        ]
    finally:
        await server.close()
    header = ["", "Graded", "Cached", "Tokens computed", "written", "CPU seconds", "Pairs a second"]
    table(header, rows)


if __name__ == "__main__":
    os.environ |= ENVIRONMENT
    asyncio.run(compare_prompts(str(Path(sys.argv[1]).absolute())))
