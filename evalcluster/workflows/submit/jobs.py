"""Lists, follows and stops the jobs on a cluster, and reads their results from their logs."""

import json
import re
import time
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from evalcluster.cluster.ray.job_server import JobServer, JobServerUnreachable
from evalcluster.cluster.ray.nodes import REBUILD_ADVICE
from evalcluster.display.terminal import Terminal
from evalcluster.results.base import BAD_INPUT, INCOMPLETE
from evalcluster.workflows.submit.result import JobList, JobRecord, Submission

JOB_ID_PREFIX = "evalcluster-"
_RAYS_OWN_LINE = re.compile(r"^Running entrypoint for job |-- Runtime env is setting up\.$")
_POLL_SECONDS = 0.5
_GIVE_UP_AFTER_SECONDS = 120  # with no answer from the job server
_SHELL_CANNOT_RUN = (126, 127)  # a shell's statuses for a program that it cannot run or find


@dataclass(frozen=True)
class JobOutcome:
    """How a command ended on the head node. Every build must keep these fields' names."""

    status: int
    answer: dict[str, Any]  # what the command prints with --json
    printed: str | None = None  # what it prints with an option such as --markdown


def result_line(job: str, outcome: JobOutcome) -> str:
    """Returns the line that ends a job's log. No document can imitate it, since it has the id."""
    return f"{_result_prefix(job)}{json.dumps(asdict(outcome))}"


class SubmittedJobs:
    """The jobs that evalcluster has submitted to one cluster."""

    def __init__(self, address: str) -> None:
        self._server = JobServer(address)

    def list_all(self) -> JobList:
        """Returns every job, oldest first."""
        records = [
            _job_record(details)
            for details in self._server.jobs()
            if (details["submission_id"] or "").startswith(JOB_ID_PREFIX)
        ]
        return JobList(jobs=sorted(records, key=lambda record: record.id))

    def status(self, job: str) -> Submission:
        """Returns a job's state, and its result if it has ended."""
        return _submission(self._server.address, self._server.job(job), self._server.log(job))

    def follow(self, job: str, terminal: Terminal | None) -> Submission:
        """Prints a job's log from its start, and returns once the job has ended."""
        return LogFollower(self._server, _job_record(self._server.job(job)), terminal).follow()

    def stop(self, job: str) -> JobList:
        """Stops a job, and returns once it has ended."""
        self._server.stop(job)
        ended = self.follow(job, terminal=None)
        incomplete = None if ended.job.has_ended else ended.incomplete
        return JobList(jobs=[ended.job], incomplete=incomplete)


class LogFollower:
    """Prints one job's log as it grows. After an interruption, it goes on where it left off."""

    def __init__(self, server: JobServer, record: JobRecord, terminal: Terminal | None) -> None:
        self._server = server
        self._record = record
        self._terminal = terminal
        self._lines_seen = 0

    def follow(self) -> Submission:
        """Returns when the job has ended, or when the server has been silent for too long."""
        job = self._record.id
        last_answer_at = time.monotonic()
        while True:
            try:
                # In this order, so that the log of a job that has ended is complete.
                details = self._server.job(job)
                log = self._server.log(job)
            except JobServerUnreachable as error:
                if time.monotonic() - last_answer_at > _GIVE_UP_AFTER_SECONDS:
                    return self.lost(error)
            else:
                last_answer_at = time.monotonic()
                self._record = _job_record(details)
                self._print_new_lines(log)
                if self._record.has_ended:
                    return _submission(self._server.address, details, log)
            time.sleep(_POLL_SECONDS)

    def lost(self, error: JobServerUnreachable) -> Submission:
        """Returns the result for a job that can no longer be followed."""
        incomplete = (
            f"{error} The job may still be running: `submit logs {self._record.id}` follows it, "
            "and `submit stop` stops it."
        )
        return Submission(job=self._record, address=self._server.address, incomplete=incomplete)

    def _print_new_lines(self, log: str) -> None:
        *complete_lines, _ = log.split("\n")
        for line in complete_lines[self._lines_seen :]:
            self._lines_seen += 1
            is_result = line.startswith(_result_prefix(self._record.id))
            if self._terminal and not is_result and not _RAYS_OWN_LINE.search(line):
                self._terminal.say(line)


def _result_prefix(job: str) -> str:
    return f"Result of {job}: "


def _job_record(details: dict[str, Any]) -> JobRecord:
    """Converts what Ray's job server says of a job."""
    metadata = details.get("metadata") or {}
    started = datetime.fromtimestamp(details["start_time"] / 1000, UTC)
    return JobRecord(
        id=details["submission_id"],
        state=details["status"].lower(),
        command=metadata.get("command", ""),
        study=metadata.get("study", ""),
        submitted=started.isoformat(timespec="seconds"),
        status=details.get("driver_exit_code"),
    )


def _submission(address: str, details: dict[str, Any], log: str) -> Submission:
    """Returns a job's result from its log, or else says why it has none."""
    job = _job_record(details)
    if not job.has_ended:
        return Submission(job=job, address=address, incomplete=f"The job is still {job.state}.")
    if match := re.search(f"^{re.escape(_result_prefix(job.id))}(.*)\n", log, re.MULTILINE):
        outcome = JobOutcome(**json.loads(match[1]))
        return Submission(
            job=job,
            address=address,
            status=outcome.status,
            answer=outcome.answer,
            printed=outcome.printed,
            error=outcome.answer.get("error"),
            incomplete=outcome.answer.get("incomplete"),
        )
    # Our command never ended, so the process's status is not passed on: Python exits with 1 on a
    # crash, which would pass for a drift alarm.
    if job.status in _SHELL_CANNOT_RUN or re.search("No module named '?evalcluster", log):
        error = (
            f"The head node lacks evalcluster, or has an older one. {REBUILD_ADVICE} If it is "
            "installed there under another interpreter, give --python PATH."
        )
        return Submission(job=job, address=address, status=BAD_INPUT, error=error)
    if not job.id.startswith(JOB_ID_PREFIX):  # some other program, which writes no result line
        status = INCOMPLETE if job.status is None else job.status
        return Submission(job=job, address=address, status=status)
    reason = (details.get("message") or job.state).partition(", last available logs")[0][:300]
    incomplete = f"The job ended without a result ({reason}). It is safe to submit again."
    return Submission(job=job, address=address, status=INCOMPLETE, incomplete=incomplete)
