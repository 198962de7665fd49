"""A real vLLM server on a CPU, with dl21's pairs: python -m benchmarks.real_vllm VLLM [PART]...

`restart` has a job run it through Ray into S3, and kills it half-way. `order` measures what the
order of prompts and `reasoning = false` are worth.
"""

import asyncio
import dataclasses
import os
import random
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.common import s3_server, scratch, table
from evalcluster.judges.adapters import connect
from evalcluster.judges.judge import make_judge
from evalcluster.judges.replies import Reply
from evalcluster.settings import JudgeSettings
from tests.support.collections import dl21_pool
from tests.support.servers import wait_until
from tests.support.studies import Folder, finish

os.environ.setdefault("VLLM_CPU_KVCACHE_SPACE", "1")
JUDGE = {
    "provider": "vllm",
    "model": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "gpus": 0,
    "server_args": ["--dtype", "float32", "--enforce-eager", "--max-model-len", "2048"],
}
IN_FLIGHT = 16


def real_pairs(queries, each):
    """Texts, grouped by query as a job sends them."""
    documents = defaultdict(list)
    for query, document in sorted(set(dl21_pool()[1].values())):
        documents[query].append(document)
    chance = random.Random(0)
    return {q: chance.sample(documents[q], each) for q in chance.sample(list(documents), queries)}


def servers_under(process):
    """The leader of each process group that serves a model, with its descendants."""
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error, ProcessLookupError):
            if "serve" in child.cmdline() and os.getpgid(child.pid) == child.pid:
                found += [child, *child.children(recursive=True)]
    return found


def restart(command):
    pairs = real_pairs(21, 10)
    with scratch() as root, s3_server() as s3:
        # This model is too small to end its reasoning reliably, so it gives the grade alone.
        judge = JUDGE | {"command": command, "reasoning": False, "window": 3000}
        folder = Folder(root / "study", judge, 0, 0, 10, store=s3.new_store())
        folder.queries = {f"q{n}": query for n, query in enumerate(pairs)}
        run = {f"q{n}": [f"d{n}-{k}" for k in range(10)] for n in range(len(pairs))}
        texts = [text for own in pairs.values() for text in own]
        folder.documents = dict(zip((d for own in run.values() for d in own), texts, strict=True))
        folder.documents["d0-0"] = " ".join(texts[:40])  # beyond the server's 2,048 tokens
        folder.runs = {"real": run}
        job, began = folder.save().spawn("run", "--json"), time.monotonic()

        def after(rows):
            def reached():
                time.sleep(1)
                assert job.poll() is None, finish(job)
                return len(folder.rows()) >= rows and servers_under(job)

            return wait_until(reached, 3600)

        first = after(100)
        listening = {
            link.laddr.ip
            for member in first
            for link in member.net_connections()
            if link.status == "LISTEN"
        }
        first[0].kill()
        before = len(folder.rows())
        second = after(before + 40)
        output, rows = finish(job), folder.rows()
    left = [own for own in first + second if own.is_running() and own.status() != "zombie"]
    windows = next(row["windows"] for row in rows if row["doc_id"] == "d0-0")
    facts = {
        "Exit status": output.status,
        "Checkpoint": output.json["checkpoint"],
        "Pairs graded": f"{len(rows)} of {len(texts)}, {before} of them before the kill",
        "With probabilities": sum(row["probabilities"] is not None for row in rows),
        "Windows of the long document": windows,
        "Listened on": ", ".join(sorted(listening)),
        "Processes left": len(left),
        "Seconds": round(time.monotonic() - began),
    }
    table(["", ""], [[name, str(value)] for name, value in facts.items()], left=2)
    assert (output.status, len(rows), left) == (0, len(texts), [])
    assert second[0].pid != first[0].pid
    assert windows > 1
    assert listening <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


async def measure(server, judge, pairs, label):
    """A first line of its own keeps each pass out of the others' cached prefixes."""
    rubric = judge.rubric.model_copy(
        update={"instructions": f"{label}.\n{judge.rubric.instructions}"}
    )
    server.judge, room = dataclasses.replace(judge, rubric=rubric), asyncio.Semaphore(IN_FLIGHT)

    async def call(query, text):
        async with room:
            for _ in range(3):
                if isinstance(answer := await server.call(query, "", text, 600), Reply):
                    return answer
                print("Sent again:", answer.message)
        raise answer.as_error()

    def cpu():
        return sum(sum(own.cpu_times()[:2]) for own in servers_under(psutil.Process()))

    await call("warm", "up")
    began, cpu_before = time.monotonic(), cpu()
    replies = await asyncio.gather(*(call(*pair) for pair in pairs))
    seconds, spent, count = time.monotonic() - began, cpu() - cpu_before, len(pairs)
    read, written, cached, _ = map(sum, zip(*(reply.usage for reply in replies), strict=True))
    graded = sum(reply.grade is not None for reply in replies)
    return [
        *(label, f"{graded}/{count}", f"{cached / read:.1%}", f"{(read - cached) / count:.0f}"),
        *(f"{written / count:.1f}", f"{spent / count:.2f}", f"{count / seconds:.2f}"),
    ]


async def order(command):
    grouped = [(query, text) for query, own in real_pairs(12, 8).items() for text in own]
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
    program, parts = str(Path(sys.argv[1]).absolute()), sys.argv[2:] or ["restart", "order"]
    if "restart" in parts:
        restart(program)
    if "order" in parts:
        asyncio.run(order(program))
