"""What `migrate` returns, and how it is shown in a terminal."""

from dataclasses import dataclass

from evalcluster.display.terminal import Terminal
from evalcluster.errors import counted
from evalcluster.grading.results import Estimate, what_it_takes
from evalcluster.scoring.results import Comparison
from evalcluster.workflows.calibrate.result import Correction


@dataclass(frozen=True, kw_only=True)
class Migration(Correction):
    old_best: list[str]
    decision: str  # "holds", "changes" or "unclear"
    why: str
    kept: list[str]
    finish_kept: Estimate
    finish_all: Estimate
    finished: Comparison | None  # the kept systems, judged in full

    def show_body(self, out: Terminal) -> None:
        super().show_body(out)
        verb = "is unclear" if self.decision == "unclear" else self.decision
        out.say(f"The decision {verb}. {self.why}", "bold")
        if self.finished:
            out.say(f"\nThe kept systems, judged in full by {self.against}:", "bold")
            self.finished.show_leaderboard(out)
            if not self.incomplete:
                out.say(
                    f'To go on, set judge = "{self.against}" in the study, with only these runs.'
                )
        else:
            kept = counted(len(self.kept), "system")
            out.say(f"Adding --finish judges {kept} in full: {what_it_takes(self.finish_kept)}.")
            out.say(f"--keep names your own; all would take {what_it_takes(self.finish_all)}.")
