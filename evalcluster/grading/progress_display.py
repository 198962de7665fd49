"""Following a paying command: its estimate, the question, and a bar or log lines."""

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

_LOG_EVERY_SECONDS = 15
_FIRST_LOG_SECONDS = 3
_RATE_OVER_SECONDS = 20


class ProgressDisplay:
    """With no `terminal`, it shows nothing but the question."""

    def __init__(self, terminal: Terminal | None) -> None:
        self._terminal = terminal
        self._bar: Progress | None = None
        self._rows: dict[str, TaskID] = {}
        self._history: dict[str, deque[tuple[float, int]]] = {}
        self._next_log: float | None = None
        self._warned: set[str] = set()

    def estimate(self, estimate: Estimate) -> None:
        self.close()
        self._history.clear()
        if self._terminal:
            estimate.show_body(self._terminal)

    def confirm(self, question: str) -> bool | None:
        if not (sys.stdin and sys.stdin.isatty()):
            return None
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def progress(self, progress: Sequence[JudgeProgress]) -> None:
        if not self._terminal:
            return
        for warning in (f"{tally.judge}: {own}" for tally in progress for own in tally.warnings):
            if warning not in self._warned:
                self._warned.add(warning)
                self.close()
                Terminal(sys.stderr).say(warning)
        now = time.monotonic()
        lines = {tally.judge: self._line(tally, now) for tally in progress if tally.total}
        if sys.stderr.isatty():
            self._draw([tally for tally in progress if tally.total], lines)
        elif self._next_log is None:
            self._next_log = now + _FIRST_LOG_SECONDS
        elif now >= self._next_log:
            self._next_log = now + _LOG_EVERY_SECONDS
            for judge, line in lines.items():
                Terminal(sys.stderr).say(f"{judge}: {line}")

    def _line(self, tally: JudgeProgress, now: float) -> str:
        history = self._history.setdefault(tally.judge, deque())
        while history and (history[0][0] < now - _RATE_OVER_SECONDS or not tally.done):
            history.popleft()
        history.append((now, tally.done))
        then, before = history[0]
        rate = (tally.done - before) / (now - then) if now > then else 0
        parts = [f"{tally.done:,}/{tally.total:,} pairs", f"{rate:,.{int(rate < 10)}f}/s"]
        parts.append("cost unknown" if tally.unpriced and not tally.cost else dollars(tally.cost))
        if rate > 0:
            parts.append(f"{duration((tally.total - tally.done) / rate)} left")
        if tally.failed:
            parts.append(f"{tally.failed:,} failed")
        if tally.servers_up:
            parts.append(f"{counted(tally.servers_up, 'server')} up")
        if tally.waiting_for:
            parts.append(f"waiting for {tally.waiting_for}")
        return ", ".join(parts)

    def _draw(self, progress: Sequence[JudgeProgress], lines: dict[str, str]) -> None:
        if self._bar is None:
            self._bar = Progress(
                TextColumn("{task.description}", markup=False),
                BarColumn(20),
                TextColumn("{task.fields[line]}", markup=False),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._bar.start()
        for tally in progress:
            line = escape_controls(lines[tally.judge])
            if tally.judge not in self._rows:
                self._rows[tally.judge] = self._bar.add_task(
                    escape_controls(tally.judge), line=line
                )
            row = self._rows[tally.judge]
            self._bar.update(row, total=tally.total, completed=tally.done, line=line)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar, self._rows = None, {}
