"""What the benchmarks share: generated studies, the peers, and a way to print."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from evalcluster.judges.rubrics import BUILT_IN, user_prompt
from evalcluster.report.terminal import Terminal
from tests.servers import QUIET, S3Server
from tests.simulator import KEY
from tests.studies import MODELS, Folder, finish

os.environ |= QUIET | {"JUDGE_KEY": KEY}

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


def timed(command, **options):
    began = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-2000:]
    return time.perf_counter() - began, done.stdout


def peer_environment():
    """Keeps the peers offline: litellm, which Curator installs, carries OpenAI's tokenizers."""
    (tables,) = PEERS.glob("curator/lib/*/site-packages/litellm/litellm_core_utils/tokenizers")
    quiet = {"TELEMETRY_ENABLED": "false", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    return os.environ | quiet | {"TIKTOKEN_CACHE_DIR": str(tables)}


def run_peer(name, folder, simulator, **limits):
    """Has a peer send the very requests that evalcluster would. Returns the seconds it took."""
    rubric = BUILT_IN["three-level"]
    work = {
        "url": simulator.url("openai"),
        "model": MODELS["openai"],
        "system": rubric.system_prompt(),
        "schema": rubric.reply_schema(),
        "prompts": [user_prompt(query, "", text) for query, text in sorted(folder.text_pairs)],
        "limits": limits,
    }
    with scratch() as home:
        (home / "work.json").write_text(json.dumps(work))
        environment = peer_environment() | {"HOME": str(home), "OPENAI_API_KEY": KEY}
        script = Path(__file__).parent / "peers" / f"with_{name.replace('-', '_')}.py"
        return timed([PEERS / name / "bin/python", script], cwd=home, env=environment)[0]
