"""Running on a cluster, and running many studies as one campaign."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from evalcluster.api.base import StudyBase
from evalcluster.api.options import (
    AnyPath,
    JudgingOptions,
    checked,
    judging_session,
    names,
    terminal_for,
)

if TYPE_CHECKING:
    from evalcluster.display.terminal import Terminal
    from evalcluster.settings.campaign import CampaignSettings
    from evalcluster.workflows.campaign.result import CampaignResult
    from evalcluster.workflows.submit.result import JobList, Submission
    from evalcluster.workflows.submit.workflow import Say
    from evalcluster.workspace.workspace import Workspace


def _saying(progress: bool | Terminal) -> Say:
    terminal = terminal_for(progress)
    return terminal.say if terminal else lambda _: None


class Clusters(StudyBase):
    def submit(
        self,
        command: str,
        *options: str | int,
        address: str,
        detach: bool = False,
        python: str = "python",
        progress: bool | Terminal = True,
    ) -> Submission:
        """Runs run, select, gate, drift or migrate as a Ray job, with its command-line options.

        `address` is the head's dashboard, and `python` the interpreter there.
        """
        from evalcluster.cluster.ray.job_server import JobServer
        from evalcluster.workflows.submit.workflow import submit_command

        words, say = [command, *map(str, options)], _saying(progress)
        return submit_command(JobServer(address), self._open(), words, python, say, not detach)


class Cluster:
    """The jobs that were submitted to a cluster. It needs no study and no store."""

    def __init__(self, address: str) -> None:
        from evalcluster.cluster.ray.job_server import JobServer

        self._server = JobServer(address)

    def jobs(self) -> JobList:
        from evalcluster.workflows.submit.workflow import list_jobs

        return list_jobs(self._server)

    def status(self, job: str) -> Submission:
        """How a job stands, and its result if it has ended."""
        from evalcluster.workflows.submit.workflow import status

        return status(self._server, job)

    def logs(self, job: str, *, progress: bool | Terminal = True) -> Submission:
        """Follows a job's log from its start, until the job ends."""
        from evalcluster.workflows.submit.workflow import follow

        return follow(self._server, job, _saying(progress))

    def stop(self, job: str) -> JobList:
        """Returns once the calls in flight are saved."""
        from evalcluster.workflows.submit.workflow import stop

        return stop(self._server, job)


class Campaign:
    """A campaign file, or the folder that holds campaign.toml. Each verb reads it afresh."""

    def __init__(self, path: AnyPath = ".") -> None:
        given = Path(path).expanduser().absolute()
        self.path = given / "campaign.toml" if given.is_dir() else given
        self._open()  # so that a bad file fails here

    def _open(self) -> tuple[CampaignSettings, list[Workspace]]:
        from evalcluster.settings import read_toml
        from evalcluster.settings.campaign import CampaignSettings
        from evalcluster.workflows.campaign.workflow import open_studies

        settings = read_toml(str(self.path), CampaignSettings)
        return settings, open_studies(self.path, settings)

    def run(
        self,
        *,
        judge: str | Sequence[str] | None = None,
        seed: int = 0,
        **paying: Unpack[JudgingOptions],
    ) -> CampaignResult:
        """Judges each study's delta in turn, and validates the judges where there are labels."""
        from evalcluster.workflows.campaign.workflow import campaign

        settings, studies = self._open()
        judges = names(judge) or settings.judges
        with judging_session(studies[0], **paying) as session:
            return campaign(session, studies, judges, settings.against, checked(seed))

    def submit(
        self,
        *options: str | int,
        address: str,
        detach: bool = False,
        python: str = "python",
        progress: bool | Terminal = True,
    ) -> Submission:
        """Runs the campaign as a Ray job, as `Study.submit` does a command."""
        from evalcluster.cluster.ray.job_server import JobServer
        from evalcluster.workflows.submit.workflow import submit_campaign

        words, say = ["campaign", *map(str, options)], _saying(progress)
        return submit_campaign(JobServer(address), *self._open(), words, python, say, not detach)
