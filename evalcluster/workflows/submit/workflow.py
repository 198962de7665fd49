"""Running a command as a Ray job, and following it."""

import json
import re
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

from evalcluster.cluster.ray.job_server import JobServer, Unreachable
from evalcluster.cluster.ray.nodes import REBUILD, build_id, require_shared
from evalcluster.errors import SetupError, suggest
from evalcluster.judges.judge import Judge
from evalcluster.results.base import BAD_INPUT, INCOMPLETE
from evalcluster.settings.campaign import CampaignSettings
from evalcluster.settings.providers import JudgeKind
from evalcluster.store import staged
from evalcluster.store.store import unique_name
from evalcluster.workflows.campaign.workflow import judges_of, labels_of
from evalcluster.workflows.submit.result import JobList, JobRecord, Submission
from evalcluster.workflows.submit.staging import pack, staged_files
from evalcluster.workspace.workspace import Workspace

COMMANDS = ("run", "select", "gate", "drift", "migrate")
_PREFIX = "evalcluster-"
_RAYS_OWN = re.compile(r"^Running entrypoint for job |-- Runtime env is setting up\.$")
_POLL_SECONDS = 0.5
_PATIENCE_SECONDS = 120
# Ray would kill a stopped job after 3 s, and with it the calls in flight.
_RUNTIME = {"env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": "120"}}

Say = Callable[[str], None]


def result_line(job: str, ending: dict[str, Any]) -> str:
    """The line that ends a job's log, with fields of `Submission`. No document knows the id."""
    return f"{_mark(job)}{json.dumps(ending)}"


def _mark(job: str) -> str:
    return f"Result of {job}: "


def submit_command(
    server: JobServer,
    workspace: Workspace,
    words: Sequence[str],
    python: str,
    say: Say,
    follows: bool,
) -> Submission:
    command = words[0]
    if command not in COMMANDS:
        raise SetupError(f"submit cannot run {command}. {suggest(command, COMMANDS)}")
    if command == "drift" and workspace.settings.drift.webhook:
        raise SetupError(
            "drift.webhook is a secret, which submit does not send. Put it in the head node's "
            "environment, and name the variable in drift.webhook_env."
        )
    judges = judges_of(workspace, _values(words, "--judge"))
    # Drift works from the store, unless it checks a file.
    with_pool = command != "drift" or judges[0].settings.kind is JudgeKind.LABELS
    others = ["--to", "--guide"] + ["--against"] * (command == "drift")  # gate's names a system
    judges += map(workspace.judge, _values(words, *others))
    return _submit(server, {"words": words}, {workspace: judges}, python, say, follows, with_pool)


def submit_campaign(
    server: JobServer,
    settings: CampaignSettings,
    studies: Sequence[Workspace],
    words: Sequence[str],
    python: str,
    say: Say,
    follows: bool,
) -> Submission:
    names = _values(words, "--judge") or settings.judges
    judges = {
        workspace: [
            *judges_of(workspace, names),
            *filter(None, [labels_of(workspace, settings.against)]),
        ]
        for workspace in studies
    }
    orders = {"words": words, "campaign": settings.model_dump()}
    return _submit(server, orders, judges, python, say, follows)


def _values(words: Sequence[str], *options: str) -> list[str]:
    parts = (part for word in words for part in word.split("=", word.startswith("--")))
    return [value for option, value in pairwise(parts) if option in options]


def _submit(
    server: JobServer,
    orders: dict[str, Any],
    studies: Mapping[Workspace, Sequence[Judge]],
    python: str,
    say: Say,
    follows: bool,
    with_pool: bool = True,
) -> Submission:
    server.check_reachable()
    for workspace in studies:
        require_shared(workspace.store.location, server.count_nodes)
    job, store = _PREFIX + unique_name(), next(iter(studies)).store
    parts = [staged_files(workspace, judges, with_pool) for workspace, judges in studies.items()]
    staged.put(store, job, pack(orders, parts))
    start = [python, "-m", "evalcluster.cli.node", build_id(), job, store.location]
    about = {"command": shlex.join(orders["words"]), "study": ", ".join(s.name for s in studies)}
    try:
        server.submit(
            job, entrypoint=f"exec {shlex.join(start)}", metadata=about, runtime_env=_RUNTIME
        )
    except BaseException:
        staged.discard(store, job)  # without it, a job that did get through spends nothing
        raise
    # From here on the job spends, so no lost connection may pass for a failure to start it.
    now = datetime.now(UTC).isoformat(timespec="seconds")
    record = JobRecord(id=job, state="pending", submitted=now, status=None, **about)
    if not follows:
        return Submission(job=record, address=server.address)
    said: list[str] = []
    try:
        say(f"Submitted {job}. Ctrl-C stops it.")
        ended = _follow(server, record, say, said)
    except KeyboardInterrupt:
        try:
            server.stop(job)
        except Unreachable as error:
            return _lost(server, record, error)
        say("Stopping: calls in flight finish, and are saved.")
        ended = _follow(server, record, say, said)
    if ended.job.has_ended:
        staged.discard(store, job)
    if ended.error:
        raise SetupError(ended.error)
    return ended


def follow(server: JobServer, job: str, say: Say) -> Submission:
    return _follow(server, _record(server.job(job)), say, [])


def _follow(server: JobServer, record: JobRecord, say: Say, said: list[str]) -> Submission:
    """Says each line of the log after those `said`, until the job ends or the server is lost."""
    job, heard = record.id, time.monotonic()
    while True:
        try:
            # In this order, so that the log of an ended job is whole.
            details, log = server.job(job), server.log(job)
        except Unreachable as error:
            if time.monotonic() - heard > _PATIENCE_SECONDS:
                return _lost(server, record, error)
        else:
            record, heard = _record(details), time.monotonic()
            for line in log.split("\n")[len(said) : -1]:
                said.append(line)
                if not line.startswith(_mark(job)) and not _RAYS_OWN.search(line):
                    say(line)
            if record.has_ended:
                return _outcome(server, details, log)
        time.sleep(_POLL_SECONDS)


def _lost(server: JobServer, record: JobRecord, error: Unreachable) -> Submission:
    lost = (
        f"{error} The job may still be running: `submit logs {record.id}` follows it, and "
        "`submit stop` stops it."
    )
    return Submission(job=record, address=server.address, incomplete=lost)


def status(server: JobServer, job: str) -> Submission:
    return _outcome(server, server.job(job), server.log(job))


def stop(server: JobServer, job: str) -> JobList:
    server.stop(job)
    ended = follow(server, job, lambda _: None)
    return JobList(jobs=[ended.job], incomplete=None if ended.job.has_ended else ended.incomplete)


def list_jobs(server: JobServer) -> JobList:
    ours = (job for job in server.jobs() if (job["submission_id"] or "").startswith(_PREFIX))
    return JobList(jobs=sorted(map(_record, ours), key=lambda record: record.id))


def _record(details: dict[str, Any]) -> JobRecord:
    about, began = details.get("metadata") or {}, details["start_time"] / 1000
    return JobRecord(
        id=details["submission_id"],
        state=details["status"].lower(),
        command=about.get("command", ""),
        study=about.get("study", ""),
        submitted=datetime.fromtimestamp(began, UTC).isoformat(timespec="seconds"),
        status=details.get("driver_exit_code"),
    )


def _outcome(server: JobServer, details: dict[str, Any], log: str) -> Submission:
    job = _record(details)
    own: dict[str, Any] = {"job": job, "address": server.address}
    if not job.has_ended:
        return Submission(**own, incomplete=f"The job is still {job.state}.")
    if found := re.search(f"^{re.escape(_mark(job.id))}(.*)\n", log, re.MULTILINE):
        ending = json.loads(found[1])
        why = {key: ending["answer"].get(key) for key in ("error", "incomplete")}
        return Submission(**own, **ending, **why)
    # Python's own status 1 must never pass for a drift alarm.
    if job.status in (126, 127) or re.search("No module named '?evalcluster", log):
        error = (
            f"The head node lacks evalcluster, or has an older one. {REBUILD} If it is installed "
            "there under another interpreter, give --python PATH."
        )
        return Submission(**own, status=BAD_INPUT, error=error)
    if not job.id.startswith(_PREFIX):
        return Submission(**own, status=job.status if job.status is not None else INCOMPLETE)
    reason = (details.get("message") or job.state).partition(", last available logs")[0][:300]
    incomplete = f"The job ended without a result ({reason}). It is safe to submit again."
    return Submission(**own, status=INCOMPLETE, incomplete=incomplete)
