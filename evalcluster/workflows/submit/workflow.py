"""Sends a command and its studies to a cluster, and runs it there as a Ray job."""

import shlex
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from evalcluster.cluster.ray.job_server import JobServer, JobServerUnreachable
from evalcluster.cluster.ray.nodes import build_id, require_shared_store
from evalcluster.display.terminal import Terminal
from evalcluster.errors import SetupError
from evalcluster.judges.judge import Judge
from evalcluster.settings.campaign import CampaignSettings
from evalcluster.settings.providers import JudgeKind
from evalcluster.store import staged
from evalcluster.store.store import Store, unique_name
from evalcluster.workflows.campaign.workflow import human_judge
from evalcluster.workflows.submit.bundle import pack, study_files
from evalcluster.workflows.submit.command import SubmittedCommand
from evalcluster.workflows.submit.jobs import JOB_ID_PREFIX, LogFollower
from evalcluster.workflows.submit.result import JobRecord, Submission
from evalcluster.workspace.workspace import Workspace

# By default Ray kills a stopped job after 3 s, and with it the calls in flight.
_RUNTIME_ENVIRONMENT = {"env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": "120"}}


class Submitter:
    """Starts jobs on one cluster and, unless told to detach, follows each until it ends."""

    def __init__(
        self, address: str, python: str, terminal: Terminal | None, *, detach: bool
    ) -> None:
        """`address` is the head node's dashboard, and `python` the interpreter there."""
        self._server = JobServer(address)
        self._python = python
        self._terminal = terminal
        self._detach = detach

    def submit_study(self, workspace: Workspace, command: SubmittedCommand) -> Submission:
        """Runs a command on one study."""
        if command.name == "drift" and workspace.settings.drift.webhook:
            raise SetupError(
                "drift.webhook is a secret, which submit does not send. Put it in the head node's "
                "environment, and name the variable in drift.webhook_env."
            )
        judges = workspace.judges(command.main_judges)
        # A drift check works from the store alone, unless the judge that it checks is a file.
        with_pool = command.name != "drift" or judges[0].kind is JudgeKind.LABELS
        judges += [workspace.judge(name) for name in command.other_judges]
        return self._submit(command, None, {workspace: judges}, with_pool=with_pool)

    def submit_campaign(
        self, settings: CampaignSettings, workspaces: Sequence[Workspace], command: SubmittedCommand
    ) -> Submission:
        """Runs a campaign."""
        judges_by_study = {}
        for workspace in workspaces:
            judges = workspace.judges(command.main_judges or settings.judges)
            if human := human_judge(workspace, settings.against):
                judges.append(human)
            judges_by_study[workspace] = judges
        return self._submit(command, settings, judges_by_study, with_pool=True)

    def _submit(
        self,
        command: SubmittedCommand,
        campaign: CampaignSettings | None,
        judges_by_study: Mapping[Workspace, Sequence[Judge]],
        *,
        with_pool: bool,
    ) -> Submission:
        self._server.check_reachable()
        workspaces = list(judges_by_study)
        for workspace in workspaces:
            require_shared_store(workspace.store.location, self._server.count_nodes)
        studies = [
            study_files(workspace, judges, with_pool=with_pool)
            for workspace, judges in judges_by_study.items()
        ]
        job = JOB_ID_PREFIX + unique_name()
        store = workspaces[0].store
        staged.put(store, job, pack(command.words, campaign, studies))
        record = self._start(job, store, command, [workspace.name for workspace in workspaces])

        # From here on the job spends, so a lost connection must not pass for a failure to start.
        if self._detach:
            return Submission(job=record, address=self._server.address)
        submission = self._follow(record)
        if submission.job.has_ended:
            staged.discard(store, job)
        if submission.error:
            raise SetupError(submission.error)
        return submission

    def _start(
        self, job: str, store: Store, command: SubmittedCommand, study_names: list[str]
    ) -> JobRecord:
        """Asks Ray to run `cli/node.py` on the bundle that was staged for a job."""
        entrypoint = [self._python, "-m", "evalcluster.cli.node", build_id(), job, store.location]
        command_line = shlex.join(command.words)
        studies = ", ".join(study_names)
        try:
            self._server.submit(
                job,
                entrypoint=f"exec {shlex.join(entrypoint)}",
                metadata={"command": command_line, "study": studies},
                runtime_env=_RUNTIME_ENVIRONMENT,
            )
        except BaseException:
            # The request may have got through. With its bundle gone, that job can spend nothing.
            staged.discard(store, job)
            raise
        return JobRecord(
            id=job,
            state="pending",
            command=command_line,
            study=studies,
            submitted=datetime.now(UTC).isoformat(timespec="seconds"),
            status=None,
        )

    def _follow(self, record: JobRecord) -> Submission:
        """Prints the job's log until it ends. Ctrl-C stops the job, and waits for that."""
        follower = LogFollower(self._server, record, self._terminal)
        try:
            self._say(f"Submitted {record.id}. Ctrl-C stops it.")
            return follower.follow()
        except KeyboardInterrupt:
            try:
                self._server.stop(record.id)
            except JobServerUnreachable as error:
                return follower.lost(error)
            self._say("Stopping: calls in flight finish, and are saved.")
            return follower.follow()

    def _say(self, line: str) -> None:
        if self._terminal:
            self._terminal.say(line)
