"""What `submit` starts on the head node: python -m evalcluster.cli.node BUILD_ID JOB STORE.

The submitter may run another build than the node. So these arguments, and the result line that ends
the log, must stay the same in every build: that is how the node reports the mismatch.
"""

import signal
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from evalcluster.api import Campaign, Study
from evalcluster.cli.commands import build_parser
from evalcluster.cli.main import EXPECTED_ERRORS, ErrorReport
from evalcluster.cli.parser import Invocation
from evalcluster.cluster.ray.nodes import require_build
from evalcluster.display.terminal import Terminal
from evalcluster.errors import SetupError
from evalcluster.results.base import Result
from evalcluster.settings.campaign import CampaignSettings
from evalcluster.store import staged
from evalcluster.store.store import Store
from evalcluster.workflows.submit.bundle import Bundle, unpack
from evalcluster.workflows.submit.jobs import JobOutcome, result_line
from evalcluster.workflows.submit.staged_workspace import StagedWorkspace
from evalcluster.workspace.workspace import Workspace


def main(build_id: str, job: str, store: str) -> int:
    """Runs the command that was staged for a job, prints its result line and returns its status."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with TemporaryDirectory(prefix="evalcluster-") as folder:
            _require_same_build(build_id)
            outcome = _run_command(unpack(staged.take(Store(store), job), Path(folder)))
    except EXPECTED_ERRORS as error:
        report = ErrorReport.of(error)
        outcome = JobOutcome(report.exit_status, {report.json_key: report.message})
    print(result_line(job, outcome), flush=True)
    return outcome.status


def _require_same_build(build_id: str) -> None:
    try:
        require_build(build_id)
    except SetupError as error:
        raise SetupError(f"The head node cannot work. {error}") from None


def _run_command(bundle: Bundle) -> JobOutcome:
    """Runs the bundle's command line, with its staged studies in place of the user's files."""

    class StagedStudy(Study):
        def _open(self, *, will_judge: bool = False) -> Workspace:
            return StagedWorkspace(bundle.study_files[0])

    class StagedCampaign(Campaign):
        def _open(self) -> tuple[CampaignSettings, list[Workspace]]:
            assert bundle.campaign
            return bundle.campaign, [StagedWorkspace(file) for file in bundle.study_files]

    args = build_parser().parse_args([*bundle.words, "--ray", "auto"])
    args.study = bundle.study_files[0]
    terminal = Terminal(sys.stdout)
    result: Result = args.handler(Invocation(args, terminal, StagedStudy, StagedCampaign))
    replace(result, incomplete=None).show(terminal)  # the submitter prints why it is incomplete
    printed = args.formatter(result) if args.formatter else None
    return JobOutcome(result.exit_status, result.to_dict(), printed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
