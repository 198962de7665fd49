"""What `submit` returns, and how it is shown in a terminal."""

from dataclasses import dataclass, field
from typing import Any

from evalcluster.display.terminal import Terminal
from evalcluster.results.base import Result


@dataclass(frozen=True)
class JobRecord:
    """A job as Ray knows it."""

    id: str
    state: str  # pending, running, succeeded, stopped, or failed for any exit status but 0
    command: str
    study: str
    submitted: str
    status: int | None  # the exit status of its process

    @property
    def has_ended(self) -> bool:
        return self.state not in ("pending", "running")


@dataclass(frozen=True, kw_only=True)
class JobList(Result):
    """Some of a cluster's jobs."""

    jobs: list[JobRecord]  # oldest first

    def show_body(self, out: Terminal) -> None:
        rows = []
        for job in self.jobs:
            state = job.state if job.status is None else f"exit {job.status}"
            rows.append([job.id, job.submitted, job.study, job.command, state])
        out.table(["Job", "Submitted", "Study", "Command", "State"], rows, left=5)


@dataclass(frozen=True, kw_only=True)
class Submission(Result):
    """A submitted job and, once it has ended, the result of its command."""

    job: JobRecord
    address: str
    status: int | None = None  # the command's exit status, once it has ended
    error: str | None = None
    answer: dict[str, Any] = field(default_factory=dict)  # what it prints with --json
    printed: str | None = None  # what it prints with an option such as --markdown

    @property
    def exit_status(self) -> int:
        return super().exit_status if self.status is None else self.status

    def to_dict(self) -> dict[str, Any]:
        """Returns the command's own JSON with the job's fields added, so one script reads both."""
        of_job = {key: value for key, value in super().to_dict().items() if value not in (None, [])}
        del of_job["answer"]
        return {"notes": [], "incomplete": None} | self.answer | of_job

    def show_body(self, out: Terminal) -> None:
        job = self.job
        if self.printed:
            out.say(self.printed)
        elif self.status is not None:
            out.say(f"Job {job.id} ended with status {self.status}.")
        else:
            out.say(f"Job {job.id} is {job.state}. To follow it:")
            out.say(f"  evalcluster submit --address {self.address} logs {job.id}")
        if self.error:
            out.say(f"Error: {self.error}", "bold red")
