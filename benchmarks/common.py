"""What the benchmarks share: generated studies, the peers, and a way to print."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from evalcluster.display.terminal import Terminal
from evalcluster.judges.rubrics import BUILT_IN_RUBRICS, user_prompt
from tests.simulator import KEY
from tests.support.servers import QUIET, S3Server
from tests.support.studies import MODELS, Folder, finish

os.environ |= QUIET | {"JUDGE_KEY": KEY, "MINIO_PROMETHEUS_AUTH_TYPE": "public"}

OURS = [sys.executable, "-m", "evalcluster"]
PEERS = Path(os.environ.get("EVALCLUSTER_PEERS", ".peers")).absolute()
table = Terminal(sys.stdout).table


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@contextmanager
def s3_server():
    with scratch() as folder, S3Server(folder) as server:
        os.environ |= server.environment
        yield server


def study_of(pairs, root, judge, **settings):
    """A study of exactly `pairs` pairs, 100 for a query."""
    path = Path(tempfile.mkdtemp(dir=root))
    return Folder(path, judge, pairs // 100, systems=1, depth=100, documents=2000, **settings)


def run(folder, *options):
    output = finish(folder.spawn("run", "--yes", "--json", *options))
    assert output.status in (0, 3), output.err
    return output.json


class Measured(NamedTuple):
    seconds: float
    processor: float  # seconds, over all threads and children
    gigabytes: float  # the most that it held
    printed: str


# A process inherits its parent's peak memory, so a small one stands between.
_WRAPPER = """
import os, sys, time
began = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
figures = time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 976_562
print("", os.waitstatus_to_exitcode(status), *figures, sep="\\n", file=sys.stderr)
"""


def measured(command, statuses=(0,), **options):
    words = [sys.executable, "-S", "-c", _WRAPPER, *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True, **options)
    status, *figures = map(float, done.stderr.splitlines()[-4:])
    assert status in statuses, done.stderr[-2000:] + done.stdout[-1000:]
    return Measured(*figures, done.stdout)


def best_of(times, command, **options):
    return min(measured(command, **options) for _ in range(times))


def verdict(is_met):
    return "met" if is_met else "MISSED"


def parts_asked(parts, names):
    """Those named, or all."""
    return [{part.__name__: part for part in parts}[name] for name in names] or parts


def peer_environment():
    """Keeps the peers offline: litellm, which Curator installs, carries OpenAI's tokenizers."""
    (tables,) = PEERS.glob("curator/lib/*/site-packages/litellm/litellm_core_utils/tokenizers")
    quiet = {"TELEMETRY_ENABLED": "false", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    return os.environ | quiet | {"TIKTOKEN_CACHE_DIR": str(tables)}


def run_peer(name, folder, simulator, **limits):
    """Has a peer send the very requests that evalcluster would."""
    rubric = BUILT_IN_RUBRICS["three-level"]
    work = {
        "url": simulator.url("openai"),
        "model": MODELS["openai"],
        "system": rubric.system_prompt(),
        "schema": rubric.reply_schema(),
        "prompts": [user_prompt(query, "", text) for query, text in sorted(folder.text_pairs)],
        "limits": limits,
    }
    with scratch() as home:
        return peer(name, f"with_{name.replace('-', '_')}", work, home)


def peer(name, script, work, home):
    (home / "work.json").write_text(json.dumps(work))
    environment = peer_environment() | {"HOME": str(home), "OPENAI_API_KEY": KEY}
    command = [PEERS / name / "bin/python", Path(__file__).parent / f"peers/{script}.py"]
    return measured(command, cwd=home, env=environment)
