"""Stands in for the `vllm` command: python vllm.py FOLDER serve MODEL --host ... --port ...

FOLDER/plan.json steers it, by GPU. It writes PID.json when it starts, and a line of PID.calls for
each call.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.simulator import Simulator

COMMIT = "0123456789abcdef0123456789abcdef01234567"


def _write(path, record):
    path.with_suffix(".new").write_text(json.dumps(record))
    path.with_suffix(".new").rename(path)


class StandIn:
    """A test's side of it."""

    def __init__(self, folder, **plan):
        """`plan` has, for gpu0, gpu1, ... or any: slots, seconds, start_seconds or error."""
        self.folder = folder
        folder.mkdir()
        self.plan(**plan)

    def plan(self, **plan):
        _write(self.folder / "plan.json", plan)

    def judge(self, **settings):
        command = [sys.executable, "-P", __file__, str(self.folder)]
        judge = {"provider": "vllm", "model": "org/open-8b", "revision": COMMIT, "command": command}
        return judge | settings

    @property
    def starts(self):
        starts = [json.loads(path.read_text()) for path in self.folder.glob("[0-9]*.json")]
        return sorted(starts, key=lambda start: start["at"])

    def calls(self, start):
        """When each was asked, began to be served, and ended."""
        text = (self.folder / f"{start['pid']}.calls").read_text()
        return [tuple(map(float, line.split())) for line in text.split("\n")[:-1]]


class _Slots(asyncio.Semaphore):
    def __init__(self, count, seconds, log):
        super().__init__(count)
        self._seconds, self._log, self._times = seconds, log, {}

    async def __aenter__(self):
        asked = time.time()
        await self.acquire()
        self._times[asyncio.current_task()] = f"{asked} {time.time()}"
        await asyncio.sleep(self._seconds())

    async def __aexit__(self, *_):
        self.release()
        print(self._times.pop(asyncio.current_task()), time.time(), file=self._log, flush=True)


def main():
    parser = argparse.ArgumentParser()
    for name in ("folder", "serve", "model", "--host", "--port"):
        parser.add_argument(name)
    given, _ = parser.parse_known_args()
    folder, gpus = Path(given.folder), os.environ.get("CUDA_VISIBLE_DEVICES", "")

    def read_plan():
        plans = json.loads((folder / "plan.json").read_text())
        return plans.get(f"gpu{gpus}", plans.get("any", {}))

    plan = read_plan()
    # Like vLLM's engine, it would outlive a server that is killed.
    engine = subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 3600"])
    log = (folder / f"{os.getpid()}.calls").open("w")
    start = {"pid": os.getpid(), "engine": engine.pid, "at": time.time(), "gpus": gpus}
    _write(folder / f"{os.getpid()}.json", start | {"words": sys.argv[2:]})
    if "error" in plan:
        sys.exit(f"Loading.\n(EngineCore) {plan['error']}\nRuntimeError: The engine failed.")
    time.sleep(plan.get("start_seconds", 0))
    simulator = Simulator(given.host, int(given.port), os.environ["VLLM_API_KEY"])
    simulator.slots = _Slots(plan.get("slots", 256), lambda: plan.get("seconds", 0), log)
    simulator.latency = lambda call: 1e-6  # so that calls pass through the slots
    with simulator:
        while True:
            time.sleep(0.1)
            plan = read_plan()


if __name__ == "__main__":
    main()
