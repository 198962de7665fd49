"""Starts and stops a replica: a `vllm serve` process on the worker's own machine."""

import asyncio
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from evalcluster.errors import SetupError
from evalcluster.judges import weights
from evalcluster.judges.judge import Judge

_GRACE_SECONDS = 5  # between asking the server to end and killing it
# This shell script runs the server with a watchdog in the same process group. The watchdog ends the
# group when the worker's end of a pipe closes, which happens even if the worker is killed. It is
# not a child of the worker, because Ray kills those first.
_WATCHDOG_SCRIPT = f"""
exec 3<&0 </dev/null
(trap '' TERM; read _ <&3; kill -TERM 0; sleep {_GRACE_SECONDS}; kill -KILL 0) &
exec "$@" 3<&-
"""
_LOOPBACK = "lo" if sys.platform == "linux" else "lo0"
_SERVER_VARIABLES = {
    # The server's processes talk to each other only on loopback.
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": _LOOPBACK,
    "NCCL_SOCKET_IFNAME": _LOOPBACK,
    "VLLM_NO_USAGE_STATS": "1",
    # That sampler may compile with nvcc as it starts, and the GPU image has none.
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
    # By default both ends drop an idle connection after 5 s, and a call can fall between them.
    "VLLM_HTTP_TIMEOUT_KEEP_ALIVE": "600",
}
# Variables that the server does not inherit: it needs no secrets but the hub's and vLLM's own.
_SECRET_VARIABLE = re.compile(
    r"(?!HF_|HUGGING_FACE_|VLLM_)"
    r"(.*_)?(API)?(KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL|WEBHOOK)S?(_.*)?",
    re.IGNORECASE,
)
_ERROR_IN_LOG = re.compile(r"\w*(Error|Exception|\berror): .*")


def find_command(judge: Judge) -> list[str]:
    """Returns the command that runs vLLM, with its program's full path on this machine."""
    program, *arguments = judge.settings.command or ["vllm"]
    if full_path := shutil.which(program, path=_search_path_beside(sys.executable)):
        return [full_path, *arguments]
    raise SetupError(
        f"The judge {judge.name} is served by the job, but {socket.gethostname()} has no program "
        f"{program}. Install evalcluster with its `vllm` extra. Or, under [judges.{judge.name}], "
        'name another environment\'s (command = "/opt/vllm/bin/vllm") or a running server '
        "(base_url)."
    )


class Replica:
    """A vLLM process that listens on a free loopback port, and answers only to a random key."""

    def __init__(self, judge: Judge, revision: str) -> None:
        """Starts the process, and does not wait for it to be ready."""
        command = find_command(judge)
        self.key = secrets.token_hex(16)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.address = f"http://127.0.0.1:{port}/v1"
        arguments = _serve_arguments(judge, revision, port)
        with tempfile.NamedTemporaryFile(prefix="vllm-", suffix=".log", delete=False) as log:
            self._log = Path(log.name)
            self._process = subprocess.Popen(
                ["sh", "-c", _WATCHDOG_SCRIPT, "vllm", *command, *arguments],
                env=_server_environment(judge, command[0]) | {"VLLM_API_KEY": self.key},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    @property
    def port_was_taken(self) -> bool:
        """Whether another process took the port before the server could listen on it."""
        return "already in use" in self.log_summary()

    def log_summary(self) -> str:
        """Returns the line of the log that best explains a failure, and where the log is."""
        lines = self._log.read_text(errors="replace").replace(self.key, "[key]").splitlines()
        cause = _likely_cause(lines)
        return f"It said: {cause[:400]} (The log is {self._log} on {socket.gethostname()}.)"

    async def stop(self, *, keep_log: bool) -> None:
        """Asks the server to end, and kills its process group if anything is left."""
        assert self._process.stdin
        if self._process.stdin.closed:
            return
        self._process.stdin.close()  # the watchdog now signals the group
        deadline = time.monotonic() + _GRACE_SECONDS
        try:
            while not self.has_ended and time.monotonic() < deadline:
                await asyncio.sleep(0.02)
        finally:  # engine processes can outlive the server, and hold the GPU
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        await asyncio.to_thread(self._process.wait)
        if not keep_log:
            self._log.unlink(missing_ok=True)


def _likely_cause(log_lines: list[str]) -> str:
    """Returns the log's first error, or else its last line.

    The errors after the first only say that the engine failed.
    """
    for line in log_lines:
        if error := _ERROR_IN_LOG.search(line):
            return error[0]
    return log_lines[-1] if log_lines else "Nothing."


def _serve_arguments(judge: Judge, revision: str, port: int) -> list[str]:
    """Returns the arguments that follow `vllm` on the command line."""
    settings = judge.settings
    # If a flag is given twice, the later one counts. So the study's server_args can override
    # --max-model-len, but none of the flags after them.
    arguments = ["serve", judge.model, "--max-model-len", "auto", *settings.server_args]
    arguments += ["--enable-prompt-tokens-details", "--disable-uvicorn-access-log"]
    arguments += ["--host", "127.0.0.1", "--port", str(port)]
    if not weights.is_folder(judge):
        arguments += ["--revision", revision]
    if settings.quantization:
        arguments += ["--quantization", settings.quantization]
    if settings.gpus > 1:
        arguments += ["--tensor-parallel-size", str(settings.gpus)]
        arguments += ["--distributed-executor-backend", "mp"]
    return arguments


def _server_environment(judge: Judge, program: str) -> dict[str, str]:
    """Returns the server's environment: the worker's, without its secrets."""
    environment = {
        name: value for name, value in os.environ.items() if not _SECRET_VARIABLE.fullmatch(name)
    }
    environment |= _SERVER_VARIABLES
    # vLLM compiles kernels with tools that are installed beside it.
    environment["PATH"] = _search_path_beside(program)
    if judge.settings.command:  # it is from another Python environment, with other packages
        environment.pop("PYTHONPATH", None)
    if environment.get("OMP_NUM_THREADS") == "1":  # Ray's default for its workers
        del environment["OMP_NUM_THREADS"]
    return environment


def _search_path_beside(program: str) -> str:
    """Returns PATH with the folder of `program` put first."""
    return os.pathsep.join([str(Path(program).parent), os.environ.get("PATH", "")])
