"""Shows a command's judging as it goes: the estimate, the question, and a bar or log lines."""

import sys
import time
from collections import deque
from collections.abc import Sequence

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

from evalcluster.cluster.progress import JudgeProgress
from evalcluster.display.terminal import Terminal
from evalcluster.display.text import dollars, duration, escape_controls
from evalcluster.errors import counted
from evalcluster.grading.results import Estimate

# Where standard error is not a terminal, progress is a log line at these times.
_FIRST_LOG_SECONDS = 3
_LOG_EVERY_SECONDS = 15
# The speed that is shown is the average over this long.
_RATE_OVER_SECONDS = 20


class ProgressDisplay:
    """Follows a judging session. With no `terminal`, it shows nothing but the question."""

    def __init__(self, terminal: Terminal | None) -> None:
        self._terminal = terminal
        self._bars: Progress | None = None
        self._bar_ids: dict[str, TaskID] = {}  # by judge
        self._recent_counts: dict[str, deque[tuple[float, int]]] = {}  # by judge: time, pairs done
        self._next_log_at: float | None = None
        self._shown_warnings: set[str] = set()

    def show_estimate(self, estimate: Estimate) -> None:
        """Prints an estimate, and starts the progress afresh."""
        self.close()
        self._recent_counts.clear()
        if self._terminal:
            estimate.show_body(self._terminal)

    def confirm(self, question: str) -> bool | None:
        """Asks a yes-or-no question. Returns None if there is nobody at a terminal to ask."""
        if not (sys.stdin and sys.stdin.isatty()):
            return None
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def show_progress(self, judges: Sequence[JudgeProgress]) -> None:
        """Updates the bars, or logs a line if one is due. It is called several times a second."""
        if not self._terminal:
            return
        self._show_new_warnings(judges)
        now = time.monotonic()
        at_work = [progress for progress in judges if progress.total]
        lines = {progress.judge: self._status_line(progress, now) for progress in at_work}
        if sys.stderr.isatty():
            self._draw_bars(at_work, lines)
        elif self._next_log_at is None:
            self._next_log_at = now + _FIRST_LOG_SECONDS
        elif now >= self._next_log_at:
            self._next_log_at = now + _LOG_EVERY_SECONDS
            for judge, line in lines.items():
                Terminal(sys.stderr).say(f"{judge}: {line}")

    def close(self) -> None:
        """Removes the bars. They come back with the next progress."""
        if self._bars:
            self._bars.stop()
        self._bars = None
        self._bar_ids = {}

    def _show_new_warnings(self, judges: Sequence[JudgeProgress]) -> None:
        for progress in judges:
            for warning in progress.warnings:
                line = f"{progress.judge}: {warning}"
                if line not in self._shown_warnings:
                    self._shown_warnings.add(line)
                    self.close()
                    Terminal(sys.stderr).say(line)

    def _status_line(self, progress: JudgeProgress, now: float) -> str:
        rate = self._pairs_per_second(progress, now)
        parts = [
            f"{progress.done:,}/{progress.total:,} pairs",
            f"{rate:,.1f}/s" if rate < 10 else f"{rate:,.0f}/s",
            "cost unknown" if progress.known_cost is None else dollars(progress.cost),
        ]
        if rate > 0:
            parts.append(f"{duration((progress.total - progress.done) / rate)} left")
        if progress.failed:
            parts.append(f"{progress.failed:,} failed")
        if progress.servers_up:
            parts.append(f"{counted(progress.servers_up, 'server')} up")
        if progress.waiting_for:
            parts.append(f"waiting for {progress.waiting_for}")
        return ", ".join(parts)

    def _pairs_per_second(self, progress: JudgeProgress, now: float) -> float:
        """Records the judge's count, and returns its recent speed."""
        counts = self._recent_counts.setdefault(progress.judge, deque())
        if not progress.done:  # the wait for the first pair is no part of the speed
            counts.clear()
        while counts and counts[0][0] < now - _RATE_OVER_SECONDS:
            counts.popleft()
        counts.append((now, progress.done))
        since, done_then = counts[0]
        return (progress.done - done_then) / (now - since) if now > since else 0

    def _draw_bars(self, judges: Sequence[JudgeProgress], lines: dict[str, str]) -> None:
        if self._bars is None:
            self._bars = Progress(
                TextColumn("{task.description}", markup=False),
                BarColumn(20),
                TextColumn("{task.fields[line]}", markup=False),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._bars.start()
        for progress in judges:
            line = escape_controls(lines[progress.judge])
            if progress.judge not in self._bar_ids:
                name = escape_controls(progress.judge)
                self._bar_ids[progress.judge] = self._bars.add_task(name, line=line)
            bar = self._bar_ids[progress.judge]
            self._bars.update(bar, total=progress.total, completed=progress.done, line=line)
