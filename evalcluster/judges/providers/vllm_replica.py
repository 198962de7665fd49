"""One vLLM server that a worker runs beside itself."""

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

_GRACE_SECONDS = 5
# The server leads a process group, with a watchdog in it that waits for the worker's end of a pipe
# to close. So the group ends even if the worker is killed. The watchdog is no child of the worker,
# because Ray kills those first.
_WATCHED = f"""
exec 3<&0 </dev/null
(trap '' TERM; read _ <&3; kill -TERM 0; sleep {_GRACE_SECONDS}; kill -KILL 0) &
exec "$@" 3<&-
"""
_LOOPBACK = "lo" if sys.platform == "linux" else "lo0"
_VARIABLES = {
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": _LOOPBACK,
    "NCCL_SOCKET_IFNAME": _LOOPBACK,
    "VLLM_NO_USAGE_STATS": "1",
    # That sampler may compile with nvcc as it starts, and the GPU image has none.
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
    # By default both ends drop an idle connection after 5 s, and a call can fall between them.
    "VLLM_HTTP_TIMEOUT_KEEP_ALIVE": "600",
}
# It needs no secret of ours but the hub's token.
_SECRET = re.compile(
    r"(?!HF_|HUGGING_FACE_|VLLM_)"
    r"(.*_)?(API)?(KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL|WEBHOOK)S?(_.*)?",
    re.IGNORECASE,
)


def find_command(judge: Judge) -> list[str]:
    program, *words = judge.settings.command or ["vllm"]
    search = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    if found := shutil.which(program, path=search):
        return [found, *words]
    raise SetupError(
        f"The judge {judge.name} is served by the job, but {socket.gethostname()} has no program "
        f"{program}. Install evalcluster with its `vllm` extra. Or, under [judges.{judge.name}], "
        'name another environment\'s (command = "/opt/vllm/bin/vllm") or a running server '
        "(base_url)."
    )


class Replica:
    def __init__(self, judge: Judge, revision: str) -> None:
        command, self.key = find_command(judge), secrets.token_hex(16)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.address = f"http://127.0.0.1:{port}/v1"
        with tempfile.NamedTemporaryFile(prefix="vllm-", suffix=".log", delete=False) as log:
            self._log = Path(log.name)
            self._process = subprocess.Popen(
                ["sh", "-c", _WATCHED, "vllm", *command, *_arguments(judge, revision, port)],
                env=_environment(judge, command[0]) | {"VLLM_API_KEY": self.key},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    @property
    def lost_its_port(self) -> bool:
        return "already in use" in self.last_words()

    def last_words(self) -> str:
        """Its first error is the cause; those after it only say that the engine failed."""
        lines = self._log.read_text(errors="replace").replace(self.key, "[key]").splitlines()
        errors = (re.search(r"\w*(Error|Exception|\berror): .*", line) for line in lines)
        said = next((found[0] for found in errors if found), lines[-1] if lines else "Nothing.")
        return f"It said: {said[:400]} (The log is {self._log} on {socket.gethostname()}.)"

    async def stop(self, keep_log: bool) -> None:
        assert self._process.stdin
        if self._process.stdin.closed:
            return
        self._process.stdin.close()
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


def _arguments(judge: Judge, revision: str, port: int) -> list[str]:
    settings = judge.settings
    # Of two flags the later counts, so the study can change the first of these but not the last.
    words = ["serve", judge.model, "--max-model-len", "auto", *settings.server_args]
    words += ["--enable-prompt-tokens-details", "--disable-uvicorn-access-log"]
    words += ["--host", "127.0.0.1", "--port", str(port)]
    if not weights.is_folder(judge):
        words += ["--revision", revision]
    if settings.quantization:
        words += ["--quantization", settings.quantization]
    if settings.gpus > 1:
        words += ["--tensor-parallel-size", str(settings.gpus)]
        words += ["--distributed-executor-backend", "mp"]
    return words


def _environment(judge: Judge, program: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not _SECRET.fullmatch(name)}
    environment = inherited | _VARIABLES
    # It compiles kernels with tools that are installed beside it.
    environment["PATH"] = os.pathsep.join([str(Path(program).parent), os.environ.get("PATH", "")])
    if judge.settings.command:  # our packages are not its own
        environment.pop("PYTHONPATH", None)
    if environment.get("OMP_NUM_THREADS") == "1":  # Ray's default for its workers
        del environment["OMP_NUM_THREADS"]
    return environment
