"""What `submit` starts on the head node: python -m evalcluster.cli.node EDITION JOB STORE.

Editions that differ must still agree on these arguments, and on the log's last word.
"""

import signal
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evalcluster.api import Study
from evalcluster.api.clusters import Campaign
from evalcluster.cli.commands import build_parser
from evalcluster.cli.main import FAILURES, explained
from evalcluster.cli.parser import Invocation
from evalcluster.cluster.ray.nodes import require_build
from evalcluster.display.terminal import Terminal
from evalcluster.errors import SetupError
from evalcluster.results.base import Result
from evalcluster.settings.campaign import CampaignSettings
from evalcluster.store import staged
from evalcluster.store.store import Store
from evalcluster.workflows.submit.staging import StagedWorkspace, unpack
from evalcluster.workflows.submit.workflow import result_line
from evalcluster.workspace.workspace import Workspace


def main(build_id: str, job: str, store: str) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with TemporaryDirectory(prefix="evalcluster-") as folder:
            ending = _carry_out(_bundle(build_id, job, store), Path(folder))
    except FAILURES as error:
        status, key, message = explained(error)
        ending = {"status": status, "answer": {key: message}}
    print(result_line(job, ending), flush=True)
    return int(ending["status"])


def _bundle(build_id: str, job: str, store: str) -> bytes:
    try:
        require_build(build_id)
    except SetupError as error:
        raise SetupError(f"The head node cannot work. {error}") from None
    return staged.take(Store(store), job)


def _carry_out(bundle: bytes, folder: Path) -> dict[str, Any]:
    orders, files = unpack(bundle, folder)

    class StagedStudy(Study):
        def _open(self, judges: bool = True) -> Workspace:
            return StagedWorkspace(files[0])

    class StagedCampaign(Campaign):
        def _open(self) -> tuple[CampaignSettings, list[Workspace]]:
            return CampaignSettings(**orders["campaign"]), [*map(StagedWorkspace, files)]

    arguments = build_parser().parse_args([*orders["words"], "--ray", "auto"])
    arguments.study, terminal = files[0], Terminal(sys.stdout)
    result: Result = arguments.answer(Invocation(arguments, terminal, StagedStudy, StagedCampaign))
    replace(result, incomplete=None).show(terminal)  # whoever follows the log says that
    form = getattr(arguments, "form", None)
    return {
        "status": result.exit_status,
        "answer": result.to_dict(),
        "printed": form and form(result),
    }


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
