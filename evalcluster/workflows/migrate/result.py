"""What `migrate` returns, and how it is shown in a terminal."""

from dataclasses import dataclass

from evalcluster.display.terminal import Terminal
from evalcluster.errors import counted
from evalcluster.grading.results import Estimate
from evalcluster.scoring.results import Comparison
from evalcluster.workflows.calibrate.result import Correction


@dataclass(frozen=True, kw_only=True)
class Migration(Correction):
    """The new judge's estimated leaderboard, and whether the old decision holds under it."""

    old_best: list[str]
    decision: str  # "holds", "changes" or "unclear"
    why: str
    kept: list[str]  # the systems to judge in full
    finish_kept: Estimate  # what is left to judge of those
    finish_all: Estimate  # and of the whole pool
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
            out.say(f"Adding --finish judges {kept} in full: {self.finish_kept.in_words()}.")
            out.say(f"--keep names your own; all would take {self.finish_all.in_words()}.")
