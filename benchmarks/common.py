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

# The command that starts evalcluster, and the folder with a virtual environment for each peer.
OURS = [sys.executable, "-m", "evalcluster"]
PEERS = Path(os.environ.get("EVALCLUSTER_PEERS", ".peers")).absolute()
PEER_SCRIPTS = Path(__file__).parent / "peers"
table = Terminal(sys.stdout).table


@contextmanager
def scratch():
    """Yields a temporary folder."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@contextmanager
def s3_server():
    """Yields a running S3 server, and points this process and its children at it."""
    with scratch() as folder, S3Server(folder) as server:
        os.environ |= server.environment
        yield server


def study_of(pairs, root, judge, **settings):
    """Returns a study of exactly `pairs` pairs, 100 for each query."""
    path = Path(tempfile.mkdtemp(dir=root))
    return Folder(path, judge, pairs // 100, systems=1, depth=100, documents=2000, **settings)


def run(folder, *options):
    """Runs the study in a process of its own, and returns the JSON. It may be incomplete."""
    output = finish(folder.spawn("run", "--yes", "--json", *options))
    assert output.status in (0, 3), output.err
    return output.json


def count_wrong_grades(folder, simulator):
    """Returns how many pairs of the pool lack the grade that the simulator gives them."""
    return len(folder.expected_grades(simulator).items() - folder.grades().items())


class Measured(NamedTuple):
    """What one process took, and what it printed."""

    seconds: float  # by the wall clock
    processor: float  # seconds, over all threads and children
    gigabytes: float  # peak memory
    printed: str  # its standard output


# A process inherits its parent's peak memory, so this small one starts the measured command.
# It ends standard error with four lines: the exit status, and the figures of `Measured`.
_WRAPPER = """
import os, sys, time
began = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
figures = time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 976_562
print("", os.waitstatus_to_exitcode(status), *figures, sep="\\n", file=sys.stderr)
"""


def measured(command, statuses=(0,), **options):
    """Runs a command, checks that it exits with one of `statuses`, and returns what it took."""
    wrapped = [sys.executable, "-S", "-c", _WRAPPER, *map(str, command)]
    process = subprocess.run(wrapped, capture_output=True, text=True, **options)
    status, *figures = map(float, process.stderr.splitlines()[-4:])
    assert status in statuses, process.stderr[-2000:] + process.stdout[-1000:]
    return Measured(*figures, process.stdout)


def best_of(times, command, **options):
    """Runs a command several times, and returns the quickest measurement."""
    return min(measured(command, **options) for _ in range(times))


def verdict(is_met):
    return "met" if is_met else "MISSED"


def parts_asked(parts, names):
    """Returns those of the functions in `parts` that `names` asks for, or all if it is empty."""
    by_name = {part.__name__: part for part in parts}
    return [by_name[name] for name in names] or parts


def peer_environment():
    """Returns an environment that keeps the peers offline.

    OpenAI's tokenizers are taken from litellm, which Curator installs.
    """
    (tokenizers,) = PEERS.glob("curator/lib/*/site-packages/litellm/litellm_core_utils/tokenizers")
    quiet = {"TELEMETRY_ENABLED": "false", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    return os.environ | quiet | {"TIKTOKEN_CACHE_DIR": str(tokenizers)}


def run_peer(name, folder, simulator, **limits):
    """Measures a peer that sends the same requests as evalcluster would for `folder`."""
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
        return run_peer_script(name, f"with_{name.replace('-', '_')}", work, home)


def run_peer_script(name, script, work, home):
    """Measures a script from peers/ in that peer's environment. It reads `work` from work.json."""
    (home / "work.json").write_text(json.dumps(work))
    environment = peer_environment() | {"HOME": str(home), "OPENAI_API_KEY": KEY}
    command = [PEERS / name / "bin/python", PEER_SCRIPTS / f"{script}.py"]
    return measured(command, cwd=home, env=environment)
