"""Chat Completions at next to no cost, for timing clients. It checks nothing.

It runs in a process of its own, and at the end prints how many calls it answered.
"""

import asyncio
import json
import re
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

_LENGTH = re.compile(rb"(?i)content-length: *(\d+)")


def _reply(model, grade):
    said = "The document is on the query's subject, and speaks to some of what it asks. " * 2
    message = {"role": "assistant", "content": json.dumps({"reasoning": said, "grade": grade})}
    body = json.dumps(
        {
            "id": "chatcmpl-0",
            "object": "chat.completion",
            "created": 0,
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 240, "completion_tokens": 50, "total_tokens": 290},
        }
    )
    head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


class _Connection(asyncio.Protocol):
    calls = 0

    def __init__(self, replies):
        self._replies, self._data = replies, b""

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        self._data += data
        head, found, body = self._data.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if found and len(body) >= (int(length[1]) if length else 0):
            self._data, _Connection.calls = b"", _Connection.calls + 1
            self._transport.write(self._replies[len(body) % 3])


async def _serve(model):
    replies, loop = [_reply(model, grade) for grade in range(3)], asyncio.get_running_loop()
    server = await loop.create_server(lambda: _Connection(replies), "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
    print(_Connection.calls)


@contextmanager
def instant_server(model):
    """Has `url` like the simulator and, once it is left, `calls`."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-P", __file__, model], **pipes) as process:
        port = int(process.stdout.readline())
        server = SimpleNamespace(url=lambda _: f"http://127.0.0.1:{port}/v1")
        yield server
        server.calls = int(process.communicate()[0])


if __name__ == "__main__":
    asyncio.run(_serve(sys.argv[1]))
