"""What `demo` returns, and how it is shown in a terminal."""

from dataclasses import dataclass

from evalcluster.display.terminal import Terminal
from evalcluster.workflows.run import RunResult


@dataclass(frozen=True, kw_only=True)
class Demo(RunResult):
    """The demo's last run, with the one before it."""

    study: str
    first: RunResult  # before the last system was added
    report: str | None = None  # the HTML page; None if the demo was cut short

    def show(self, out: Terminal) -> None:
        super().show(out)
        out.say(f"\nThe study is {self.study}. Add a run beside the others and run it again.")
        if self.report:
            out.say(f"Open its report in a browser: {self.report}", "bold")
